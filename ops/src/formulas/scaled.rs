//! Floats with an unbounded exponent, for products whose factors may overflow or underflow where the whole does not.

use std::ops::{Div, Mul};

use skudo_graph::primitives::{Float, Mask};

use super::{
    float_parts::{exp2_whole, infinity, normalised_bits, smallest_normal, times_sign},
    logarithm::split_around_one,
    representation::scale_in_steps,
};

/// `significand * 2^exponent`. The exponent is whole. The significand is within a factor of 256 of 1, unless it is a
/// zero, an infinity or a NaN.
#[derive(Clone, Copy)]
pub(super) struct Scaled<F> {
    pub significand: F,
    pub exponent: F,
}

impl<F: Float> Scaled<F> {
    /// C's frexp.
    #[inline(always)]
    pub fn of(x: F) -> Self {
        let (size, zero) = (x.abs(), F::splat(0.0));
        let (exponent, m) =
            split_around_one::<F>(size.lt(smallest_normal()).select(normalised_bits(size), size.to_bits()));
        let has_exponent = size.gt(zero) & size.lt(infinity());
        Self {
            significand: has_exponent.select(times_sign(m, x), x),
            exponent: has_exponent.select(exponent, zero),
        }
    }

    /// The product with a factor near 1.
    #[inline(always)]
    pub fn by(self, factor: F) -> Self {
        Self { significand: self.significand * factor, ..self }
    }

    /// The product with any float, as a float.
    #[inline(always)]
    pub fn times(self, factor: F) -> F {
        let is_normal = self.exponent.abs().lt(F::splat((F::MAX_EXPONENT - 10).into()));
        slow_path!(
            factor * (self.significand * exp2_whole(self.exponent)),
            !is_normal,
            self.rarely_times(factor)
        )
    }

    /// As [`times`](Self::times), with no short cut for ordinary exponents.
    #[inline(always)]
    pub fn rarely_times(self, factor: F) -> F {
        let product = self * Self::of(factor);
        scale_in_steps(product.significand, product.exponent)
    }

    /// The value over `2^exponent`, for a term of a sum that is about 1. One too small to count may be too large.
    #[inline(always)]
    pub fn as_addend(self, exponent: F) -> F {
        let shift = F::lesser(F::greater(self.exponent - exponent, F::splat(-60.0)), F::splat(0.0));
        self.significand * exp2_whole(shift)
    }
}

impl<F: Float> Mul for Scaled<F> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, other: Self) -> Self {
        Self { significand: self.significand * other.significand, exponent: self.exponent + other.exponent }
    }
}

impl<F: Float> Div for Scaled<F> {
    type Output = Self;

    #[inline(always)]
    fn div(self, other: Self) -> Self {
        Self { significand: self.significand / other.significand, exponent: self.exponent - other.exponent }
    }
}
