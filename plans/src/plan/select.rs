//! From an op and layouts to a SKU and a nest of loops.

use skudo_ops::OpKind;
use skudo_sku::{
    Axes, Axis, DType, Error, KernelSku, LoopNest, Result, SkuIndex, backend::Backend, broadcast_shapes,
};

use super::port::{Port, Role};

/// The loops for some layouts, and what a run may pass for each.
pub struct Loops<const N: usize> {
    pub nest: LoopNest<N>,
    roles: [Role; N],
}

impl<const N: usize> Loops<N> {
    /// Inputs come first, and broadcast to the outputs.
    #[inline(always)]
    pub fn new(op: &'static str, layouts: &[Axes<'_>], dtypes: &[DType], inputs: usize) -> Result<Self> {
        let mut roles = [Role::Fixed; N];
        for (operand, (layout, &dtype)) in layouts.iter().zip(dtypes).enumerate() {
            let len = layout.checked_len(dtype)?;
            if operand >= inputs {
                layout.check_no_overlap()?;
            } else if len == 1 {
                roles[operand] = Role::Single;
            }
        }
        let out = layouts[inputs];
        let mut nest =
            LoopNest::new(layouts, inputs).ok_or_else(|| shape_error(op, &layouts[..inputs], out))?;

        let is_flat = |operand: usize| matches!((layouts[operand].shape(), layouts[operand].strides(), out.shape()), ([extent], [1], [len]) if extent == len);
        if (0..layouts.len()).all(|operand| is_flat(operand) || roles[operand] == Role::Single) {
            let mut axis = Axis { extent: nest.elements(), ..Axis::UNIT };
            for operand in (0..layouts.len()).filter(|&operand| is_flat(operand)) {
                (roles[operand], axis.strides[operand]) = (Role::Flat, 1);
            }
            nest = LoopNest::of(&[axis], inputs, layouts.len());
        }
        Ok(Self { nest, roles })
    }

    #[inline(always)]
    pub fn port(&self, operand: usize, dtype: DType, layout: Axes<'_>) -> Port {
        Port { dtype, role: self.roles[operand], start: self.nest.starts()[operand], layout: layout.into() }
    }
}

/// The SKU for an op on a dtype, or an error that lists the dtypes that would do.
pub fn find_sku(backend: &dyn Backend, op: OpKind, dtype: DType) -> Result<(SkuIndex, &KernelSku)> {
    let (device, registry) = (backend.space().device, backend.registry());
    op.find(dtype, |op, dtype| registry.find(op.key(dtype, device)).filter(|(_, sku)| sku.name == op.name()))
        .or_else(|error| check_features(backend, [dtype, op.output(dtype)]).and(Err(error)))
}

/// Refuses a dtype that the device lacks a feature for.
pub fn check_features(backend: &dyn Backend, dtypes: impl IntoIterator<Item = DType>) -> Result<()> {
    match dtypes.into_iter().find_map(|dtype| Some((dtype, backend.missing_feature(dtype)?))) {
        Some((dtype, feature)) => {
            Err(Error::MissingFeature { dtype, device: backend.space().device, feature })
        }
        None => Ok(()),
    }
}

#[cold]
fn shape_error(op: &'static str, inputs: &[Axes<'_>], out: Axes<'_>) -> Error {
    match inputs.iter().try_fold(Vec::new(), |shape, input| broadcast_shapes(&shape, input.shape())) {
        Ok(result) => Error::OutputShape { op, result, output: out.shape().to_vec() },
        Err(error) => error,
    }
}
