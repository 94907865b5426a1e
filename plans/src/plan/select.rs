//! From an op and three layouts to a SKU and a nest of loops.

use skudo_ops::OpKind;
use skudo_sku::{
    Axes, Axis, DType, Error, KernelSku, LoopNest, OUT, Result, SkuIndex, backend::Backend, broadcast_shapes,
};

/// What a run may pass in the place of one planned layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A view with that layout.
    Fixed,
    /// A number, or a view of one element.
    Single,
    /// A dense view of rank 1, as long as the output. The output of a flat plan may have any length.
    Flat,
}

pub struct Selection<'a> {
    pub index: SkuIndex,
    pub sku: &'a KernelSku,
    pub nest: LoopNest,
    pub roles: [Role; 3],
}

impl<'a> Selection<'a> {
    #[inline(always)]
    pub fn new(backend: &'a dyn Backend, op: OpKind, dtype: DType, layouts: [Axes<'_>; 3]) -> Result<Self> {
        let (index, sku) = find_sku(backend, op, dtype)?;
        let [a, b, out] = layouts;
        let single = |len| if len == 1 { Role::Single } else { Role::Fixed };
        let mut roles = [single(a.checked_len(dtype)?), single(b.checked_len(dtype)?), Role::Fixed];
        out.checked_len(sku.dtype.output)?;
        out.check_no_overlap()?;
        let mut nest = LoopNest::new(layouts).ok_or_else(|| shape_error(op, layouts))?;

        let is_flat = |layout: Axes<'_>| matches!((layout.shape(), layout.strides(), out.shape()), ([extent], [1], [len]) if extent == len);
        let flat = [is_flat(a), is_flat(b), is_flat(out)];
        if (0..3).all(|operand| flat[operand] || roles[operand] == Role::Single) {
            roles = [0, 1, OUT].map(|operand| if flat[operand] { Role::Flat } else { Role::Single });
            nest = LoopNest::single(Axis { extent: nest.elements(), strides: flat.map(isize::from) });
        }
        Ok(Self { index, sku, nest, roles })
    }
}

/// The SKU for an op on a dtype, or an error that lists the dtypes that would do.
pub fn find_sku(backend: &dyn Backend, op: OpKind, dtype: DType) -> Result<(SkuIndex, &KernelSku)> {
    if op.is_reserved() {
        return Err(Error::ReservedKind { op: op.name() });
    }
    let device = backend.space().device;
    let find =
        |dtype| backend.registry().find(op.key(dtype, device)).filter(|(_, sku)| sku.name == op.name());
    find(dtype).ok_or_else(|| {
        if let Some(feature) = backend.missing_feature(dtype) {
            return Error::MissingFeature { dtype, device, feature };
        }
        let supported = DType::ALL.into_iter().filter(|&other| find(other).is_some()).collect();
        Error::UnsupportedDType { op: op.name(), dtype, device, supported }
    })
}

#[cold]
fn shape_error(op: OpKind, [a, b, out]: [Axes<'_>; 3]) -> Error {
    match broadcast_shapes(a.shape(), b.shape()) {
        Ok(result) => Error::OutputShape { op: op.name(), result, output: out.shape().to_vec() },
        Err(error) => error,
    }
}
