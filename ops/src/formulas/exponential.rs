//! `e^x`, and the functions that rest on it.

use std::f64::consts::{LN_2, LOG2_E};

use skudo_graph::primitives::{Float, Mask};

use super::{
    coefficients,
    float_parts::{infinity, is_nan, is_negligible, long_polynomial, polynomial, rounder, split},
    representation::scale_in_steps,
    scaled::Scaled,
};

/// `e^x`.
#[inline(always)]
pub fn exp<F: Float>(x: F) -> F {
    let (parts, power) = natural(x);
    parts.value(power)
}

/// `2^x`.
#[inline(always)]
pub fn exp2<F: Float>(x: F) -> F {
    PowerOfTwo::of(x).value(x)
}

/// `e^x - 1`. It works out half of that, whose scale cannot overflow.
#[inline(always)]
pub fn expm1<F: Float>(x: F) -> F {
    let bounded =
        F::greater(F::splat(-40.0), F::lesser(F::splat(f64::from(F::MAX_EXPONENT + 1) * LN_2 + 0.25), x));
    let (whole, scale) = octaves(bounded, LOG2_E, -1);
    let half = scale.fma(growth(less_octaves(bounded, whole)), scale - F::splat(0.5));
    is_negligible(x).select(x, half + half)
}

/// `e^x` for an `x` that is not positive, with 0 in the place of the least results. Unlike [`exp`] it has no slow path, so
/// masked scores cost no more than others. Its error grows with `x`, though less than rounding `x` would make it.
#[inline(always)]
pub fn exp_below_one<F: Float>(x: F) -> F {
    let (whole, scale) = octaves(x, LOG2_E, 0);
    let rest = x.fma(F::splat(LOG2_E), -whole);
    // As `long_polynomial`, with a constant term of 1.
    let (coefficients, square) = (coefficients::exp2::<F>(), rest * rest);
    let significand = long_polynomial(rest, &coefficients[1..])
        .fma(square, rest.fma(F::splat(coefficients[0]), F::splat(1.0)));
    let is_tiny = x.lt(F::splat(f64::from(2 - F::MAX_EXPONENT) * LN_2));
    is_tiny.select(F::splat(0.0), significand * scale)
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

/// `e^x - 1`, for an `x` within `ln(2) / 2` of zero.
#[inline(always)]
pub(super) fn growth<F: Float>(x: F) -> F {
    (x * x).fma(long_polynomial(x, coefficients::expm1::<F>()), x)
}

/// The whole number nearest to `x * rate`, and 2 to the power of that plus `lift`, which must be normal.
#[inline(always)]
pub(super) fn octaves<F: Float>(x: F, rate: f64, lift: i32) -> (F, F) {
    let biased = rounder::<F>() + F::splat((F::MAX_EXPONENT + lift).into());
    let rounded = x.fma(F::splat(rate), biased);
    (rounded - biased, F::from_bits(rounded.to_bits() << F::FRACTION_BITS))
}

/// `x - whole * ln 2`, by Cody-Waite reduction.
#[inline(always)]
pub(super) fn less_octaves<F: Float>(x: F, whole: F) -> F {
    let [high, low] = split([-LN_2, -2.319_046_813_846_299_6e-17]);
    whole.fma(low, whole.fma(high, x))
}

/// `e^x` as a power of two, and that power rounded.
#[inline(always)]
pub(super) fn natural<F: Float>(x: F) -> (PowerOfTwo<F>, F) {
    PowerOfTwo::of_product(x, split(TWOFOLD_LOG2_E))
}

/// `e^(factor * x^2)` likewise, for a `factor` that is a power of two. The square is carried exactly, as two floats.
#[inline(always)]
pub(super) fn gaussian<F: Float>(x: F, factor: f64) -> (PowerOfTwo<F>, F) {
    let (square, rate) = (x * x, split([TWOFOLD_LOG2_E[0] * factor, TWOFOLD_LOG2_E[1] * factor]));
    let (parts, power) = PowerOfTwo::of_product(square, rate);
    (parts.with_rest(x.fma(x, -square).fma(rate[0], parts.rest)), power)
}

const TWOFOLD_LOG2_E: [f64; 2] = [LOG2_E, 2.035_527_374_093_103_3e-17];

/// `2^(whole + rest)`, with `rest` within about 1/2 of zero.
#[derive(Clone, Copy)]
pub(super) struct PowerOfTwo<F> {
    /// The whole number, in the low bits.
    rounded: F,
    rest: F,
    /// Whether to use Horner's rule, which is slower and rounds less. pow needs it for whole powers to be exact.
    is_careful: bool,
}

impl<F: Float> PowerOfTwo<F> {
    #[inline(always)]
    pub fn of(power: F) -> Self {
        let rounded = power + rounder();
        Self { rounded, rest: power - (rounded - rounder()), is_careful: false }
    }

    /// For a power that is the sum of two floats.
    #[inline(always)]
    pub fn of_sum(power: F, error: F) -> Self {
        let parts = Self::of(power);
        Self { rest: parts.rest + error, is_careful: true, ..parts }
    }

    /// For a power that is `x` times the sum of two floats. It gives that power rounded too.
    #[inline(always)]
    pub fn of_product(x: F, [high, low]: [F; 2]) -> (Self, F) {
        let (power, parts) = (x * high, Self { rounded: x.fma(high, rounder()), rest: x, is_careful: false });
        (parts.with_rest(x.fma(low, x.fma(high, -parts.whole()))), power)
    }

    #[inline(always)]
    pub fn times_two_to(self, exponent: i32) -> Self {
        Self { rounded: self.rounded + F::splat(exponent.into()), ..self }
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

    /// The value for any power. One that gives 0, as a masked score does, costs little more than a normal one.
    #[inline(always)]
    pub fn value(self, power: F) -> F {
        let is_extreme = !Self::is_normal(power);
        slow_path!(self.normal_value(), is_extreme, {
            let vanishes = power.lt(F::splat(-f64::from(F::MAX_EXPONENT + F::FRACTION_BITS as i32 + 1)));
            branch!(F::splat(0.0), is_extreme & !vanishes, self.any_value(power))
        })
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
        let (rest, terms) = (self.rest, coefficients::exp2::<F>());
        rest.fma(
            if self.is_careful { polynomial(rest, terms) } else { long_polynomial(rest, terms) },
            F::splat(1.0),
        )
    }
}
