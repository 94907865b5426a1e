//! A host's own ops, written as skudo's are: a generic function over the primitives.
//!
//! rustc compiles it into one loop for each instruction set, and it is recorded for GPUs. Every primitive has one right
//! answer, so the op has the same bits on every device. Once registered, it is listed, planned, fused and batched like
//! any other.
//!
//! ```
//! use skudo::{DType, Device, DynLayout, DynPlan, formula::{Float, FloatOp, exp, register_op}};
//!
//! struct Gaussian;
//!
//! impl FloatOp<1, 1> for Gaussian {
//!     const NAME: &str = "gaussian";
//!
//!     #[inline(always)]
//!     fn apply<F: Float>([x]: [F; 1]) -> [F; 1] {
//!         [exp(-(x * x))]
//!     }
//! }
//!
//! let gaussian = register_op(Gaussian)?;
//! let plan = DynPlan::select_unary(&Device::cpu(), gaussian, DType::F32, [DynLayout::contiguous(&[2])?; 2])?;
//! let mut y = [0f32; 2];
//! plan.run_unary(&[0f32, 100.0], &mut y)?;
//! assert_eq!(y, [1.0, 0.0]);
//! # Ok::<(), skudo::Error>(())
//! ```
//!
//! Mark every function and closure that a formula calls `#[inline(always)]`. Code that is not inlined is compiled without
//! the loop's instruction set, and is several times slower.

use std::marker::PhantomData;

use half::{bf16, f16};
pub use skudo_graph::primitives::{Float, Int, Lanes, Logic, Mask};
use skudo_graph::{Builds, Definitions, GeneralFormula, OpSpec, Target};
use skudo_ops::OpKind;
pub use skudo_ops::functions::*;
use skudo_plans::registry;
use skudo_sku::{Element, Result};

/// An op on floats, from `I` inputs to `O` outputs. f16 and bf16 compute in f32, and each output is rounded once.
///
/// An op has at most 16 input and output tensors, and 256 scalars.
pub trait FloatOp<const I: usize, const O: usize>: 'static {
    /// Its name, which no other op may have.
    const NAME: &'static str;
    /// How many of the last inputs are numbers that each run gives.
    const SCALARS: usize = 0;
    /// The error bound that its SKUs state. 0 says that the formula itself defines the result.
    const MAX_ULP: u8 = 0;
    /// Roughly how many times longer than an addition it takes. This decides when threads pay.
    const COST: u8 = 1;

    /// The formula.
    fn apply<F: Float>(inputs: [F; I]) -> [F; O];
}

/// A [`FloatOp`] with a gradient.
pub trait Differentiable<const I: usize, const O: usize>: FloatOp<I, O> {
    /// Each input's gradient, given each output's. Those of scalars are ignored.
    fn gradient<F: Float>(inputs: [F; I], dy: [F; O]) -> [F; I];
}

/// As [`FloatOp`], on the eight integer types.
pub trait IntOp<const I: usize, const O: usize>: 'static {
    /// See [`FloatOp::NAME`].
    const NAME: &'static str;
    /// See [`FloatOp::SCALARS`].
    const SCALARS: usize = 0;
    /// See [`FloatOp::COST`].
    const COST: u8 = 1;

    /// The formula.
    fn apply<V: Int>(inputs: [V; I]) -> [V; O];
}

/// Adds an op's SKUs to every device, for each float dtype.
pub fn register_op<T: FloatOp<I, O>, const I: usize, const O: usize>(_op: T) -> Result<OpKind> {
    register::<Forward<T, I, O>>(false)
}

/// As [`register_op`]. A region that has the op then has a [gradient](crate::Plan::gradient).
pub fn register_differentiable<T: Differentiable<I, O>, const I: usize, const O: usize>(
    _op: T,
) -> Result<OpKind> {
    register::<Backward<T, I, O>>(true)
}

/// Adds an op's SKUs to every device, for each integer dtype.
pub fn register_int_op<T: IntOp<I, O>, const I: usize, const O: usize>(_op: T) -> Result<OpKind> {
    register::<OnIntegers<T, I, O>>(false)
}

fn register<D: Definitions>(has_gradient: bool) -> Result<OpKind> {
    // SAFETY: the ops are those that the same definitions were recorded as.
    registry::register_ops::<D>(has_gradient, |ops| unsafe { skudo_kernels_cpu::compile::<D>(ops) })
}

/// The operands from `first` on. A plain loop is inlined where `array::from_fn` may not be.
#[inline(always)]
fn gather<V: Lanes, const N: usize>(first: usize, operand: &impl Fn(usize) -> V) -> [V; N] {
    let mut all = [V::splat_bits(0); N];
    for (index, value) in all.iter_mut().enumerate() {
        *value = operand(first + index);
    }
    all
}

macro_rules! formulas {
    ($($name:ident: $op:ident over $lanes:ident, $operands:expr => $results:expr, |$operand:ident| $body:expr;)*) => {$(
        struct $name<T, const I: usize, const O: usize>(PhantomData<T>);

        impl<T: $op<I, O>, V: $lanes, const I: usize, const O: usize> GeneralFormula<V> for $name<T, I, O> {
            const OPERANDS: usize = $operands;
            const RESULTS: usize = $results;

            #[inline(always)]
            fn is_scalar(operand: usize) -> bool {
                operand < I && I - operand <= T::SCALARS
            }

            #[inline(always)]
            fn apply($operand: impl Fn(usize) -> V, mut result: impl FnMut(usize, V)) {
                let results = $body;
                for (index, &value) in results[..$results].iter().enumerate() {
                    result(index, value);
                }
            }
        }
    )*};
}

formulas! {
    Forward: FloatOp over Float, I => O, |operand| T::apply(gather(0, &operand));
    Backward: Differentiable over Float, I + O => I.saturating_sub(T::SCALARS),
        |operand| T::gradient(gather(0, &operand), gather(I, &operand));
    OnIntegers: IntOp over Int, I => O, |operand| T::apply(gather(0, &operand));
}

/// Hands a target one formula for each of these elements.
macro_rules! on_each {
    ($target:ident, $spec:expr, $formula:ty: $($element:ty),*) => {$(
        let dtype = <$element>::DTYPE;
        Builds::<$element>::general::<$formula>($target, $spec.on(dtype, dtype.compute()));
    )*};
}

impl<T: FloatOp<I, O>, const I: usize, const O: usize> Definitions for Forward<T, I, O> {
    fn build(target: &mut impl Target) {
        let spec = OpSpec {
            scalars: T::SCALARS,
            results: O,
            max_ulp: T::MAX_ULP,
            cost: T::COST,
            ..OpSpec::new(T::NAME, I)
        };
        on_each!(target, spec, Self: f16, bf16, f32, f64);
    }
}

impl<T: Differentiable<I, O>, const I: usize, const O: usize> Definitions for Backward<T, I, O> {
    fn build(target: &mut impl Target) {
        Forward::<T, I, O>::build(target);
        let spec =
            OpSpec { results: I.saturating_sub(T::SCALARS), cost: T::COST, ..OpSpec::new(T::NAME, I + O) };
        on_each!(target, spec, Self: f32, f64);
    }
}

impl<T: IntOp<I, O>, const I: usize, const O: usize> Definitions for OnIntegers<T, I, O> {
    fn build(target: &mut impl Target) {
        let spec = OpSpec { scalars: T::SCALARS, results: O, cost: T::COST, ..OpSpec::new(T::NAME, I) };
        on_each!(target, spec, Self: i8, i16, i32, i64, u8, u16, u32, u64);
    }
}
