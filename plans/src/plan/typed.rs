//! Fronts that let the compiler check dtypes and ranks.

use skudo_graph::backend::AsBackend;
use skudo_ops::{BinaryCmpKind, BinaryKind, BinaryOp, FloatBitKind, OpKind, UnaryKind};
use skudo_sku::{DynLayout, Element, Layout, Result, Scalar};

use super::{DynGradientPlan, DynMatmulPlan, DynPlan, Gradient};
use crate::{
    layout_lists::TypedLayouts,
    operand::{Operand, Output},
};

front! {
    /// An op, ready to run on elements of type `T` in one set of layouts of rank `N`.
    ///
    /// A plan is cheap to make, and may run from many threads at once. A run may change only:
    ///
    /// - where each view starts, and so which buffer it is in;
    /// - a scalar's value, where [`Layout::scalar`] or any one element was planned, and lerp's weight;
    /// - the length, if the plan is *flat*: of rank 1, with every layout contiguous or a scalar.
    ///
    /// ```
    /// use skudo::{BinaryKind, BinaryPlan, Device, InPlace, Layout};
    ///
    /// let any_length = Layout::contiguous([0]);
    /// let scale = BinaryPlan::select(&Device::cpu(), BinaryKind::Mul, [any_length, Layout::scalar(), any_length])?;
    /// let mut x = [1.0f32, 2.0, 3.0];
    /// scale.run(InPlace, 0.5, &mut x)?;
    /// assert_eq!(x, [0.5, 1.0, 1.5]);
    /// # Ok::<(), skudo::Error>(())
    /// ```
    BinaryPlan<T> over DynPlan
}

front! {
    /// A comparison, ready to run. It is a [`BinaryPlan`] that writes a `u8` for each element, 0 or 1.
    ///
    /// ```
    /// use skudo::{BinaryCmpKind, BinaryCmpPlan, Device, Layout};
    ///
    /// let less = BinaryCmpPlan::<i32, 1>::select(&Device::cpu(), BinaryCmpKind::Lt, [Layout::contiguous([3]); 3])?;
    /// let mut mask = [0; 3];
    /// less.run(&[1, 5, 3], &[2, 2, 3], &mut mask)?;
    /// assert_eq!(mask, [1, 0, 0]);
    /// # Ok::<(), skudo::Error>(())
    /// ```
    BinaryCmpPlan<T> over DynPlan
}

front! {
    /// An op on one operand, ready to run on elements of type `T` in layouts of rank `N`.
    ///
    /// ```
    /// use skudo::{Device, InPlace, Layout, UnaryKind, UnaryPlan};
    ///
    /// let sqrt = UnaryPlan::select(&Device::cpu(), UnaryKind::Sqrt, [Layout::contiguous([3]); 2])?;
    /// let mut x = [1.0f32, 4.0, 9.0];
    /// sqrt.run(InPlace, &mut x)?;
    /// assert_eq!(x, [1.0, 2.0, 3.0]);
    /// # Ok::<(), skudo::Error>(())
    /// ```
    UnaryPlan<T> over DynPlan
}

front! {
    /// A cast from `A` to `B`, ready to run in layouts of rank `N`. From a type to itself, it copies between layouts.
    ///
    /// ```
    /// use skudo::{CastPlan, Device, Layout};
    ///
    /// let cast = CastPlan::<f32, i8, 1>::select(&Device::cpu(), [Layout::contiguous([3]); 2])?;
    /// let mut bytes = [0; 3];
    /// cast.run(&[-1.9, 300.0, f32::NAN], &mut bytes)?;
    /// assert_eq!(bytes, [-1, 127, 0]);
    /// # Ok::<(), skudo::Error>(())
    /// ```
    CastPlan<A, B> over DynPlan
}

front! {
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
    /// let transposed = x.view().transpose(0, 1)?;
    /// let plan = MatmulPlan::select(&device, [x.layout(), transposed.layout(), gram.layout()])?;
    /// plan.run(&x, transposed, &mut gram)?;
    /// assert_eq!(gram.to_vec()?, [14, 32, 32, 77]);
    /// # Ok::<(), skudo::Error>(())
    /// ```
    MatmulPlan<T> over DynMatmulPlan
}

front! {
    /// A [`MatmulPlan`] whose operands are each i8 or u8, and whose sums are exact i32s, which wrap.
    ///
    /// ```
    /// use skudo::{Device, Tensor, WideMatmulPlan};
    ///
    /// let device = Device::best()?;
    /// let x = Tensor::from_slice(&device, [1, 2], &[255u8, 255])?;
    /// let weights = Tensor::from_slice(&device, [2, 2], &[-128i8, 127, -128, 1])?;
    /// let mut sums = Tensor::zeros(&device, [1, 2])?;
    ///
    /// WideMatmulPlan::select(&device, [x.layout(), weights.layout(), sums.layout()])?.run(&x, &weights, &mut sums)?;
    /// assert_eq!(sums.to_vec()?, [-65_280, 32_640]);
    /// # Ok::<(), skudo::Error>(())
    /// ```
    WideMatmulPlan<A, B> over DynMatmulPlan
}

