//! Signs, exponents and other small pieces that several float formulas use.

use skudo_graph::primitives::{Float, Int, Lanes};

/// `2^exponent`, for a normal exponent that is known when compiling.
#[inline(always)]
pub fn two_to<F: Float>(exponent: i32) -> F {
    F::splat_bits(((exponent + F::MAX_EXPONENT) as u64) << F::FRACTION_BITS)
}

/// `2^exponent`, for whole numbers in the normal range.
#[inline(always)]
pub fn exp2_whole<F: Float>(exponent: F) -> F {
    let biased = exponent + (rounder::<F>() + F::splat(F::MAX_EXPONENT.into()));
    F::from_bits(biased.to_bits() << F::FRACTION_BITS)
}

/// Adding this to a small number rounds it to a whole one, and leaves that in the sum's low bits.
#[inline(always)]
pub fn rounder<F: Float>() -> F {
    F::splat((3u64 << (F::FRACTION_BITS - 1)) as f64)
}

#[inline(always)]
pub fn infinity<F: Float>() -> F {
    F::splat(f64::INFINITY)
}

#[inline(always)]
pub fn nan<F: Float>() -> F {
    F::splat(f64::NAN)
}

#[inline(always)]
pub fn smallest_normal<F: Float>() -> F {
    two_to(1 - F::MAX_EXPONENT)
}

#[inline(always)]
pub fn fraction_mask<F: Float>() -> F::Bits {
    F::Bits::splat((1 << F::FRACTION_BITS) - 1)
}

/// The sign bit alone, of an integer that holds a float's bits.
#[inline(always)]
pub fn sign_bit<I: Int>(bits: I) -> I {
    bits & I::splat(-1 << (I::BITS - 1))
}

/// `value`, negated where `sign` has its sign bit set.
#[inline(always)]
pub fn times_sign<F: Float>(value: F, sign: F) -> F {
    F::from_bits(value.to_bits() ^ sign_bit(sign.to_bits()))
}

/// True for -0 too.
#[inline(always)]
pub fn has_sign<F: Float>(value: F) -> F::Mask {
    value.to_bits().lt(F::Bits::splat(0))
}

#[inline(always)]
pub fn is_nan<F: Float>(value: F) -> F::Mask {
    value.ne(value)
}

/// True for infinities too.
#[inline(always)]
pub fn is_whole<F: Float>(value: F) -> F::Mask {
    value.floor().eq(value)
}

/// The bits that a subnormal would have if the exponent field could go below 1.
#[inline(always)]
pub fn normalised_bits<F: Float>(subnormal: F) -> F::Bits {
    let shift = F::FRACTION_BITS;
    (subnormal * two_to(shift as i32)).to_bits() - F::Bits::splat(i64::from(shift) << shift)
}

/// Horner's rule, with the coefficients lowest first.
#[inline(always)]
pub fn polynomial<F: Float>(x: F, coefficients: &[f64]) -> F {
    let mut index = coefficients.len() - 1;
    let mut sum = F::splat(coefficients[index]);
    while index > 0 {
        index -= 1;
        sum = sum.fma(x, F::splat(coefficients[index]));
    }
    sum
}

/// The second-order Horner scheme, whose chain of dependent steps is half as long.
#[inline(always)]
pub fn long_polynomial<F: Float>(x: F, coefficients: &[f64]) -> F {
    let (square, mut index) = (x * x, (coefficients.len() - 1) & !1);
    let mut sum = polynomial(x, &coefficients[index..]);
    while index > 0 {
        index -= 2;
        sum = sum.fma(square, polynomial(x, &coefficients[index..index + 2]));
    }
    sum
}

/// `t + t^3 * p(t^2)`.
#[inline(always)]
pub fn odd_series<F: Float>(t: F, square: F, coefficients: &[f64]) -> F {
    (t * square).fma(polynomial(square, coefficients), t)
}

/// A constant that is given as the sum of two f64s, as the sum of two `F`s.
#[inline(always)]
pub fn split<F: Float>([high, low]: [f64; 2]) -> [F; 2] {
    [F::splat(high), F::splat(if F::DOUBLE { low } else { high - f64::from(high as f32) + low })]
}

pub const HALF_PI: [f64; 2] = [std::f64::consts::FRAC_PI_2, 6.123_233_995_736_766e-17];

/// Whether `x^2` is too small to change a sum with 1.
#[inline(always)]
pub fn has_no_square<F: Float>(x: F) -> F::Mask {
    x.abs().lt(two_to(-(F::FRACTION_BITS as i32) / 2 - 1))
}

/// Whether `x` itself is.
#[inline(always)]
pub fn is_negligible<F: Float>(x: F) -> F::Mask {
    x.abs().lt(two_to(-(F::FRACTION_BITS as i32) - 2))
}
