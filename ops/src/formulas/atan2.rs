use std::f64::consts::FRAC_PI_2;

use skudo_graph::primitives::{Float, Mask};

use super::{
    coefficients,
    float_parts::{has_sign, is_nan, polynomial, times_sign},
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
    let series = polynomial(square, coefficients::atan::<F>());
    let correction = (slope * square).fma(series, quarter_turns * half_pi_error());
    times_sign(quarter_turns.fma(F::splat(FRAC_PI_2), slope + correction), y)
}

/// What rounding takes from pi/2.
#[inline(always)]
fn half_pi_error<F: Float>() -> F {
    F::splat(if F::DOUBLE { 6.123_233_995_736_766e-17 } else { FRAC_PI_2 - f64::from(FRAC_PI_2 as f32) })
}
