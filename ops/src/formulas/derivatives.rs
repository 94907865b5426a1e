//! Derivatives times `dy`. `docs/numerics.md` says what they give at ties and poles.
//!
//! A derivative alone may overflow or underflow though the product does not, so such a one carries its exponent apart.

use std::f64::consts::{FRAC_2_SQRT_PI, LN_2, LOG2_E, LOG10_E};

use skudo_graph::primitives::{Float, Mask};

use super::{
    exponential::{PowerOfTwo, gaussian, scaled_exp},
    extremes::{fmax, fmin},
    float_division::floor_divide,
    float_parts::{infinity, is_whole, nan, two_to},
    hyperbolic::{cosh, sinh},
    hypot::hypot,
    logarithm::log,
    pow::scaled_pow,
    representation::copysign,
    scaled::Scaled,
    trigonometry::{cos, sin, tan},
};

#[inline(always)]
pub fn modulo_by_divisor<F: Float>(a: F, b: F, dy: F) -> F {
    -times_whole_quotient(floor_divide(a, b), a, b, dy)
}

#[inline(always)]
pub fn remainder_by_divisor<F: Float>(a: F, b: F, dy: F) -> F {
    -times_whole_quotient(copysign(floor_divide(a.abs(), b.abs()), a / b), a, b, dy)
}

/// A quotient that overflows needed no rounding to be whole.
#[inline(always)]
fn times_whole_quotient<F: Float>(quotient: F, a: F, b: F, dy: F) -> F {
    slow_path!(dy * quotient, quotient.abs().eq(infinity()), (Scaled::of(a) / Scaled::of(b)).rarely_times(dy))
}

#[inline(always)]
pub fn atan2_by_x<F: Float>(y: F, x: F, dy: F) -> F {
    times_ratio_to_squares(-y, x, dy)
}

#[inline(always)]
pub fn copysign_by_magnitude<F: Float>(a: F, b: F, dy: F) -> F {
    a.eq(F::splat(0.0)).select(F::splat(0.0), copysign(a, b).eq(a).select(dy, -dy))
}

#[inline(always)]
pub fn share_if_least<F: Float>(own: F, other: F, dy: F) -> F {
    share(other.lt(own), own, other, dy)
}

#[inline(always)]
pub fn fmin_by_first<F: Float>(own: F, other: F, dy: F) -> F {
    share(own.ne(fmin(own, other)), own, other, dy)
}

#[inline(always)]
pub fn fmax_by_first<F: Float>(own: F, other: F, dy: F) -> F {
    share(own.ne(fmax(own, other)), own, other, dy)
}

/// A tie gives each side half. Otherwise a side gets all of `dy`, unless it has lost.
#[inline(always)]
fn share<F: Float>(lost: F::Mask, a: F, b: F, dy: F) -> F {
    lost.select(F::splat(0.0), a.eq(b).select(dy * F::splat(0.5), dy))
}

#[inline(always)]
pub fn lerp_by_start<F: Float>(weight: F, dy: F) -> F {
    dy * (F::splat(1.0) - weight)
}

#[inline(always)]
pub fn abs_derivative<F: Float>(a: F, dy: F) -> F {
    let zero = F::splat(0.0);
    a.gt(zero).select(dy, a.lt(zero).select(-dy, zero))
}

#[inline(always)]
pub fn sqrt_derivative<F: Float>(a: F, dy: F) -> F {
    dy / (a.sqrt() * F::splat(2.0))
}

/// `-dy * a / b^2`.
#[inline(always)]
pub fn div_by_divisor<F: Float>(a: F, b: F, dy: F) -> F {
    -slow_path!(dy * (a / (b * b)), !are_moderate(a, b), {
        let b = Scaled::of(b);
        (Scaled::of(a) / (b * b)).rarely_times(dy)
    })
}

/// `dy * a / hypot(a, b)`.
#[inline(always)]
pub fn times_cosine<F: Float>(a: F, b: F, dy: F) -> F {
    let term = slow_path!(dy * (a / (a * a + b * b).sqrt()), !are_moderate(a, b), {
        let (sum, exponent) = sum_of_squares(a, b);
        (Scaled::of(a) / Scaled { significand: sum.sqrt(), exponent }).rarely_times(dy)
    });
    zero_at_the_origin(term, a, b)
}

