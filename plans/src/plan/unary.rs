//! Typed plans for ops on one operand. [`BinaryPlan`](crate::BinaryPlan) says what a run may change.

use std::marker::PhantomData;

use skudo_ops::{OpKind, UnaryKind};
use skudo_sku::{DynLayout, Element, Layout, Result, backend::AsBackend};

use super::{DynPlan, launch::NO_OPERAND, typed::wrapper_methods};
use crate::{Operand, Output, TensorRef};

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
#[derive(Debug)]
pub struct UnaryPlan<T, const N: usize>(DynPlan, PhantomData<T>);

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
#[derive(Debug)]
pub struct CastPlan<A, B, const N: usize>(DynPlan, PhantomData<(A, B)>);

impl<T: Element, const N: usize> UnaryPlan<T, N> {
    /// Plans `kind` for the layouts of the operand and the output. The operand broadcasts to the output.
    pub fn select(device: &impl AsBackend, kind: UnaryKind, layouts: [Layout<N>; 2]) -> Result<Self> {
        Ok(Self(DynPlan::select_unary(device, kind, T::DTYPE, layouts.map(Into::into))?, PhantomData))
    }

    /// Says whether [`select`](Self::select) would accept these, and if not why, without loading a kernel.
    pub fn can_implement(device: &impl AsBackend, kind: UnaryKind, [a, out]: [Layout<N>; 2]) -> Result<()> {
        DynPlan::can_implement(device, kind, T::DTYPE, [a.into(), DynLayout::SCALAR, out.into()])
    }

    /// Computes `out = op(a)`. It allocates nothing, and writes nothing if it returns a refusal.
    #[inline]
    pub fn run<'a>(&self, a: impl Into<Operand<'a, T, N>>, out: impl Into<Output<'a, T, N>>) -> Result<()> {
        self.0.run_typed_unary(&a.into(), &out.into())
    }

    wrapper_methods!(DynPlan);
}

impl<A: Element, B: Element, const N: usize> CastPlan<A, B, N> {
    /// Plans the cast for the layouts of the operand and the output. The operand broadcasts to the output.
    pub fn select(device: &impl AsBackend, layouts: [Layout<N>; 2]) -> Result<Self> {
        let op = OpKind::Cast(B::DTYPE);
        Ok(Self(DynPlan::select_unary(device, op, A::DTYPE, layouts.map(Into::into))?, PhantomData))
    }

    /// Says whether [`select`](Self::select) would accept these, and if not why, without loading a kernel.
    pub fn can_implement(device: &impl AsBackend, [a, out]: [Layout<N>; 2]) -> Result<()> {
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
        self.0.run_typed_unary(&a.into(), &out.into())
    }

    wrapper_methods!(DynPlan);
}

impl DynPlan {
    #[inline(always)]
    fn run_typed_unary<A: Element, B: Element, const N: usize>(
        &self,
        a: &Operand<'_, A, N>,
        out: &Output<'_, B, N>,
    ) -> Result<()> {
        self.launch(a.0.map(TensorRef::access), NO_OPERAND, None, out.view.access(), out.initialised)
    }
}
