//! Thin wrappers over [`DynPlan`], which let the compiler check dtypes and ranks.

use std::marker::PhantomData;

use skudo_ops::{BinaryCmpKind, BinaryKind, BinaryOp, FloatBitKind, OpKind};
use skudo_sku::{Element, Layout, Result, Scalar, backend::AsBackend};

use super::DynPlan;
use crate::{Operand, Output, TensorRef};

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
#[derive(Debug)]
pub struct BinaryPlan<T, const N: usize>(DynPlan, PhantomData<T>);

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
#[derive(Debug)]
pub struct BinaryCmpPlan<T, const N: usize>(DynPlan, PhantomData<T>);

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

/// The methods of every typed plan that wraps one untyped one.
macro_rules! wrapper_methods {
    ($untyped:ty) => {
        /// Keeps every run on the calling thread, for hosts that have a pool of their own.
        #[must_use]
        pub fn serial(self) -> Self {
            Self(self.0.serial(), std::marker::PhantomData)
        }

        /// The kernel that runs.
        pub fn sku(&self) -> &skudo_sku::KernelSku {
            self.0.sku()
        }

        /// The plan under this one, which can describe its loops.
        pub fn untyped(&self) -> &$untyped {
            &self.0
        }
    };
}
pub(super) use wrapper_methods;

macro_rules! typed_plan {
    ($plan:ident, $kind:ty, $result:ty) => {
        impl<T: Element, const N: usize> $plan<T, N> {
            /// Plans `kind` for the layouts of `a`, `b` and the output. Operands broadcast to the output.
            pub fn select(device: &impl AsBackend, kind: $kind, layouts: [Layout<N>; 3]) -> Result<Self> {
                let layouts = layouts.each_ref().map(Layout::axes);
                Ok(Self(DynPlan::prepare(&**device.backend(), kind.into(), T::DTYPE, layouts)?, PhantomData))
            }

            /// Says whether [`select`](Self::select) would accept these, and if not why, without loading a kernel.
            pub fn can_implement(
                device: &impl AsBackend,
                kind: $kind,
                layouts: [Layout<N>; 3],
            ) -> Result<()> {
                DynPlan::can_implement(device, kind, T::DTYPE, layouts.map(Into::into))
            }

            /// Computes `out = a op b`. It allocates nothing, and writes nothing if it returns a refusal.
            #[inline]
            pub fn run<'a>(
                &self,
                a: impl Into<Operand<'a, T, N>>,
                b: impl Into<Operand<'a, T, N>>,
                out: impl Into<Output<'a, $result, N>>,
            ) -> Result<()> {
                self.0.run_typed(&a.into(), &b.into(), None, &out.into())
            }

            wrapper_methods!(DynPlan);
        }
    };
}

typed_plan!(BinaryPlan, impl BinaryPlanOp, T);
typed_plan!(BinaryCmpPlan, BinaryCmpKind, u8);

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
        self.0.run_typed(&a.into(), &b.into(), Some(weight.into()), &out.into())
    }
}

impl DynPlan {
    #[inline(always)]
    fn run_typed<T: Element, R: Element, const N: usize>(
        &self,
        a: &Operand<'_, T, N>,
        b: &Operand<'_, T, N>,
        weight: Option<Scalar>,
        out: &Output<'_, R, N>,
    ) -> Result<()> {
        let (a, b) = (a.0.map(TensorRef::access), b.0.map(TensorRef::access));
        self.launch(a, b, weight, out.view.access(), out.initialised)
    }
}
