//! Plans of regions that reduce, and the fronts for one reduction.

use std::{marker::PhantomData, ops::Deref};

use skudo_graph::{
    Over,
    backend::{AsBackend, Backend},
    reduction::padded,
    sequence::Route,
};
use skudo_ops::ReduceKind;
use skudo_sku::{Axes, DType, DynLayout, Element, Error, KernelSku, Layout, OpCategory, Result, Scalar};

use super::{Plan, binding::Binding, stages::Stages};
use crate::{
    axes::IntoAxes,
    operand::{DynOperand, DynOutput, Operand, Output, Source, Writable},
    registry::{ElementwiseRegion, find_on},
};

/// There is a layout for each of the graph's inputs and outputs. The first output may lack the axes that `dropped` marks.
pub(super) fn stages<'a>(
    backend: &'a dyn Backend,
    region: &ElementwiseRegion,
    layouts: &[Axes<'_>],
    dropped: u8,
) -> Result<Stages<'a>> {
    let (op, inputs) = (region.0.name(), region.0.graph.inputs.len());
    let shapes: Vec<_> = layouts[..inputs].iter().map(|layout| layout.shape()).collect();
    if region.0.sku.is_some_and(|sku| sku.category == OpCategory::Normalization) {
        let row = shapes[0].last().unwrap_or(&1);
        if let Some(input) = (1..inputs).find(|&input| shapes[input].last().unwrap_or(&1) != row) {
            let operand = skudo_sku::OperandName::Word(["weight", "bias"][input - 1]);
            return Err(Error::OperandShape {
                op,
                operand,
                expected: vec![*row],
                given: shapes[input].to_vec(),
            });
        }
    }
    let (settled, results) = region.0.settled(&shapes)?;
    let binding = Binding::new(backend.space(), &settled.into(), layouts, inputs, region.0.graph.tensors())?;
    let mut homes: Vec<_> =
        (0..).zip(&binding.specs).map(|(operand, spec)| (Route::Operand(operand, 0), spec.layout)).collect();
    for ((_, layout), result) in homes[inputs..].iter_mut().zip(results) {
        let output = layout.shape().to_vec();
        if output.len() + dropped.count_ones() as usize == result.len() {
            *layout = with_unit_axes(layout.axes(), result.len(), dropped)?;
        }
        if padded(layout.shape()) != padded(&result) {
            return Err(Error::OutputShape { op, result, output });
        }
    }
    Stages::new(backend, binding, homes, false)
}

/// The same elements, with an axis of 1 at each place that is marked.
fn with_unit_axes(layout: Axes<'_>, rank: usize, marks: u8) -> Result<DynLayout> {
    let mut own = layout.iter();
    let axis = |depth: usize| if marks >> depth & 1 != 0 { (1, 0) } else { own.next().unwrap_or((1, 0)) };
    let (shape, strides): (Vec<_>, Vec<_>) = (0..rank).rev().map(axis).unzip();
    DynLayout::new(&shape, &strides)
}

/// A [`ReducePlan`] for code that learns the dtype and the rank at run time.
#[derive(Clone, Debug)]
pub struct DynReducePlan {
    plan: Plan,
    /// Only the variance has one.
    correction: Option<Scalar>,
}

impl DynReducePlan {
    /// Plans `kind` for the layouts of the operand and the output. The output keeps each reduced axis with an extent of 1,
    /// or has none of them.
    pub fn select(
        device: &impl AsBackend,
        kind: ReduceKind,
        dtype: DType,
        axes: impl IntoAxes,
        layouts: [DynLayout; 2],
    ) -> Result<Self> {
        let plan = Self::choose(&**device.backend(), kind, dtype, axes.into_axes()?, layouts)?.load()?;
        Ok(Self { plan, correction: (kind == ReduceKind::Var).then_some(Scalar::Int(0)) })
    }

    /// Says whether [`select`](Self::select) would accept these, and if not why, without loading a kernel.
    pub fn can_implement(
        device: &impl AsBackend,
        kind: ReduceKind,
        dtype: DType,
        axes: impl IntoAxes,
        layouts: [DynLayout; 2],
    ) -> Result<()> {
        Self::choose(&**device.backend(), kind, dtype, axes.into_axes()?, layouts).map(drop)
    }

    /// Makes a variance divide by the count less this, so 1 gives Bessel's correction. No other kind has one.
    pub fn with_correction(self, correction: impl Into<Scalar>) -> Result<Self> {
        self.correction.ok_or(Error::Region { reason: "only var takes a correction" })?;
        Ok(Self { correction: Some(correction.into()), ..self })
    }

    /// Keeps every run on the calling thread, for hosts that have a pool of their own.
    #[must_use]
    pub fn serial(self) -> Self {
        Self { plan: self.plan.serial(), ..self }
    }