front! {
    /// The gradients of an op's operands, `da` and `db`, given `dy`, that of its result.
    ///
    /// An operand that was broadcast gets the sum over the broadcast axes, added up in at least f32, in the one order
    /// of every sum. For an op on one operand, plan `b` as a scalar and skip `db`.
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
    GradientPlan<T> over DynGradientPlan
}

/// The enums whose ops a [`BinaryPlan`] takes.
pub trait BinaryPlanOp: Into<OpKind> + sealed::Sealed {}

mod sealed {
    pub trait Sealed {}
}

macro_rules! binary_plan_ops {
    ($($kind:ty),*) => {$(
        impl sealed::Sealed for $kind {}
        impl BinaryPlanOp for $kind {}
    )*};
}

binary_plan_ops!(BinaryKind, BinaryOp, FloatBitKind);

macro_rules! binary_plan {
    ($plan:ident, $kind:ty, $result:ty) => {
        impl<T: Element, const N: usize> $plan<T, N> {
            /// Plans `kind` for the layouts of `a`, `b` and the output. Operands broadcast to the output.
            pub fn select(
                device: &impl AsBackend,
                kind: $kind,
                layouts: impl TypedLayouts<N, 3>,
            ) -> Result<Self> {
                DynPlan::for_axes(
                    &**device.backend(),
                    kind.into(),
                    T::DTYPE,
                    &layouts.into_array().each_ref().map(Layout::axes),
                )
                .map(Self::of)
            }

            /// Says whether [`select`](Self::select) would accept these, and if not why, without loading a kernel.
            pub fn can_implement(
                device: &impl AsBackend,
                kind: $kind,
                layouts: impl TypedLayouts<N, 3>,
            ) -> Result<()> {
                DynPlan::can_implement(device, kind, T::DTYPE, layouts.into_array().map(Into::into))
            }

            /// Computes `out = a op b`. It allocates nothing, and writes nothing if it returns a refusal.
            #[inline]
            pub fn run<'a>(
                &self,
                a: impl Into<Operand<'a, T, N>>,
                b: impl Into<Operand<'a, T, N>>,
                out: impl Into<Output<'a, $result, N>>,
            ) -> Result<()> {
                self.0.run(a.into(), b.into(), out.into())
            }
        }
    };
}

binary_plan!(BinaryPlan, impl BinaryPlanOp, T);
binary_plan!(BinaryCmpPlan, BinaryCmpKind, u8);

impl<T: Element, const N: usize> BinaryPlan<T, N> {
    /// Computes lerp, the one op that takes a weight.
    #[inline]
    pub fn run_weighted<'a>(
        &self,
        a: impl Into<Operand<'a, T, N>>,
        b: impl Into<Operand<'a, T, N>>,
        weight: impl Into<Scalar>,
        out: impl Into<Output<'a, T, N>>,
    ) -> Result<()> {
        self.0.run_weighted(a.into(), b.into(), weight, out.into())
    }
}

impl<T: Element, const N: usize> UnaryPlan<T, N> {
    /// Plans `kind` for the layouts of the operand and the output. The operand broadcasts to the output.
    pub fn select(
        device: &impl AsBackend,
        kind: UnaryKind,
        layouts: impl TypedLayouts<N, 2>,
    ) -> Result<Self> {
        DynPlan::select_unary(device, kind, T::DTYPE, layouts.into_array().map(Into::into)).map(Self::of)
    }

    /// Says whether [`select`](Self::select) would accept these, and if not why, without loading a kernel.
    pub fn can_implement(
        device: &impl AsBackend,
        kind: UnaryKind,
        layouts: impl TypedLayouts<N, 2>,
    ) -> Result<()> {
        let [a, out] = layouts.into_array();
        DynPlan::can_implement(device, kind, T::DTYPE, [a.into(), DynLayout::SCALAR, out.into()])
    }

    /// Computes `out = op(a)`. It allocates nothing, and writes nothing if it returns a refusal.
    #[inline]
    pub fn run<'a>(&self, a: impl Into<Operand<'a, T, N>>, out: impl Into<Output<'a, T, N>>) -> Result<()> {
        self.0.run_unary(a.into(), out.into())
    }
}

