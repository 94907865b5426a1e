use std::marker::PhantomData;

use skudo_ops::OpKind;
use skudo_sku::{Element, Layout, Result, Scalar, backend::AsBackend};

use super::{DynGradientPlan, Gradient, typed::wrapper_methods};
use crate::{Operand, Output, TensorMut, TensorRef};

/// The gradients of an op's operands, `da` and `db`, given `dy`, that of its result.
///
/// An operand that was broadcast gets the sum over the broadcast axes, added up in at least f32, in an order that
/// depends only on the device and the layouts. For an op on one operand, plan `b` as a scalar and skip `db`.
///
/// ```
/// use skudo::{BinaryKind, Device, Gradient, GradientPlan, Tensor};
///
/// let device = Device::best()?;
/// let x = Tensor::from_slice(&device, [2, 2], &[1.0f32, 2.0, 3.0, 4.0])?;
/// let scale = Tensor::from_slice(&device, [1, 2], &[10.0, 20.0])?;
/// let dy = Tensor::from_slice(&device, [2, 2], &[1.0; 4])?;
/// let mut dscale = Tensor::zeros(&device, [1, 2])?;
///
/// let (layouts, wanted) = ([x.layout(), scale.layout(), dy.layout()], [Gradient::Skip, Gradient::Write(dscale.layout())]);
/// let plan = GradientPlan::select(&device, BinaryKind::Mul, layouts, wanted)?;
/// let mut workspace = Tensor::zeros(&device, [plan.workspace_size()])?;
/// plan.run(&x, &scale, &dy, [None, Some(dscale.view_mut())], &mut workspace)?;
/// assert_eq!(dscale.to_vec()?, [4.0, 6.0]);
/// # Ok::<(), skudo::Error>(())
/// ```
#[derive(Debug)]
pub struct GradientPlan<T, const N: usize>(DynGradientPlan, PhantomData<T>);

impl<T: Element, const N: usize> GradientPlan<T, N> {
    /// Plans the gradient of `op` for the layouts of `a`, `b` and `dy`, and for `da` and `db`.
    pub fn select(
        device: &impl AsBackend,
        op: impl Into<OpKind>,
        layouts: [Layout<N>; 3],
        gradients: [Gradient<Layout<N>>; 2],
    ) -> Result<Self> {
        let (layouts, gradients) = (layouts.map(Into::into), gradients.map(Gradient::untyped));
        Ok(Self(DynGradientPlan::select(device, op, T::DTYPE, layouts, gradients)?, PhantomData))
    }

    /// Says whether [`select`](Self::select) would accept these, and if not why, without loading a kernel.
    pub fn can_implement(
        device: &impl AsBackend,
        op: impl Into<OpKind>,
        layouts: [Layout<N>; 3],
        gradients: [Gradient<Layout<N>>; 2],
    ) -> Result<()> {
        DynGradientPlan::can_implement(
            device,
            op,
            T::DTYPE,
            layouts.map(Into::into),
            gradients.map(Gradient::untyped),
        )
    }

    /// The bytes of scratch memory that a run needs on the plan's device. It is 0 unless a gradient is summed.
    pub fn workspace_size(&self) -> usize {
        self.0.workspace_size()
    }

    /// Computes `[da, db]`, with `None` for one that is skipped. It allocates nothing, and writes nothing if it
    /// returns a refusal. The workspace may hold anything.
    pub fn run<'a>(
        &self,
        a: impl Into<Operand<'a, T, N>>,
        b: impl Into<Operand<'a, T, N>>,
        dy: impl Into<Operand<'a, T, N>>,
        gradients: [Option<TensorMut<'_, T, N>>; 2],
        workspace: impl Into<Output<'a, u8, 1>>,
    ) -> Result<()> {
        self.launch([a.into(), b.into(), dy.into()], None, gradients, workspace.into())
    }

    /// Computes the gradients of lerp, the one op that takes a weight.
    pub fn run_weighted<'a>(
        &self,
        a: impl Into<Operand<'a, T, N>>,
        b: impl Into<Operand<'a, T, N>>,
        weight: impl Into<Scalar>,
        dy: impl Into<Operand<'a, T, N>>,
        gradients: [Option<TensorMut<'_, T, N>>; 2],
        workspace: impl Into<Output<'a, u8, 1>>,
    ) -> Result<()> {
        self.launch([a.into(), b.into(), dy.into()], Some(weight.into()), gradients, workspace.into())
    }

    wrapper_methods!(DynGradientPlan);

    fn launch(
        &self,
        inputs: [Operand<'_, T, N>; 3],
        weight: Option<Scalar>,
        gradients: [Option<TensorMut<'_, T, N>>; 2],
        workspace: Output<'_, u8, 1>,
    ) -> Result<()> {
        let inputs = inputs.each_ref().map(|input| input.0.map(TensorRef::access));
        let gradients = gradients.each_ref().map(|view| view.as_ref().map(TensorMut::access));
        self.0.launch(inputs, weight, gradients, workspace.view.access())
    }
}
