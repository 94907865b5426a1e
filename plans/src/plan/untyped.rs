//! Fronts for one SKU, whose dtype and ranks are values.

use std::sync::Arc;

use arrayvec::ArrayVec;
use skudo_graph::backend::{AsBackend, Backend};
use skudo_ops::{GradientKind, OpKind, WideMatmulKind, gradient_source};
use skudo_sku::{Axes, DType, DynLayout, Error, OperandName, Result, Scalar, broadcast_shapes, expect_count};

use super::{Gradient, Plan, gradient::backward, select::Choice, stages::Stages};
use crate::{
    operand::{DynOperand, DynOutput, Output, Source, Writable},
    registry::{Definition, find_on},
};

front! {
    /// An elementwise op, ready to run on one dtype and one set of layouts, for code that learns these at run time.
    ///
    /// It serves casts and comparisons too, and takes a u8 tensor for a bool one. Operands may differ in rank, as in
    /// NumPy. [`BinaryPlan`](crate::BinaryPlan) says what a run may change.
    ///
    /// ```
    /// use skudo::{DType, Device, DynPlan, DynTensor, OpKind};
    ///
    /// let (device, op): (_, OpKind) = (Device::cpu(), "bitwise_left_shift".parse()?);
    /// let x = DynTensor::from_bytes(&device, DType::U8, &[3], &[1, 2, 3])?;
    /// let mut y = DynTensor::zeros(&device, DType::U8, &[3])?;
    /// DynPlan::select(&device, op, x.dtype(), [x.layout(); 3])?.run(&x, &x, &mut y)?;
    /// assert_eq!(*y.to_bytes()?, [2, 8, 24]);
    /// # Ok::<(), skudo::Error>(())
    /// ```
    DynPlan
}

impl DynPlan {
    /// Plans `op` for the layouts of `a`, `b` and the output.
    pub fn select(
        device: &impl AsBackend,
        op: impl Into<OpKind>,
        dtype: DType,
        layouts: [DynLayout; 3],
    ) -> Result<Self> {
        Self::for_axes(&**device.backend(), op.into(), dtype, &layouts.each_ref().map(DynLayout::axes))
    }

    /// Plans a cast or another op on one operand, for the layouts of that operand and the output.
    pub fn select_unary(
        device: &impl AsBackend,
        op: impl Into<OpKind>,
        dtype: DType,
        layouts: [DynLayout; 2],
    ) -> Result<Self> {
        Self::for_axes(&**device.backend(), op.into(), dtype, &layouts.each_ref().map(DynLayout::axes))
    }

    /// Says whether [`select`](Self::select) would accept these, and if not why, without loading a kernel.
    /// For an op on one operand, give [`DynLayout::SCALAR`] for `b`.
    pub fn can_implement(
        device: &impl AsBackend,
        op: impl Into<OpKind>,
        dtype: DType,
        layouts: [DynLayout; 3],
    ) -> Result<()> {
        let (op, [a, b, out]) = (op.into(), layouts.each_ref().map(DynLayout::axes));
        let (unary, binary) = ([a, out], [a, b, out]);
        choose(&**device.backend(), op, dtype, if op.operands() == 1 { &unary } else { &binary }).map(drop)
    }

    /// Computes `out = a op b`.
    #[inline(always)]
    pub fn run(&self, a: impl DynOperand, b: impl DynOperand, mut out: impl DynOutput) -> Result<()> {
        self.launch_op([a.source(), b.source()], None, out.target())
    }

    /// Computes `out = op(a)`.
    #[inline(always)]
    pub fn run_unary(&self, a: impl DynOperand, mut out: impl DynOutput) -> Result<()> {
        self.launch_op([a.source()], None, out.target())
    }

    /// Computes lerp, which takes a weight.
    #[inline(always)]
    pub fn run_weighted(
        &self,
        a: impl DynOperand,
        b: impl DynOperand,
        weight: impl Into<Scalar>,
        mut out: impl DynOutput,
    ) -> Result<()> {
        self.launch_op([a.source(), b.source()], Some(weight.into()), out.target())
    }

    pub(super) fn for_axes(
        backend: &dyn Backend,
        op: OpKind,
        dtype: DType,
        layouts: &[Axes<'_>],
    ) -> Result<Self> {
        choose(backend, op, dtype, layouts)?.load(false).map(Self)
    }
}

#[inline]
fn choose<'a>(
    backend: &'a dyn Backend,
    op: OpKind,
    dtype: DType,
    layouts: &[Axes<'_>],
) -> Result<Choice<'a>> {
    match op {
        OpKind::Matmul => return Err(Error::WrongPlan { op: op.name(), instead: "MatmulPlan" }),
        OpKind::WideMatmul(_) => return Err(Error::WrongPlan { op: op.name(), instead: "WideMatmulPlan" }),
        OpKind::Ternary(_) => return Err(Error::WrongPlan { op: op.name(), instead: "Plan" }),
        OpKind::Gradient(_) => return Err(Error::WrongPlan { op: op.name(), instead: "GradientPlan" }),
        OpKind::Reduce(_) => return Err(Error::WrongPlan { op: op.name(), instead: "ReducePlan" }),
        _ => expect_count(op.name(), "operands", op.operands(), layouts.len() - 1)?,
    }
    let (region, sku) = find_on(backend, op, dtype)?;
    expect_count(op.name(), "output layouts", sku.graph.outputs.len(), 1)?;
    Choice::new(backend, region, layouts)
}