/// `dy * a / (a^2 + b^2)`.
#[inline(always)]
pub fn times_ratio_to_squares<F: Float>(a: F, b: F, dy: F) -> F {
    let term = slow_path!(dy * (a / (a * a + b * b)), !are_moderate(a, b), {
        let (significand, exponent) = sum_of_squares(a, b);
        (Scaled::of(a) / Scaled { significand, exponent: exponent + exponent }).rarely_times(dy)
    });
    zero_at_the_origin(term, a, b)
}

/// `dy * b * a^(b-1)`. Under 1/2 and past 2^24, `b - 1` may round, and the power would magnify that. So those
/// divide by `a` instead.
#[inline(always)]
pub fn pow_by_base<F: Float>(a: F, b: F, dy: F) -> F {
    let (zero, one) = (F::splat(0.0), F::splat(1.0));
    let divides = (b.lt(F::splat(0.5)) | b.gt(two_to(24))) & a.ne(zero) & a.abs().lt(infinity());
    let lowered = scaled_pow(a, divides.select(b, b - one)) / Scaled::of(divides.select(a, one));
    b.eq(zero).select(zero, (Scaled::of(b) * lowered).times(dy))
}

/// `dy * a^b * ln a`.
#[inline(always)]
pub fn pow_by_exponent<F: Float>(a: F, b: F, dy: F) -> F {
    let zero = F::splat(0.0);
    (a.eq(zero) & b.ge(zero)).select(zero, (scaled_pow(a, b) * Scaled::of(log(a))).times(dy))
}

/// `dy * a * 2^b * ln 2`.
#[inline(always)]
pub fn ldexp_by_exponent<F: Float>(a: F, b: F, dy: F) -> F {
    let slope = Scaled::of(a) * Scaled { significand: F::splat(LN_2), exponent: b };
    is_whole(b).select(slope.times(dy), nan())
}

#[inline(always)]
pub fn exp_derivative<F: Float>(a: F, dy: F) -> F {
    scaled_exp(a).times(dy)
}

#[inline(always)]
pub fn sigmoid_derivative<F: Float>(a: F, dy: F) -> F {
    bell(-a.abs(), 0.0).times(dy)
}

#[inline(always)]
pub fn tanh_derivative<F: Float>(a: F, dy: F) -> F {
    bell(a.abs() * F::splat(-2.0), 2.0).times(dy)
}

/// The sigmoid's slope at an `x` that is not positive, times `2^exponent`. `s * (1 - s)` would lose the tails.
#[inline(always)]
fn bell<F: Float>(x: F, exponent: f64) -> Scaled<F> {
    let small = scaled_exp(x);
    let sum = small.as_addend(F::splat(0.0)) + F::splat(1.0);
    Scaled {
        significand: small.significand.div_in_range(sum * sum),
        exponent: small.exponent + F::splat(exponent),
    }
}

#[inline(always)]
pub fn rsqrt_derivative<F: Float>(a: F, dy: F) -> F {
    let (root, factor) = (a.sqrt(), F::splat(-0.5));
    slow_path!(dy * (factor / (a * root)), !is_moderate(a), {
        (Scaled::of(factor) / (Scaled::of(a) * Scaled::of(root))).rarely_times(dy)
    })
}

#[inline(always)]
pub fn exp2_derivative<F: Float>(a: F, dy: F) -> F {
    let limit = F::splat((3 * F::MAX_EXPONENT).into());
    PowerOfTwo::of(F::greater(-limit, F::lesser(limit, a))).scaled().by(F::splat(LN_2)).times(dy)
}

#[inline(always)]
pub fn log2_derivative<F: Float>(a: F, dy: F) -> F {
    times_quotient(F::splat(LOG2_E), a, dy)
}

#[inline(always)]
pub fn log10_derivative<F: Float>(a: F, dy: F) -> F {
    times_quotient(F::splat(LOG10_E), a, dy)
}

#[inline(always)]
fn times_quotient<F: Float>(constant: F, a: F, dy: F) -> F {
    slow_path!(dy * (constant / a), !is_moderate(a), (Scaled::of(constant) / Scaled::of(a)).rarely_times(dy))
}

#[inline(always)]
pub fn log1p_derivative<F: Float>(a: F, dy: F) -> F {
    dy / (F::splat(1.0) + a)
}

