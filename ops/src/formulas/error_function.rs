//! erf and erfc.

use std::f64::consts::{LN_2, LOG2_E};

use skudo_graph::primitives::{Float, Mask};

use super::{
    coefficients,
    exponential::{gaussian, growth, octaves},
    float_parts::{long_polynomial, times_sign},
};

/// `-expm1(-x * p(x))`, which needs no branch between a series and a tail.
#[inline(always)]
pub fn erf<F: Float>(x: F) -> F {
    let size = F::lesser(F::splat(if F::DOUBLE { 6.0 } else { 4.0 }), x.abs());
    let power = (-size).fma(long_polynomial(size, coefficients::log_erfc::<F>()), -size);
    let (whole, scale) = octaves(power, LOG2_E, 0);
    times_sign((-scale).fma(growth(whole.fma(F::splat(-LN_2), power)), F::splat(1.0) - scale), x)
}

/// `1 - erf(x)`.
#[inline(always)]
pub fn erfc<F: Float>(x: F) -> F {
    let size = F::lesser(F::splat(64.0), x.abs());
    let (parts, power) = gaussian(size, -1.0);
    let tail = x.eq(F::splat(0.0)).select(F::splat(1.0), parts.value(power) * scaled_erfc(size));
    x.lt(F::splat(0.0)).select(F::splat(2.0) - tail, tail)
}

/// `erfc(x) * e^(x^2)`, for an `x` that is not negative.
#[inline(always)]
pub(super) fn scaled_erfc<F: Float>(x: F) -> F {
    let reciprocal = F::splat(1.0).div_in_range(x + F::splat(3.0));
    reciprocal * erfc_series(x.fma(reciprocal, F::splat(-0.5)))
}

/// That times `x + 3`, given `x / (x + 3) - 1/2`. This is Schonfelder's map of the whole tail onto one short interval.
#[inline(always)]
pub(super) fn erfc_series<F: Float>(mapped: F) -> F {
    long_polynomial(mapped, coefficients::scaled_erfc::<F>())
}
