//! erf and erfc.

use skudo_graph::primitives::{Float, Mask};

use super::{
    coefficients,
    exponential::{PowerOfTwo, gaussian},
    float_parts::{long_polynomial, polynomial, times_sign},
};

/// A series up to 1. Past that, one less an exponential whose power is a polynomial.
#[inline(always)]
pub fn erf<F: Float>(x: F) -> F {
    let (size, one) = (x.abs(), F::splat(1.0));
    let near_zero = size.fma(polynomial(size * size, coefficients::erf::<F>()), size);
    let result = branch!(near_zero, size.gt(one), {
        let beyond_one = (size - one).lesser(F::splat(if F::DOUBLE { 5.0 } else { 3.0 }));
        one - PowerOfTwo::of(long_polynomial(beyond_one, coefficients::erf_tail::<F>())).normal_value()
    });
    times_sign(result, x)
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
