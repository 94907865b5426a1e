use std::f64::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E, LOG10_2, LOG10_E};

use skudo_graph::primitives::{Float, Int, Lanes, Mask};

use super::{
    coefficients,
    float_parts::{
        exp2_whole, fraction_mask, infinity, is_negligible, nan, normalised_bits, polynomial, rounder,
        smallest_normal, split,
    },
};

/// The natural logarithm.
#[inline(always)]
pub fn log<F: Float>(x: F) -> F {
    let parts = Logarithm::of(x, None);
    parts.or_special(parts.natural())
}

/// The logarithm to base 2.
#[inline(always)]
pub fn log2<F: Float>(x: F) -> F {
    let parts = Logarithm::of(x, None);
    parts.or_special(parts.s.fma(F::splat(2.0 * LOG2_E), parts.octaves))
}

/// The logarithm to base 10.
#[inline(always)]
pub fn log10<F: Float>(x: F) -> F {
    let (parts, [high, low]) = (Logarithm::of(x, None), split([LOG10_2, -2.803_728_127_785_170_4e-18]));
    parts.or_special(parts.octaves.fma(high, parts.s.fma(F::splat(2.0 * LOG10_E), parts.octaves * low)))
}

/// `log(1 + x)`, with what the sum loses added back.
#[inline(always)]
pub fn log1p<F: Float>(x: F) -> F {
    let sum = x + F::splat(1.0);
    let parts = Logarithm::of(sum, Some(x - (sum - F::splat(1.0))));
    parts.or_special(is_negligible(x).select(x, parts.natural()))
}

/// With `x` as `2^e * m`, and `s = (m - 1) / (m + 1)`, its logarithm is `e * ln 2 + 2s` plus higher odd powers of `s`.
#[derive(Clone, Copy)]
struct Logarithm<F: Float> {
    x: F,
    is_special: F::Mask,
    s: F,
    /// All but the `2s`, to base 2.
    octaves: F,
}

impl<F: Float> Logarithm<F> {
    /// Of `x`, plus any part that is too small for it to hold. With such a part, `x` is not subnormal.
    #[inline(always)]
    fn of(x: F, lost: Option<F>) -> Self {
        let (one, is_special) = (F::splat(1.0), !(x.ge(smallest_normal()) & x.lt(infinity())));
        let bits = if lost.is_some() {
            x.to_bits()
        } else {
            slow_path!(x.to_bits(), is_special, normalised_bits(x))
        };
        let (exponent, m) = split_around_one::<F>(bits);
        let s = match lost {
            None => (m - one).div_in_range(m + one),
            Some(lost) => {
                let above_one = lost.fma(exp2_whole(-exponent.lesser(F::splat(100.0))), m - one);
                above_one.div_in_range(above_one + F::splat(2.0))
            }
        };
        let (square, (_, second, rest)) = (s * s, coefficients::log2::<F>());
        let series = square.fma(polynomial(square, rest), F::splat(second));
        Self { x, is_special, s, octaves: (s * square).fma(series, exponent) }
    }

    #[inline(always)]
    fn natural(self) -> F {
        self.octaves.fma(F::splat(LN_2), self.s + self.s)
    }

    /// `result`, unless `x` is not positive or not finite.
    #[inline(always)]
    fn or_special(self, result: F) -> F {
        let (x, zero) = (self.x, F::splat(0.0));
        slow_path!(result, self.is_special, {
            let positive = x.lt(infinity()).select(result, x);
            x.gt(zero).select(positive, x.eq(zero).select(-infinity::<F>(), nan()))
        })
    }
}

/// `e` and `m` such that the number is `2^e * m`, with `m` between the square roots of 1/2 and 2.
#[inline(always)]
pub(super) fn split_around_one<F: Float>(bits: F::Bits) -> (F, F) {
    let lowest = F::splat(FRAC_1_SQRT_2).to_bits();
    // The bias keeps even a subnormal's exponent positive, as some CPUs lack a signed 64-bit shift.
    let bias = F::MAX_EXPONENT + 64;
    let biased = bits + (F::Bits::splat(i64::from(bias) << F::FRACTION_BITS) - lowest);
    let exponent = F::Bits::from_unsigned(biased.unsigned() >> F::FRACTION_BITS);
    let exponent =
        F::from_bits(exponent | rounder::<F>().to_bits()) - (rounder::<F>() + F::splat(bias.into()));
    (exponent, F::from_bits((biased & fraction_mask::<F>()) + lowest))
}