impl<A: Element, B: Element, const N: usize> CastPlan<A, B, N> {
    /// Plans the cast for the layouts of the operand and the output. The operand broadcasts to the output.
    pub fn select(device: &impl AsBackend, layouts: impl TypedLayouts<N, 2>) -> Result<Self> {
        DynPlan::select_unary(device, OpKind::Cast(B::DTYPE), A::DTYPE, layouts.into_array().map(Into::into))
            .map(Self::of)
    }

    /// Says whether [`select`](Self::select) would accept these, and if not why, without loading a kernel.
    pub fn can_implement(device: &impl AsBackend, layouts: impl TypedLayouts<N, 2>) -> Result<()> {
        let [a, out] = layouts.into_array();
        DynPlan::can_implement(
            device,
            OpKind::Cast(B::DTYPE),
            A::DTYPE,
            [a.into(), DynLayout::SCALAR, out.into()],
        )
    }

    /// Converts each element. It allocates nothing, and writes nothing if it returns a refusal.
    #[inline]
    pub fn run<'a>(&self, a: impl Into<Operand<'a, A, N>>, out: impl Into<Output<'a, B, N>>) -> Result<()> {
        self.0.run_unary(a.into(), out.into())
    }
}

impl<T: Element, const N: usize> MatmulPlan<T, N> {
    /// Plans the product for the layouts of `a`, `b` and the output.
    pub fn select(device: &impl AsBackend, layouts: impl TypedLayouts<N, 3>) -> Result<Self> {
        DynMatmulPlan::select(device, T::DTYPE, layouts.into_array().map(Into::into)).map(Self::of)
    }

    /// Says whether the device has this product and the layouts fit it, and if not why, without loading a kernel.
    pub fn can_implement(device: &impl AsBackend, layouts: impl TypedLayouts<N, 3>) -> Result<()> {
        DynMatmulPlan::can_implement(device, T::DTYPE, layouts.into_array().map(Into::into))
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
        self.0.run(a.into(), b.into(), out.into())
    }
}

impl<A: Element, B: Element, const N: usize> WideMatmulPlan<A, B, N> {
    /// Plans the product for the layouts of `a`, `b` and the output.
    pub fn select(device: &impl AsBackend, layouts: impl TypedLayouts<N, 3>) -> Result<Self> {
        DynMatmulPlan::select_wide(device, [A::DTYPE, B::DTYPE], layouts.into_array().map(Into::into))
            .map(Self::of)
    }

    /// Computes `out = a @ b`. It allocates nothing, and writes nothing if it returns a refusal.
    pub fn run<'a>(
        &self,
        a: impl Into<Operand<'a, A, N>>,
        b: impl Into<Operand<'a, B, N>>,
        out: impl Into<Output<'a, i32, N>>,
    ) -> Result<()> {
        self.0.run(a.into(), b.into(), out.into())
    }
}

impl<T: Element, const N: usize> GradientPlan<T, N> {
    /// Plans the gradient of `op` for the layouts of `a`, `b` and `dy`, and for `da` and `db`.
    pub fn select(
        device: &impl AsBackend,
        op: impl Into<OpKind>,
        layouts: impl TypedLayouts<N, 3>,
        gradients: [Gradient<Layout<N>>; 2],
    ) -> Result<Self> {
        DynGradientPlan::select(
            device,
            op,
            T::DTYPE,
            layouts.into_array().map(Into::into),
            gradients.map(Gradient::untyped),
        )
        .map(Self::of)
    }

    /// Says whether [`select`](Self::select) would accept these, and if not why, without loading a kernel.
    pub fn can_implement(
        device: &impl AsBackend,
        op: impl Into<OpKind>,
        layouts: impl TypedLayouts<N, 3>,
        gradients: [Gradient<Layout<N>>; 2],
    ) -> Result<()> {
        DynGradientPlan::can_implement(
            device,
            op,
            T::DTYPE,
            layouts.into_array().map(Into::into),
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
        gradients: [Option<impl Into<Output<'a, T, N>>>; 2],
        workspace: impl Into<Output<'a, u8, 1>>,
    ) -> Result<()> {
        self.0.run(
            (a.into(), b.into(), dy.into()),
            None,
            gradients.map(|view| view.map(Into::into)),
            workspace,
        )
    }

    /// Computes the gradients of lerp, the one op that takes a weight.
    pub fn run_weighted<'a>(
        &self,
        a: impl Into<Operand<'a, T, N>>,
        b: impl Into<Operand<'a, T, N>>,
        weight: impl Into<Scalar>,
        dy: impl Into<Operand<'a, T, N>>,
        gradients: [Option<impl Into<Output<'a, T, N>>>; 2],
        workspace: impl Into<Output<'a, u8, 1>>,
    ) -> Result<()> {
        self.0.run(
            (a.into(), b.into(), dy.into()),
            Some(weight.into()),
            gradients.map(|view| view.map(Into::into)),
            workspace,
        )
    }
}
