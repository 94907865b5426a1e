//! Integer matrix products.

use std::marker::PhantomData;

use skudo_ops::OpKind;
use skudo_sku::{
    DType, DynLayout, Element, Error, KernelSku, Layout, MatmulNest, OUT, OperandName, Result, SkuIndex,
    backend::{AsBackend, Backend},
};

use super::{
    DynPlan,
    port::{Port, Role},
    select::find_sku,
    typed::wrapper_methods,
};
use crate::{DynOperand, DynOutput, Operand, Output, TensorRef, operand::Source, tensor::Access};

/// A product of integer matrices, ready to run on elements of type `T` in one set of layouts of rank `N`.
///
/// The last two axes of each tensor are its matrices: `[.., m, k]` by `[.., k, n]` gives `[.., m, n]`. The axes
/// before those broadcast, as in NumPy. Sums are exact and wrap, and with `k = 0` they are 0. Strides may be
/// anything, so a transposed operand needs no copy. A run may change only where each view starts.
///
/// ```
/// use skudo::{Device, MatmulPlan, Tensor};
///
/// let device = Device::cpu();
/// let x = Tensor::from_slice(&device, [2, 3], &[1, 2, 3, 4, 5, 6])?;
/// let mut gram = Tensor::<i32, 2>::zeros(&device, [2, 2])?;
///
/// let turned = x.view().transpose(0, 1)?;
/// let plan = MatmulPlan::select(&device, [x.layout(), turned.layout(), gram.layout()])?;
/// plan.run(&x, turned, &mut gram)?;
/// assert_eq!(gram.to_vec()?, [14, 32, 32, 77]);
/// # Ok::<(), skudo::Error>(())
/// ```
#[derive(Debug)]
pub struct MatmulPlan<T, const N: usize>(DynMatmulPlan, PhantomData<T>);

impl<T: Element, const N: usize> MatmulPlan<T, N> {
    /// Plans the product for the layouts of `a`, `b` and the output.
    pub fn select(device: &impl AsBackend, layouts: [Layout<N>; 3]) -> Result<Self> {
        Ok(Self(DynMatmulPlan::select(device, T::DTYPE, layouts.map(Into::into))?, PhantomData))
    }

    /// Says whether the device has this product and the layouts fit it, and if not why, without loading a kernel.
    pub fn can_implement(device: &impl AsBackend, layouts: [Layout<N>; 3]) -> Result<()> {
        DynMatmulPlan::can_implement(device, T::DTYPE, layouts.map(Into::into))
    }

    /// Computes `out = a @ b`. It allocates nothing, and writes nothing if it returns a refusal.
    /// Both operands must be tensors, not numbers or [`InPlace`](crate::InPlace).
    #[inline]
    pub fn run<'a>(
        &self,
        a: impl Into<Operand<'a, T, N>>,
        b: impl Into<Operand<'a, T, N>>,
        out: impl Into<Output<'a, T, N>>,
    ) -> Result<()> {
        let (a, b, out) = (a.into(), b.into(), out.into());
        self.0.launch(a.0.map(TensorRef::access), b.0.map(TensorRef::access), out.view.access())
    }

    wrapper_methods!(DynMatmulPlan);
}

/// A [`MatmulPlan`] for code that learns the dtype and the ranks at run time. The ranks may differ.
///
/// ```
/// use skudo::{DType, Device, DynMatmulPlan, DynTensor, matmul_shape};
///
/// let device = Device::cpu();
/// let rows = DynTensor::from_bytes(&device, DType::U8, &[2, 1, 2], &[1, 2, 200, 100])?;
/// let ones = DynTensor::from_bytes(&device, DType::U8, &[2, 1], &[1, 1])?;
/// let shape = matmul_shape(rows.layout().shape(), ones.layout().shape())?;
/// let mut sums = DynTensor::zeros(&device, DType::U8, &shape)?;
///
/// let plan = DynMatmulPlan::select(&device, DType::U8, [rows.layout(), ones.layout(), sums.layout()])?;
/// plan.run(&rows, &ones, &mut sums)?;
/// assert_eq!((shape, &*sums.to_bytes()?), (vec![2, 1, 1], &[3, 44][..]));
/// # Ok::<(), skudo::Error>(())
/// ```
#[derive(Debug)]
pub struct DynMatmulPlan {
    plan: DynPlan,
    nest: MatmulNest,
}