front! {
    /// A [`MatmulPlan`](crate::MatmulPlan) for code that learns the dtype and the ranks at run time. The ranks may differ.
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
    DynMatmulPlan
}

impl DynMatmulPlan {
    /// Plans the product for the layouts of `a`, `b` and the output.
    pub fn select(device: &impl AsBackend, dtype: DType, layouts: [DynLayout; 3]) -> Result<Self> {
        Self::choose(&**device.backend(), OpKind::Matmul, dtype, layouts)?.load(false).map(Self)
    }

    /// Plans a product with i32 sums, given the dtypes of `a` and `b`, each i8 or u8.
    pub fn select_wide(device: &impl AsBackend, [a, b]: [DType; 2], layouts: [DynLayout; 3]) -> Result<Self> {
        Self::choose(&**device.backend(), WideMatmulKind::of(b)?.into(), a, layouts)?.load(false).map(Self)
    }

    /// Says whether the device has this product and the layouts fit it, and if not why, without loading a kernel.
    pub fn can_implement(device: &impl AsBackend, dtype: DType, layouts: [DynLayout; 3]) -> Result<()> {
        Self::choose(&**device.backend(), OpKind::Matmul, dtype, layouts).map(drop)
    }

    /// Computes `out = a @ b`. Both operands must be tensors.
    #[inline(always)]
    pub fn run(&self, a: impl DynOperand, b: impl DynOperand, mut out: impl DynOutput) -> Result<()> {
        self.launch_op([a.source(), b.source()], None, out.target())
    }

    fn choose(
        backend: &dyn Backend,
        op: OpKind,
        dtype: DType,
        layouts: [DynLayout; 3],
    ) -> Result<Choice<'_>> {
        Choice::new(backend, find_on(backend, op, dtype)?.0, &layouts.each_ref().map(DynLayout::axes))
    }
}

front! {
    /// A [`GradientPlan`](crate::GradientPlan) whose dtype and ranks are values. Operands may differ in rank.
    DynGradientPlan
}

impl DynGradientPlan {
    /// Plans the gradient of `op` for the layouts of `a`, `b` and `dy`, and for `da` and `db`.
    pub fn select(
        device: &impl AsBackend,
        op: impl Into<OpKind>,
        dtype: DType,
        layouts: [DynLayout; 3],
        gradients: [Gradient<DynLayout>; 2],
    ) -> Result<Self> {
        Self::choose(&**device.backend(), op.into(), dtype, layouts, gradients)?.load().map(Self)
    }

    /// Says whether [`select`](Self::select) would accept these, and if not why, without loading a kernel.
    pub fn can_implement(
        device: &impl AsBackend,
        op: impl Into<OpKind>,
        dtype: DType,
        layouts: [DynLayout; 3],
        gradients: [Gradient<DynLayout>; 2],
    ) -> Result<()> {
        Self::choose(&**device.backend(), op.into(), dtype, layouts, gradients).map(drop)
    }

    /// Computes `[da, db]`, with `None` for one that is skipped. Only lerp takes a `weight`.
    pub fn run<'a>(
        &self,
        (a, b, dy): (impl DynOperand, impl DynOperand, impl DynOperand),
        weight: Option<Scalar>,
        mut gradients: [Option<impl DynOutput>; 2],
        workspace: impl Into<Output<'a, u8, 1>>,
    ) -> Result<()> {
        let (binding, names) = (&self.prepared.binding, ["da", "db"].map(OperandName::Word));
        for (operand, view) in names.into_iter().zip(&gradients) {
            let (planned, given) = match (binding.specs.iter().any(|spec| spec.name == operand), view) {
                (true, None) => ("a tensor", "None"),
                (false, Some(_)) => ("Skip", "a tensor"),
                _ => continue,
            };
            return Err(Error::OperandKind { op: binding.name, operand, planned, given });
        }
        self.check_weight(weight)?;
        let inputs: ArrayVec<_, 4> = [a.source(), b.source()]
            .into_iter()
            .chain(weight.map(Source::Scalar))
            .chain([dy.source()])
            .collect();
        let outputs: ArrayVec<_, 2> = gradients.iter_mut().flatten().map(|view| view.target()).collect();
        self.launch(inputs.into_iter(), outputs.into_iter(), Some(workspace.into().target()))
    }

    fn choose(
        backend: &dyn Backend,
        op: OpKind,
        dtype: DType,
        [a, b, dy]: [DynLayout; 3],
        gradients: [Gradient<DynLayout>; 2],
    ) -> Result<Stages<'_>> {
        let kind = GradientKind::of(op)?;
        let ((_, sku), expected) =
            (find_on(backend, kind.into(), dtype)?, broadcast_shapes(a.shape(), b.shape())?);
        if dy.shape() != expected {
            return Err(Error::OperandShape {
                op: kind.name(),
                operand: OperandName::Word("dy"),
                expected,
                given: dy.shape().to_vec(),
            });
        }
        let forward = gradient_source(kind, dtype).expect("every gradient SKU has a source");
        backward(
            backend,
            &Definition::of_sku(None, Arc::new(forward)).into(),
            Some(sku),
            &[a, b],
            &[dy],
            &gradients,
        )
    }
}