#[inline(always)]
pub fn sin_derivative<F: Float>(a: F, dy: F) -> F {
    dy * cos(a)
}

#[inline(always)]
pub fn cos_derivative<F: Float>(a: F, dy: F) -> F {
    -dy * sin(a)
}

#[inline(always)]
pub fn tan_derivative<F: Float>(a: F, dy: F) -> F {
    let tangent = tan(a);
    dy * tangent.fma(tangent, F::splat(1.0))
}

#[inline(always)]
pub fn asin_derivative<F: Float>(a: F, dy: F) -> F {
    dy / a.fma(-a, F::splat(1.0)).sqrt()
}

#[inline(always)]
pub fn acos_derivative<F: Float>(a: F, dy: F) -> F {
    asin_derivative(a, -dy)
}

#[inline(always)]
pub fn atan_derivative<F: Float>(a: F, dy: F) -> F {
    over_quadratic(a.fma(a, F::splat(1.0)), a, dy)
}

#[inline(always)]
pub fn atanh_derivative<F: Float>(a: F, dy: F) -> F {
    over_quadratic(a.fma(-a, F::splat(1.0)), a, dy)
}

/// `dy / quadratic`, where that is `1 + a^2` or `1 - a^2`, and may have overflowed.
#[inline(always)]
fn over_quadratic<F: Float>(quadratic: F, a: F, dy: F) -> F {
    slow_path!(dy / quadratic, quadratic.abs().eq(infinity()), dy / a.abs() / copysign(a, quadratic))
}

#[inline(always)]
pub fn sinh_derivative<F: Float>(a: F, dy: F) -> F {
    times_hyperbolic(cosh(a), a, dy)
}

#[inline(always)]
pub fn cosh_derivative<F: Float>(a: F, dy: F) -> F {
    times_hyperbolic(sinh(a), a, dy)
}

/// `dy * slope`, where that is the sinh or the cosh of `a`, and may have overflowed.
#[inline(always)]
fn times_hyperbolic<F: Float>(slope: F, a: F, dy: F) -> F {
    slow_path!(dy * slope, slope.abs().eq(infinity()), {
        scaled_exp(a.abs()).by(copysign(F::splat(0.5), slope)).rarely_times(dy)
    })
}

#[inline(always)]
pub fn asinh_derivative<F: Float>(a: F, dy: F) -> F {
    dy / hypot(a, F::splat(1.0))
}

#[inline(always)]
pub fn acosh_derivative<F: Float>(a: F, dy: F) -> F {
    dy / a.gt(two_to(30)).select(a, (a - F::splat(1.0)).sqrt() * (a + F::splat(1.0)).sqrt())
}

#[inline(always)]
pub fn erf_derivative<F: Float>(a: F, dy: F) -> F {
    gaussian(F::lesser(F::splat(64.0), a.abs()), -1.0).0.scaled().by(F::splat(FRAC_2_SQRT_PI)).times(dy)
}

#[inline(always)]
pub fn erfc_derivative<F: Float>(a: F, dy: F) -> F {
    erf_derivative(a, -dy)
}

/// Whether no product or quotient of three such factors can overflow or underflow.
#[inline(always)]
fn are_moderate<F: Float>(a: F, b: F) -> F::Mask {
    is_moderate(a) & is_moderate(b)
}

#[inline(always)]
fn is_moderate<F: Float>(x: F) -> F::Mask {
    let limit = F::MAX_EXPONENT / 4;
    x.abs().lt(two_to(limit)) & (x.abs().gt(two_to(-limit)) | x.eq(F::splat(0.0)))
}

/// `(a^2 + b^2) / 4^e`, and `e`, which is the longer side's exponent.
#[inline(always)]
fn sum_of_squares<F: Float>(a: F, b: F) -> (F, F) {
    let exponent = Scaled::of(F::greater(a.abs(), b.abs())).exponent;
    let (a, b) = (Scaled::of(a).as_addend(exponent), Scaled::of(b).as_addend(exponent));
    (a * a + b * b, exponent)
}

#[inline(always)]
fn zero_at_the_origin<F: Float>(term: F, a: F, b: F) -> F {
    let zero = F::splat(0.0);
    (a.eq(zero) & b.eq(zero)).select(zero, term)
}
