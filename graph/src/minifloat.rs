//! Between f32 and the 8-bit floats, whose bytes are held in the low bits of i32s.

use skudo_sku::Minifloat;

use crate::primitives::{Float, Int, Lanes, Mask};

/// The f32 with the same value.
#[inline(always)]
pub fn decode<F: Float>(byte: F::Bits, format: Minifloat) -> F {
    let code = byte & Int::splat(0x7f);
    let (least_normal, shifted) = (least_normal(format), code << (F::FRACTION_BITS - format.fraction_bits));
    // A subnormal is read with an implicit 1, which is then taken off.
    let subnormal =
        F::from_bits(shifted + F::Bits::splat(least_normal)) - F::from_bits(F::Bits::splat(least_normal));
    let normal = shifted + F::Bits::splat(least_normal - (1 << F::FRACTION_BITS));
    let finite = code.lt(F::Bits::splat(1 << format.fraction_bits)).select(subnormal.to_bits(), normal);
    let size = code
        .gt(F::Bits::splat(format.largest.into()))
        .select(shifted | F::splat(f64::INFINITY).to_bits(), finite);
    F::from_bits(size | ((byte >> 7) << 31))
}

/// Rounds once, to nearest even, and saturates.
#[inline(always)]
pub fn encode<F: Float>(x: F, format: Minifloat) -> F::Bits {
    let dropped = F::FRACTION_BITS - format.fraction_bits;
    let (least_normal, infinity) = (least_normal(format), F::splat(f64::INFINITY).to_bits());
    let largest = (i64::from(format.largest) << dropped) + least_normal - (1 << F::FRACTION_BITS);
    let size = x.abs().to_bits().min(F::Bits::splat(largest));
    // Adding a power of two whose last place is the result's does the rounding, and leaves a count of those places.
    let binade = (size & infinity).max(F::Bits::splat(least_normal));
    let rounder = binade + F::Bits::splat(i64::from(dropped) << F::FRACTION_BITS);
    let places = (F::from_bits(size) + F::from_bits(rounder)).to_bits() - rounder;
    let code = places + ((binade - F::Bits::splat(least_normal)) >> dropped);
    x.abs().to_bits().gt(infinity).select(F::Bits::splat(0x7f), code)
        | ((x.to_bits() >> 24) & F::Bits::splat(0x80))
}

/// The bits of the least normal number, as an f32.
#[inline(always)]
fn least_normal(format: Minifloat) -> i64 {
    let bias = (1 << (6 - format.fraction_bits)) - 1;
    (128 - bias) << 23
}
