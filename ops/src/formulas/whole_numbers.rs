//! Rounding to whole numbers, signs, and the tests of a float's class.

use skudo_graph::primitives::{Float, Int, Mask};

use super::{
    float_parts::{infinity, times_sign, two_to},
    representation::copysign,
};

#[inline(always)]
pub fn floor<F: Float>(x: F) -> F {
    x.floor()
}

/// The least whole number that is no less.
#[inline(always)]
pub fn ceil<F: Float>(x: F) -> F {
    -(-x).floor()
}

/// The whole part.
#[inline(always)]
pub fn trunc<F: Float>(x: F) -> F {
    // Mesa 22 miscompiles this with `times_sign`, and gives a zero the wrong sign.
    copysign(x.abs().floor(), x)
}

/// To the nearest whole number, with ties to even. A sum this large has no bits left for a fraction.
#[inline(always)]
pub fn round<F: Float>(x: F) -> F {
    let (size, all_whole) = (x.abs(), two_to::<F>(F::FRACTION_BITS as i32));
    times_sign(size.lt(all_whole).select(size + all_whole - all_whole, size), x)
}

/// -1 or 1. A zero or a NaN stays as it is.
#[inline(always)]
pub fn sign<F: Float>(x: F) -> F {
    x.abs().gt(F::splat(0.0)).select(copysign(F::splat(1.0), x), x)
}

#[inline(always)]
pub fn int_sign<I: Int>(x: I) -> I {
    if I::SIGNED { x.max(I::splat(-1)) } else { x }.min(I::splat(1))
}

#[inline(always)]
pub fn is_inf<F: Float>(x: F) -> F::Mask {
    x.abs().eq(infinity())
}

#[inline(always)]
pub fn is_finite<F: Float>(x: F) -> F::Mask {
    x.abs().lt(infinity())
}
