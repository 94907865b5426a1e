//! Activations, and their derivatives times `dy`.
//!
//! A gate `x * share(x)`, whose shares of `x` and `-x` add up to 1, is `relu(x)` less a *loss* of `|x| * share(-|x|)`. That
//! keeps the tail's precision, and needs only one side of the share.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, LN_2, SQRT_2};

use skudo_graph::primitives::{Float, Int, Mask};

use super::{
    coefficients,
    error_function::{erfc_series, scaled_erfc},
    exponential::{PowerOfTwo, exp, gaussian, natural, scaled_exp},
    float_parts::{exp2_whole, odd_series, sign_bit, split, two_to},
    scaled::Scaled,
};

/// In gelu_tanh the share is a sigmoid of `sqrt(8/pi) * (x + 0.044715 x^3)`. These are its terms, to base 2.
const LINEAR: [f64; 2] = [2.3022081981443248, 1.3132826040769712e-16];
const CUBIC: [f64; 2] = [0.1029432395800235, -5.978177400718744e-18];

/// `maximum(x, 0)`.
#[inline(always)]
pub fn relu<F: Float>(x: F) -> F {
    relu_derivative(x, x)
}

#[inline(always)]
pub fn int_relu<I: Int>(x: I) -> I {
    x.max(I::splat(0))
}

#[inline(always)]
pub fn relu_derivative<F: Float>(x: F, dy: F) -> F {
    x.le(F::splat(0.0)).select(F::splat(0.0), dy)
}

/// `x` times the normal distribution's share below `x`.
#[inline(always)]
pub fn gelu<F: Float>(x: F) -> F {
    let size = bounded(x, 64.0);
    let ((parts, power), mapped) = (gaussian(size, -0.5), size / (size + F::splat(3.0 * SQRT_2)));
    let scaled_loss = (mapped * F::splat(FRAC_1_SQRT_2)) * erfc_series(mapped - F::splat(0.5));
    less_loss(x, flushed(parts, power, 0) * scaled_loss)
}

#[inline(always)]
pub fn gelu_derivative<F: Float>(x: F, dy: F) -> F {
    let size = bounded(x, 64.0);
    let density = F::splat(-0.5 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2);
    let factor = size.fma(density, F::splat(0.5) * scaled_erfc(size * F::splat(FRAC_1_SQRT_2)));
    gate_derivative(x, gaussian(size, -0.5).0.scaled(), factor, dy)
}

/// The approximation of [`gelu`] by a tanh.
#[inline(always)]
pub fn gelu_tanh<F: Float>(x: F) -> F {
    let size = bounded(x, 64.0);
    less_loss(x, logistic_loss(size, cubic_odds(size)))
}

#[inline(always)]
pub fn gelu_tanh_derivative<F: Float>(x: F, dy: F) -> F {
    let size = bounded(x, 64.0);
    let rate = (size * size).fma(F::splat(3.0 * CUBIC[0] * LN_2), F::splat(LINEAR[0] * LN_2));
    logistic_derivative(x, cubic_odds(size).0.scaled(), size * rate, dy)
}

/// `x * sigmoid(x)`.
#[inline(always)]
pub fn silu<F: Float>(x: F) -> F {
    let size = bounded(x, 4096.0);
    less_loss(x, logistic_loss(size, natural(-size)))
}

#[inline(always)]
pub fn silu_derivative<F: Float>(x: F, dy: F) -> F {
    logistic_derivative(x, scaled_exp(-x.abs()), bounded(x, 4096.0), dy)
}

/// `log(1 + e^x)`. With `e` as `e^-|x|`, it is `relu(x) + 2 atanh(e / (2 + e))`.
#[inline(always)]
pub fn softplus<F: Float>(x: F) -> F {
    let small = exp(-x.abs());
    let ratio = small / small.fma(F::splat(0.5), F::splat(1.0));
    F::greater(F::splat(0.0), x) + odd_series(ratio, ratio * ratio, coefficients::atanh_of_half::<F>())
}

#[inline(always)]
pub fn softplus_derivative<F: Float>(x: F, dy: F) -> F {
    let odds = scaled_exp(-x.abs());
    gate_derivative(x, odds, F::splat(1.0).div_in_range(odds.as_addend(F::splat(0.0)) + F::splat(1.0)), dy)
}

/// The magnitude, up to a limit past which the loss is 0.
#[inline(always)]
fn bounded<F: Float>(x: F, limit: f64) -> F {
    F::lesser(F::splat(limit), x.abs())
}

#[inline(always)]
fn less_loss<F: Float>(x: F, loss: F) -> F {
    F::from_bits((F::greater(F::splat(0.0), x) - loss).to_bits() | sign_bit(x.to_bits()))
}

/// A power of two times `2^lift`, or 0 where that is about to be subnormal.
#[inline(always)]
fn flushed<F: Float>(parts: PowerOfTwo<F>, power: F, lift: i32) -> F {
    let value = if lift == 0 { parts } else { parts.times_two_to(lift) }.normal_value();
    power.lt(F::splat((2 - F::MAX_EXPONENT - lift).into())).select(F::splat(0.0), value)
}

/// The loss, given the odds `share / (1 - share)`. They are lifted, since they underflow before the loss does.
#[inline(always)]
fn logistic_loss<F: Float>(size: F, (odds, power): (PowerOfTwo<F>, F)) -> F {
    let lifted = flushed(odds, power, 12);
    size * lifted / (lifted + two_to(12))
}

/// The odds in gelu_tanh. The power may be over 1,000 and must be right to a few ulps of 1, so it is carried as two floats.
#[inline(always)]
fn cubic_odds<F: Float>(size: F) -> (PowerOfTwo<F>, F) {
    // With this few bits, its difference from the whole factor is exact.
    let grid = (1u64 << (F::FRACTION_BITS - 7)) as f64;
    let coarse = (LINEAR[0] * grid).round() / grid;
    let ([high, low], linear) = (split([-CUBIC[0], -CUBIC[1]]), F::splat(-coarse));
    let square = size * size;
    let factor = square.fma(high, linear);
    let small = size.fma(size, -square).fma(high, square.fma(low, F::splat(coarse - LINEAR[0] - LINEAR[1])));
    PowerOfTwo::of_product(size, [factor, square.fma(high, linear - factor) + small])
}

/// `steepness` is `|x|` times the rate at which the logarithm of the odds falls.
#[inline(always)]
fn logistic_derivative<F: Float>(x: F, odds: Scaled<F>, steepness: F, dy: F) -> F {
    let sum = odds.as_addend(F::splat(0.0)) + F::splat(1.0);
    gate_derivative(x, odds, (sum - steepness) / (sum * sum), dy)
}

/// The slope at `-|x|` is `tail * factor`, and those at `x` and `-x` add up to 1.
#[inline(always)]
fn gate_derivative<F: Float>(x: F, tail: Scaled<F>, factor: F, dy: F) -> F {
    let (below, is_negative) = (tail.significand * factor, x.lt(F::splat(0.0)));
    let above = F::splat(1.0) - below * exp2_whole(tail.exponent.greater(F::splat(-100.0)));
    let exponent = is_negative.select(tail.exponent, F::splat(0.0));
    Scaled { significand: is_negative.select(below, above), exponent }.times(dy)
}
