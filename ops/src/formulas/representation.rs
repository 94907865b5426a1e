//! Ops on a float's sign, exponent and neighbours.

use super::float_parts::{exp2_whole, is_whole, nan, sign_bit, times_sign};
use crate::primitives::{Float, Int, Lanes, Mask};

#[inline(always)]
pub fn copysign<F: Float>(a: F, b: F) -> F {
    times_sign(a.abs(), b)
}

#[inline(always)]
pub fn flip_sign<I: Int>(bits: I) -> I {
    bits ^ I::splat(-1 << (I::BITS - 1))
}

#[inline(always)]
pub fn clear_sign<I: Int>(bits: I) -> I {
    bits ^ sign_bit(bits)
}

/// Clears the low bits, and sets the one above them if any was set. Rounding the result, to at least two bits
/// fewer, equals rounding the original once.
#[inline(always)]
pub fn round_to_odd<I: Int>(value: I, dropped: u32) -> I {
    let low = I::splat((1 << dropped) - 1);
    (value | ((value & low) + low)) & !low
}

/// An integer that a float of its width holds exactly, and that any narrower float rounds as it would the original.
#[inline(always)]
pub fn fit_in_float<I: Int>(whole: I) -> I {
    let spare = if I::BITS == 64 { 11 } else { 8 };
    let fits = (whole.abs().unsigned() >> (I::BITS - spare)).eq(Int::splat(0));
    fits.select(whole, round_to_odd(whole, spare))
}

/// Works on the bits of any float type, given those of its infinity.
#[inline(always)]
pub fn nextafter<I: Int>(a: I, b: I, infinity: I) -> I {
    let (zero, one) = (I::splat(0), I::splat(1));
    let quiet_nan = I::splat(!(-1 << (I::BITS - 1)));
    let (size_a, size_b) = (a & quiet_nan, b & quiet_nan);
    let from = size_a.eq(zero).select(sign_bit(b), a);
    let shrinks = (from ^ b).lt(zero) | size_a.gt(size_b);
    let next = from.eq(b).select(b, from + shrinks.select(!zero, one));
    size_a.max(size_b).gt(infinity).select(quiet_nan, next)
}

#[inline(always)]
pub fn ldexp<F: Float>(a: F, b: F) -> F {
    let scaled = patch!(a * exp2_whole(b), b.abs().gt(longest_step()), scale_in_steps(a, b));
    is_whole(b).select(scaled, nan())
}

/// `value * 2^exponent` for any whole exponent, rounded once. The longest step comes last, so an
/// earlier one rounds only where the result is 0 anyway.
#[inline(always)]
pub(super) fn scale_in_steps<F: Float>(value: F, exponent: F) -> F {
    let last = one_step(exponent);
    let second = one_step(exponent - last);
    let first = one_step(exponent - last - second);
    value * exp2_whole(first) * exp2_whole(second) * exp2_whole(last)
}

#[inline(always)]
fn one_step<F: Float>(exponent: F) -> F {
    F::greater(F::lesser(exponent, longest_step()), -longest_step::<F>())
}

/// The largest exponent that gives a normal power of two with either sign.
#[inline(always)]
fn longest_step<F: Float>() -> F {
    F::splat((F::MAX_EXPONENT - 1).into())
}
