//! `x^y` as `2^(y * log2(x))`, with no tables and no wider type.
//!
//! `y` magnifies any error in the logarithm by up to the largest exponent, so the logarithm is carried as
//! the sum of two floats.

use std::f64::consts::LOG2_E;

use skudo_graph::primitives::{Float, Lanes, Mask};

use super::{
    coefficients,
    exponential::PowerOfTwo,
    float_parts::{has_sign, infinity, is_whole, nan, normalised_bits, polynomial, smallest_normal},
    logarithm::split_around_one,
    scaled::Scaled,
};

/// Squares and roots are cases of the formula, so a scalar exponent is fast and gives a tensor's bits.
#[inline(always)]
pub fn pow<F: Float>(x: F, y: F) -> F {
    let (square, root) = (y.eq(F::splat(2.0)), y.eq(F::splat(0.5)));
    let simple = branch!(x * x, root, x.eq(-infinity::<F>()).select(x, x.sqrt()).abs());
    branch!(simple, !(square | root), {
        let size = unsigned_pow(x, y);
        branch!(size, has_sign(x), with_negative_base(size, x, y))
    })
}

/// `x^y`, for as far as three more factors could bring it back into range. Past that it stops growing or shrinking.
#[inline(always)]
pub(super) fn scaled_pow<F: Float>(x: F, y: F) -> Scaled<F> {
    let (parts, power, normal) = power_of_two(x.abs(), y);
    let (size, limit) = (parts.scaled(), F::splat((8 * F::MAX_EXPONENT).into()));
    let (zero, one, reachable) = (F::splat(0.0), F::splat(1.0), power.abs().lt(limit));
    let significand = slow_path!(size.significand, !(normal & reachable), {
        let (power, always_one) = special_cases(x, y, power);
        let is_finite = x.ne(zero) & x.abs().lt(infinity()) & y.abs().lt(infinity());
        let beyond = is_finite.select(one, PowerOfTwo::saturated(power));
        always_one.select(one, power.abs().lt(limit).select(size.significand, beyond))
    });
    let exponent =
        reachable.select(size.exponent, power.gt(zero).select(limit, power.lt(zero).select(-limit, zero)));
    Scaled { significand: branch!(significand, has_sign(x), with_negative_base(significand, x, y)), exponent }
}

/// `|x|^y`.
#[inline(always)]
fn unsigned_pow<F: Float>(x: F, y: F) -> F {
    let (parts, power, normal) = power_of_two(x.abs(), y);
    slow_path!(parts.normal_value(), !(normal & PowerOfTwo::is_normal(power)), {
        let (power, always_one) = special_cases(x, y, power);
        always_one.select(F::splat(1.0), parts.any_value(power))
    })
}

/// `base^y` as a power of two, that power rounded, and whether `base` is a normal number.
#[inline(always)]
fn power_of_two<F: Float>(base: F, y: F) -> (PowerOfTwo<F>, F, F::Mask) {
    let normal = base.ge(smallest_normal()) & base.lt(infinity());
    let log = twofold_log2::<F>(slow_path!(base.to_bits(), !normal, normalised_bits(base)));
    let power = y * log.high;
    let power_error = y.fma(log.low, y.fma(log.high, -power));
    (PowerOfTwo::of_sum(power, power_error), power, normal)
}

/// The power of two even for a base that is zero or not finite, and whether the result is 1 regardless.
#[inline(always)]
fn special_cases<F: Float>(x: F, y: F, power: F) -> (F, F::Mask) {
    let (base, zero, one) = (x.abs(), F::splat(0.0), F::splat(1.0));
    let power = base.eq(zero).select(y * -infinity::<F>(), base.lt(infinity()).select(power, y * base));
    (power, y.eq(zero) | x.eq(one) | (base.eq(one) & y.abs().eq(infinity())))
}

#[inline(always)]
fn with_negative_base<F: Float>(size: F, x: F, y: F) -> F {
    let odd = is_whole(y) & !is_whole(y * F::splat(0.5));
    let real = is_whole(y) | x.eq(F::splat(0.0)) | x.eq(-infinity::<F>());
    real.select(odd.select(-size, size), nan())
}

/// The logarithm of the positive number with these bits.
///
/// With the number as `2^e * m`, and `s = (m - 1) / (m + 1)`, it is `e` plus an odd series in `s`.
#[inline(always)]
fn twofold_log2<F: Float>(bits: F::Bits) -> Twofold<F> {
    let one = F::splat(1.0);
    let (exponent, m) = split_around_one::<F>(bits);
    let above_one = m - one;
    let s = above_one.div_in_range(m + one);
    let square = Twofold::square(s);

    let (first, second, rest) = coefficients::log2::<F>();
    let series = Twofold::exact_fma(square.high, polynomial(square.high, rest), F::splat(second));
    let series = square.times_plus(series, Twofold { high: F::splat(first[0]), low: F::splat(first[1]) });

    // Rounding `s` left `residual / (1 + s)` out of the natural logarithm.
    let residual = (-s).fma(above_one, F::splat(-2.0).fma(s, above_one));
    let growth = if F::DOUBLE { square.high.fma(square.high, square.high) } else { square.high };
    let left_out = (-residual).fma(s, residual);
    let left_out = left_out.fma(growth, left_out);

    let Twofold { high, low } = Twofold::exact_fma(s, series.high, exponent);
    Twofold { high, low: left_out.fma(F::splat(LOG2_E), s.fma(series.low, low)) }
}

/// A number as the sum of two floats, of which `low` corrects the last bits of `high`.
#[derive(Clone, Copy)]
struct Twofold<F> {
    high: F,
    low: F,
}

impl<F: Float> Twofold<F> {
    #[inline(always)]
    fn square(x: F) -> Self {
        let high = x * x;
        Self { high, low: x.fma(x, -high) }
    }

    /// `a*b + c`, where `c` is zero or at least twice the product.
    #[inline(always)]
    fn exact_fma(a: F, b: F, c: F) -> Self {
        let high = a.fma(b, c);
        Self { high, low: a.fma(b, c - high) }
    }

    /// `self * factor + addend`, with the same condition.
    #[inline(always)]
    fn times_plus(self, factor: Self, addend: Self) -> Self {
        let Self { high, low } = Self::exact_fma(self.high, factor.high, addend.high);
        Self { high, low: low + self.high.fma(factor.low, self.low.fma(factor.high, addend.low)) }
    }
}
