//! `e^x`, and the functions that rest on it.

use std::f64::consts::{LN_2, LOG2_E};

use skudo_graph::primitives::{Float, Mask};

use super::{
    coefficients,
    float_parts::{exp2_whole, infinity, is_nan, polynomial, rounder, times_sign, two_to},
    representation::scale_in_steps,
    scaled::Scaled,
};

/// `e^x`.
#[inline(always)]
pub fn exp<F: Float>(x: F) -> F {
    let (parts, power) = natural(x);
    slow_path!(parts.normal_value(), !PowerOfTwo::is_normal(power), parts.any_value(power))
}

/// `e^x` for an `x` that is not positive, with 0 in the place of the least results. Unlike [`exp`] it has no slow path, so
/// masked scores cost no more than others. Its error grows with `x`, though less than rounding `x` would make it.
#[inline(always)]
pub fn exp_below_one<F: Float>(x: F) -> F {
    let (log2_e, biased) = (F::splat(LOG2_E), rounder::<F>() + F::splat(F::MAX_EXPONENT.into()));
    let rounded = x.fma(log2_e, biased);
    let rest = x.fma(log2_e, biased - rounded);
    // The second-order Horner scheme, whose chain of dependent steps is half as long.
    let (coefficients, square) = (coefficients::exp2::<F>(), rest * rest);
    let mut index = (coefficients.len() - 1) | 1;
    let mut sum = F::splat(*coefficients.get(index).unwrap_or(&0.0));
    while index > 1 {
        index -= 2;
        sum = sum.fma(square, rest.fma(F::splat(coefficients[index + 1]), F::splat(coefficients[index])));
    }
    let significand = sum.fma(square, rest.fma(F::splat(coefficients[0]), F::splat(1.0)));
    let is_tiny = x.lt(F::splat(f64::from(2 - F::MAX_EXPONENT) * LN_2));
    is_tiny.select(F::splat(0.0), significand * F::from_bits(rounded.to_bits() << F::FRACTION_BITS))
}

/// `e^x`, for as far as some float could bring it back into range. Past that it stops growing or shrinking.
#[inline(always)]
pub(super) fn scaled_exp<F: Float>(x: F) -> Scaled<F> {
    let limit = F::splat((3 * F::MAX_EXPONENT).into());
    natural(F::greater(-limit, F::lesser(limit, x))).0.scaled()
}

/// The exponent is never positive, so nothing overflows and tiny results keep their precision.
#[inline(always)]
pub fn sigmoid<F: Float>(x: F) -> F {
    let (small, one) = (exp(-x.abs()), F::splat(1.0));
    x.lt(F::splat(0.0)).select(small, one).div_in_range(one + small)
}

/// From `e^2x - 1`, worked out without the 1 that would swamp a small `x`.
#[inline(always)]
pub fn tanh<F: Float>(x: F) -> F {
    let size = F::lesser(F::splat(20.0), x.abs());
    let (twice, (parts, _)) = (size + size, natural(size + size));
    let (whole, lost) =
        (-parts.whole(), if F::DOUBLE { 2.319_046_813_846_299_6e-17 } else { LN_2 - f64::from(LN_2 as f32) });
    let linear = whole.fma(F::splat(lost), whole.fma(F::splat(LN_2), twice));
    let growth =
        (parts.rest * parts.rest).fma(polynomial(parts.rest, &coefficients::exp2::<F>()[1..]), linear);
    let scale = exp2_whole(parts.whole());
    let growth = scale.fma(growth, scale - F::splat(1.0));
    let is_own_tanh = size.lt(two_to(-(F::FRACTION_BITS as i32) / 2 - 1));
    times_sign(is_own_tanh.select(size, growth.div_in_range(growth + F::splat(2.0))), x)
}

/// `e^x` as a power of two, and that power rounded.
#[inline(always)]
fn natural<F: Float>(x: F) -> (PowerOfTwo<F>, F) {
    let lost = if F::DOUBLE { 2.035_527_374_093_103_3e-17 } else { LOG2_E - f64::from(LOG2_E as f32) };
    let power = x * F::splat(LOG2_E);
    let parts = PowerOfTwo::near(power);
    (parts.with_rest(x.fma(F::splat(lost), x.fma(F::splat(LOG2_E), -parts.whole()))), power)
}

/// `2^(whole + rest)`, with `rest` within about 1/2 of zero.
#[derive(Clone, Copy)]
pub(super) struct PowerOfTwo<F> {
    /// The whole number, in the low bits.
    rounded: F,
    rest: F,
}

impl<F: Float> PowerOfTwo<F> {
    #[inline(always)]
    pub fn near(power: F) -> Self {
        Self { rounded: power + rounder(), rest: F::splat(0.0) }
    }

    #[inline(always)]
    pub fn with_rest(self, rest: F) -> Self {
        Self { rest, ..self }
    }

    #[inline(always)]
    pub fn whole(self) -> F {
        self.rounded - rounder()
    }

    /// Whether [`normal_value`](Self::normal_value) serves this power.
    #[inline(always)]
    pub fn is_normal(power: F) -> F::Mask {
        power.abs().lt(F::splat((F::MAX_EXPONENT - 2).into()))
    }

    #[inline(always)]
    pub fn normal_value(self) -> F {
        F::from_bits(self.significand().to_bits() + (self.rounded.to_bits() << F::FRACTION_BITS))
    }

    /// Serves subnormal and infinite results too, and a NaN.
    #[inline(always)]
    pub fn any_value(self, power: F) -> F {
        let reachable = power.abs().lt(F::splat((2 * F::MAX_EXPONENT).into()));
        reachable.select(scale_in_steps(self.significand(), self.whole()), Self::saturated(power))
    }

    /// The value where `power` is infinite or a NaN.
    #[inline(always)]
    pub fn saturated(power: F) -> F {
        let zero = F::splat(0.0);
        is_nan(power).select(power, power.gt(zero).select(infinity(), zero))
    }

    #[inline(always)]
    pub fn scaled(self) -> Scaled<F> {
        Scaled { significand: self.significand(), exponent: self.whole() }
    }

    #[inline(always)]
    fn significand(self) -> F {
        self.rest.fma(polynomial(self.rest, coefficients::exp2::<F>()), F::splat(1.0))
    }
}
