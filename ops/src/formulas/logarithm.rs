use std::f64::consts::{FRAC_1_SQRT_2, LN_2};

use skudo_graph::primitives::{Float, Int, Lanes, Mask};

use super::{
    coefficients,
    float_parts::{fraction_mask, infinity, nan, normalised_bits, polynomial, rounder, smallest_normal},
};

/// With `x` as `2^e * m`, and `s = (m - 1) / (m + 1)`, it is `e * ln 2 + 2s` plus higher odd powers of `s`.
#[inline(always)]
pub fn log<F: Float>(x: F) -> F {
    let (zero, one) = (F::splat(0.0), F::splat(1.0));
    let normal = x.ge(smallest_normal()) & x.lt(infinity());
    let (exponent, m) = split_around_one::<F>(slow_path!(x.to_bits(), !normal, normalised_bits(x)));
    let s = (m - one).div_in_range(m + one);
    let square = s * s;
    let (_, second, rest) = coefficients::log2::<F>();
    let series = square.fma(polynomial(square, rest), F::splat(second));
    let result = (s * square).fma(series, exponent).fma(F::splat(LN_2), s + s);
    slow_path!(result, !normal, {
        let positive = x.lt(infinity()).select(result, x);
        x.gt(zero).select(positive, x.eq(zero).select(-infinity::<F>(), nan()))
    })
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
