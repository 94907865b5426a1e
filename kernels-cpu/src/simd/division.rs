//! Unsigned division. No CPU divides integers in vectors, but all divide floats, and the floor of a rounded
//! quotient is exact while the dividend fits in the significand. A zero divisor spoils only its own lane.

use fearless_simd::{SimdFloat, SimdInt};
use skudo_graph::primitives::{Float, Int, Lanes, Mask};

use super::{Level, Wide};

/// Divides lanes as the low and high halves of lanes twice as wide, which needs no shuffle.
macro_rules! by_halves {
    ($name:ident: $narrow:ty, $wide:ty, $divide:expr) => {
        #[cfg_attr(optimised, inline(always))]
        pub fn $name<S: Level>(a: Wide<S, $narrow>, b: Wide<S, $narrow>) -> Wide<S, $narrow> {
            let (a, b) = (a.bitcast::<$wide>(), b.bitcast::<$wide>());
            let (low, half) = (Wide::<S, $wide>::of(<$narrow>::MAX.into()), <$narrow>::BITS);
            (($divide(a & low, b & low) & low) | ($divide(a >> half, b >> half) << half)).bitcast()
        }
    };
}

by_halves!(of_u8: u8, u16, of_u16);
by_halves!(of_u16: u16, u32, within_significand::<Wide<S, f32>>);
by_halves!(of_any_u32: u32, u64, within_significand::<Wide<S, f64>>);

#[cfg_attr(optimised, inline(always))]
pub fn of_u32<S: Level>(a: Wide<S, u32>, b: Wide<S, u32>) -> Wide<S, u32> {
    if is_too_long::<Wide<S, f32>>(a | b).any() {
        of_any_u32(a, b)
    } else {
        within_significand::<Wide<S, f32>>(a, b)
    }
}

#[cfg_attr(optimised, inline(always))]
pub fn of_u64<S: Level>(a: Wide<S, u64>, b: Wide<S, u64>) -> Wide<S, u64> {
    within_significand::<Wide<S, f64>>(a, b).slow_path(
        is_too_long::<Wide<S, f64>>(a | b),
        #[inline(always)]
        || {
            // Slightly too small, so that no estimate overshoots. The first leaves a quotient under
            // 2^16, and the second is at most 1 short.
            let reciprocal = Wide::of(1.0 - 4.0 * f64::EPSILON) / to_float(b);
            let first = truncate(to_float(a) * reciprocal);
            let rest = a - first * b;
            let second = truncate(to_float(rest) * reciprocal);
            let estimate = first + second;
            (rest - second * b).ge(b).select(estimate + Wide::of(1), estimate)
        },
    )
}

type UnsignedBits<F> = <<F as Float>::Bits as Int>::Unsigned;

/// Whether [`within_significand`] cannot take this operand.
#[cfg_attr(optimised, inline(always))]
fn is_too_long<F: Float>(operand: UnsignedBits<F>) -> F::Mask {
    operand.ge(Int::splat(1 << (F::FRACTION_BITS - 1)))
}

/// `a + 1/2` is at least `1/2` from any multiple of `b`, which two roundings cannot make up. Multiplying by the
/// reciprocal lets the compiler divide only once for a scalar.
///
/// Or-ing a small integer into the float 2^52 (2^23 for f32) adds it, which converts in both directions.
#[cfg_attr(optimised, inline(always))]
fn within_significand<F: Float>(a: UnsignedBits<F>, b: UnsignedBits<F>) -> UnsignedBits<F> {
    let offset = F::splat((1u64 << F::FRACTION_BITS) as f64);
    let a = F::from_bits(F::Bits::from_unsigned(a) | offset.to_bits()) - (offset - F::splat(0.5));
    let b = F::from_bits(F::Bits::from_unsigned(b) | offset.to_bits()) - offset;
    (((a * (F::splat(1.0) / b)).floor() + offset).to_bits() ^ offset.to_bits()).unsigned()
}

#[cfg_attr(optimised, inline(always))]
fn to_float<S: Level>(Wide([low, high]): Wide<S, u64>) -> Wide<S, f64> {
    Wide([low.to_float(), high.to_float()])
}

#[cfg_attr(optimised, inline(always))]
fn truncate<S: Level>(Wide([low, high]): Wide<S, f64>) -> Wide<S, u64> {
    Wide([low.to_int(), high.to_int()])
}