    /// The kernel that runs.
    pub fn sku(&self) -> &KernelSku {
        self.plan.sku().expect("this plan was made from a SKU")
    }

    /// Reduces `x`. It allocates nothing, and writes nothing if it returns a refusal. The workspace has at least
    /// [`workspace_size`](Plan::workspace_size) bytes on the plan's device, and may hold anything.
    pub fn run<'a>(
        &self,
        x: impl DynOperand,
        mut out: impl DynOutput,
        workspace: impl Into<Output<'a, u8, 1>>,
    ) -> Result<()> {
        let inputs = [x.source(), Source::Scalar(self.correction.unwrap_or(Scalar::Int(0)))];
        let inputs = inputs.into_iter().take(1 + usize::from(self.correction.is_some()));
        self.plan.launch(inputs, [out.target()].into_iter(), Some(workspace.into().target()))
    }

    fn choose(
        backend: &dyn Backend,
        kind: ReduceKind,
        dtype: DType,
        over: Over,
        layouts: [DynLayout; 2],
    ) -> Result<Stages<'_>> {
        let (region, dropped) =
            (find_on(backend, kind.into(), dtype)?.0, over.marks(layouts[0].shape().len())?);
        stages(backend, &region.0.over(over).into(), &layouts.each_ref().map(DynLayout::axes), dropped)
    }
}

impl Deref for DynReducePlan {
    type Target = Plan;

    fn deref(&self) -> &Plan {
        &self.plan
    }
}

/// A reduction over some axes, ready to run on elements of type `T` in one layout of rank `N`.
///
/// A result's bits depend only on its own terms: not on the other rows, the layout, the threads or the device. The output
/// has `T`s, or the indices that an `argmax` or `argmin` gives.
///
/// ```
/// use skudo::{Device, ReduceKind, ReducePlan, Tensor};
///
/// let device = Device::best()?;
/// let x = Tensor::from_slice(&device, [2, 3], &[1.0f32, 5.0, 3.0, 4.0, 2.0, 6.0])?;
/// let mut sums = Tensor::<f32, 1>::zeros(&device, [3])?;
///
/// let plan = ReducePlan::select(&device, ReduceKind::Sum, 0, x.layout(), sums.layout())?;
/// let mut workspace = Tensor::zeros(&device, [plan.workspace_size()])?;
/// plan.run(&x, &mut sums, &mut workspace)?;
/// assert_eq!(sums.to_vec()?, [5.0, 7.0, 9.0]);
/// # Ok::<(), skudo::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct ReducePlan<T, const N: usize>(DynReducePlan, PhantomData<T>);

impl<T: Element, const N: usize> ReducePlan<T, N> {
    /// Plans `kind` over an axis, a list of axes, or `..` for all. The output keeps each with an extent of 1, or has none
    /// of them.
    pub fn select<const M: usize>(
        device: &impl AsBackend,
        kind: ReduceKind,
        axes: impl IntoAxes,
        input: Layout<N>,
        output: Layout<M>,
    ) -> Result<Self> {
        DynReducePlan::select(device, kind, T::DTYPE, axes, [input.into(), output.into()]).map(Self::of)
    }

    /// Says whether [`select`](Self::select) would accept these, and if not why, without loading a kernel.
    pub fn can_implement<const M: usize>(
        device: &impl AsBackend,
        kind: ReduceKind,
        axes: impl IntoAxes,
        input: Layout<N>,
        output: Layout<M>,
    ) -> Result<()> {
        DynReducePlan::can_implement(device, kind, T::DTYPE, axes, [input.into(), output.into()])
    }

    /// As [`DynReducePlan::with_correction`].
    pub fn with_correction(self, correction: impl Into<Scalar>) -> Result<Self> {
        self.0.with_correction(correction).map(Self::of)
    }

    /// Keeps every run on the calling thread, for hosts that have a pool of their own.
    #[must_use]
    pub fn serial(self) -> Self {
        Self::of(self.0.serial())
    }

    /// The kernel that runs.
    pub fn sku(&self) -> &KernelSku {
        self.0.sku()
    }

    /// The plan under this one, which can describe its loops.
    pub fn untyped(&self) -> &DynReducePlan {
        &self.0
    }

    /// The bytes of scratch memory that a run needs on the plan's device.
    pub fn workspace_size(&self) -> usize {
        self.0.workspace_size()
    }

    /// As [`DynReducePlan::run`].
    pub fn run<'a>(
        &self,
        x: impl Into<Operand<'a, T, N>>,
        out: impl DynOutput,
        workspace: impl Into<Output<'a, u8, 1>>,
    ) -> Result<()> {
        self.0.run(x.into(), out, workspace)
    }

    fn of(untyped: DynReducePlan) -> Self {
        Self(untyped, PhantomData)
    }
}
