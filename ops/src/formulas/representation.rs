//! Ops on a float's sign, exponent and neighbours.

use skudo_graph::primitives::{Float, Int, Mask};

use super::float_parts::{exp2_whole, is_whole, nan, sign_bit, times_sign};

/// The magnitude of `a` with the sign of `b`.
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
    let scaled = slow_path!(a * exp2_whole(b), b.abs().gt(longest_step()), scale_in_steps(a, b));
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
