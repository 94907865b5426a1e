//! The hyperbolic functions and their inverses.

use std::f64::consts::{LN_2, LOG2_E};

use skudo_graph::primitives::{Float, Mask};

use super::{
    coefficients,
    exponential::{less_octaves, octaves},
    float_parts::{exp2_whole, has_no_square, nan, odd_series, polynomial, times_sign, two_to},
    logarithm::log1p,
};

/// The hyperbolic sine.
#[inline(always)]
pub fn sinh<F: Float>(x: F) -> F {
    has_no_square(x).select(x, times_sign(hyperbolic::<F, true>(x), x))
}

/// The hyperbolic cosine.
#[inline(always)]
pub fn cosh<F: Float>(x: F) -> F {
    hyperbolic::<F, false>(x)
}

/// The addition formulas on `|x| = n * ln 2 + r`, which need no division. It works out half, which cannot overflow early.
#[inline(always)]
fn hyperbolic<F: Float, const IS_SINE: bool>(x: F) -> F {
    let size = F::lesser(F::splat((f64::from(F::MAX_EXPONENT) + 2.25) * LN_2), x.abs());
    let (whole, up) = octaves(size, LOG2_E, -2);
    let rest = less_octaves(size, whole);
    let down = exp2_whole(F::splat(-2.0) - whole.lesser(F::splat(60.0)));
    let (own, other) = if IS_SINE { (up - down, up + down) } else { (up + down, up - down) };
    let square = rest * rest;
    let (odd, even) =
        (polynomial(square, coefficients::sinh::<F>()), polynomial(square, coefficients::cosh::<F>()));
    let half = square.fma((other * rest).fma(odd, own * even), other.fma(rest, own));
    half + half
}

/// The addition formula on `|x| = n * ln(2) / 2 + r`. The first part's tanh is `(2^n - 1) / (2^n + 1)`.
#[inline(always)]
pub fn tanh<F: Float>(x: F) -> F {
    let size = F::lesser(F::splat(20.0), x.abs());
    let (whole, scale) = octaves(size, 2.0 * LOG2_E, -1);
    // The curve flattens faster than the error of one rounded logarithm grows.
    let rest = whole.fma(F::splat(-0.5 * LN_2), size);
    let small = odd_series(rest, rest * rest, coefficients::tanh::<F>());
    let (below, above) = (scale - F::splat(0.5), scale + F::splat(0.5));
    times_sign(above.fma(small, below).div_in_range(below.fma(small, above)), x)
}

/// `log(x + sqrt(x^2 + 1))`, with the 1 taken out so that nothing cancels.
#[inline(always)]
pub fn asinh<F: Float>(x: F) -> F {
    let (size, one) = (x.abs(), F::splat(1.0));
    let square = size * size;
    times_sign(log_of_sum(size, square / (one + (square + one).sqrt())), x)
}

/// `log(x + sqrt(x^2 - 1))`, likewise.
#[inline(always)]
pub fn acosh<F: Float>(x: F) -> F {
    let above_one = x - F::splat(1.0);
    let root = above_one.fma(above_one, above_one + above_one).sqrt();
    x.lt(F::splat(1.0)).select(nan(), log_of_sum(above_one, root))
}

/// `log(1 + first + second)`, where a huge `first` has a `second` that equals it, or has overflowed.
#[inline(always)]
fn log_of_sum<F: Float>(first: F, second: F) -> F {
    let is_huge = first.gt(two_to(F::FRACTION_BITS as i32 + 2));
    log1p(is_huge.select(first, first + second)) + is_huge.select(F::splat(LN_2), F::splat(0.0))
}

/// `log((1 + x) / (1 - x)) / 2`, likewise.
#[inline(always)]
pub fn atanh<F: Float>(x: F) -> F {
    let (size, one) = (x.abs(), F::splat(1.0));
    let twice = size + size;
    let growth = size.gt(one).select(nan(), size.fma(twice / (one - size), twice));
    has_no_square(x).select(x, times_sign(F::splat(0.5) * log1p(growth), x))
}