impl DynMatmulPlan {
    /// Plans the product for the layouts of `a`, `b` and the output.
    pub fn select(device: &impl AsBackend, dtype: DType, layouts: [DynLayout; 3]) -> Result<Self> {
        let backend = &**device.backend();
        let (index, sku, nest) = choose(backend, dtype, &layouts)?;
        let kernel = backend.prepare_matmul(index, &nest)?;
        tracing::debug!(%sku, axes = %nest, loop_shape = kernel.loop_shape(), "selected a plan");
        let plan = DynPlan {
            fixed_answer: None,
            kernel,
            sku: *sku,
            space: backend.space(),
            op: OpKind::Matmul,
            serial: false,
            len: nest.elements(),
            ports: layouts.map(|layout| Port { dtype, role: Role::Fixed, start: 0, layout }),
        };
        Ok(Self { plan, nest })
    }

    /// Says whether the device has this product and the layouts fit it, and if not why, without loading a kernel.
    pub fn can_implement(device: &impl AsBackend, dtype: DType, layouts: [DynLayout; 3]) -> Result<()> {
        choose(&**device.backend(), dtype, &layouts).map(drop)
    }

    /// Computes `out = a @ b`. Both operands must be tensors.
    #[inline]
    pub fn run(&self, a: impl DynOperand, b: impl DynOperand, out: impl DynOutput) -> Result<()> {
        self.launch(a.source(), b.source(), out.target())
    }

    /// Keeps every run on the calling thread, for hosts that have a pool of their own.
    #[must_use]
    pub fn serial(self) -> Self {
        Self { plan: self.plan.serial(), ..self }
    }

    /// The kernel that runs.
    pub fn sku(&self) -> &KernelSku {
        self.plan.sku()
    }

    /// The axes that are left after merging, in words.
    pub fn merged_axes(&self) -> String {
        self.nest.to_string()
    }

    /// The loop shape that the device chose, in words.
    pub fn loop_shape(&self) -> String {
        self.plan.loop_shape()
    }

    /// The kernel's text. For the CPU, which runs machine code, it is the formula.
    pub fn source(&self) -> String {
        self.plan.source()
    }

    #[inline(always)]
    fn launch(&self, a: Source<Access<'_>>, b: Source<Access<'_>>, out: Access<'_>) -> Result<()> {
        let (operand, given) = match (a, b) {
            (Source::Tensor(_), Source::Tensor(_)) => return self.plan.launch(a, b, None, out, false),
            (Source::Tensor(_), other) => ("b", other),
            (other, _) => ("a", other),
        };
        let given = if matches!(given, Source::Scalar(_)) { "a number" } else { "InPlace" };
        let (op, operand) = (self.sku().name, OperandName::Word(operand));
        Err(Error::OperandKind { op, operand, planned: "a tensor apart from the output", given })
    }
}

fn choose<'a>(
    backend: &'a dyn Backend,
    dtype: DType,
    layouts: &[DynLayout; 3],
) -> Result<(SkuIndex, &'a KernelSku, MatmulNest)> {
    let (index, sku) = find_sku(backend, OpKind::Matmul, dtype)?;
    let layouts = layouts.each_ref().map(DynLayout::axes);
    for layout in layouts {
        layout.checked_len(dtype)?;
    }
    layouts[OUT].check_no_overlap()?;
    Ok((index, sku, MatmulNest::new(layouts)?))
}
