//! The inverse trigonometric functions.

use skudo_graph::primitives::{Float, Mask};

use super::{
    coefficients,
    float_parts::{HALF_PI, has_sign, is_nan, odd_series, polynomial, split, times_sign},
};

/// Measures the angle from the nearest axis, which keeps the slope within [0, 1].
#[inline(always)]
pub fn atan2<F: Float>(y: F, x: F) -> F {
    let (zero, one) = (F::splat(0.0), F::splat(1.0));
    let (rise, run) = (y.abs(), x.abs());
    let steep = rise.gt(run);
    let slope = steep.select(run, rise) / steep.select(rise, run);
    // Two zeros lie on the axis, and two infinities on the diagonal.
    let slope = slow_path!(slope, is_nan(slope), rise.eq(run).select(run.eq(zero).select(zero, one), slope));

    let quarter_turns = steep.select(one, has_sign(x).select(F::splat(2.0), zero));
    let slope = times_sign(slope, steep.select(-x, x));
    let square = slope * slope;
    let [high, low] = split(HALF_PI);
    let series = polynomial(square, coefficients::atan::<F>());
    let correction = (slope * square).fma(series, quarter_turns * low);
    times_sign(quarter_turns.fma(high, slope + correction), y)
}

/// The arctangent.
#[inline(always)]
pub fn atan<F: Float>(x: F) -> F {
    atan2(x, F::splat(1.0))
}

/// The arcsine.
#[inline(always)]
pub fn asin<F: Float>(x: F) -> F {
    let ((is_steep, angle), [high, low]) = (small_arcsine(x), split(HALF_PI));
    times_sign(is_steep.select(angle.fma(F::splat(-2.0), low) + high, angle), x)
}

/// The arccosine.
#[inline(always)]
pub fn acos<F: Float>(x: F) -> F {
    let ((is_steep, angle), [high, low]) = (small_arcsine(x), split(HALF_PI));
    let quarter_turns = is_steep.select(has_sign(x).select(F::splat(2.0), F::splat(0.0)), F::splat(1.0));
    let offset = times_sign(is_steep.select(angle + angle, -angle), x);
    quarter_turns.fma(high, quarter_turns.fma(low, offset))
}

/// Whether `|x|` is over 1/2. If not, its arcsine, and if so, half of its arccosine, by the half-angle identity.
#[inline(always)]
fn small_arcsine<F: Float>(x: F) -> (F::Mask, F) {
    let (size, half) = (x.abs(), F::splat(0.5));
    let (is_steep, haversine) = (size.gt(half), size.fma(-half, half));
    let (sine, square) = (branch!(size, is_steep, haversine.sqrt()), is_steep.select(haversine, size * size));
    (is_steep, odd_series(sine, square, coefficients::asin::<F>()))
}
