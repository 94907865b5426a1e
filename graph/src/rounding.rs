//! Round to odd, which lets a number be rounded in two steps with the result of one.

use crate::primitives::{Int, Lanes, Mask};

/// Dropping this many of an f64's bits leaves two more than an f16 has, and few enough for a subnormal f32.
pub const BITS_BELOW_HALVES: u32 = 40;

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
