//! Sine, cosine and tangent, from an angle's count of quarter turns and the small angle that is left.

use std::f64::consts::FRAC_2_PI;

use skudo_graph::primitives::{Float, Int, Lanes, Mask};

use super::{
    coefficients::{self, TWO_OVER_PI},
    float_parts::{
        HALF_PI, fraction_mask, infinity, nan, odd_series, polynomial, rounder, split, times_sign, two_to,
    },
};

/// A method of [`Angle`] on the magnitude of `x`.
macro_rules! periodic {
    ($x:ident.$function:ident()) => {{
        let size = $x.abs();
        let is_far = size.gt(two_to(F::FRACTION_BITS as i32 - 4));
        slow_path!(Angle::near(size).$function(), is_far, {
            branch!(nan::<F>(), is_far & size.lt(infinity()), Angle::far(size).$function())
        })
    }};
}

/// The sine.
#[inline(always)]
pub fn sin<F: Float>(x: F) -> F {
    times_sign(periodic!(x.sin()), x)
}

/// The cosine.
#[inline(always)]
pub fn cos<F: Float>(x: F) -> F {
    periodic!(x.cos())
}

/// The tangent.
#[inline(always)]
pub fn tan<F: Float>(x: F) -> F {
    times_sign(periodic!(x.tan()), x)
}

#[derive(Clone, Copy)]
struct Angle<F: Float> {
    /// Only its two lowest bits count.
    quarter_turns: F::Bits,
    /// Within about pi/4 of zero.
    rest: F,
}

impl<F: Float> Angle<F> {
    /// Cody-Waite reduction, with pi/2 as three floats.
    #[inline(always)]
    fn near(size: F) -> Self {
        let rounded = size.fma(F::splat(FRAC_2_PI), rounder());
        let (turns, [first, second]) = (rounder::<F>() - rounded, split(HALF_PI));
        let third =
            F::splat(if F::DOUBLE { -1.497_384_904_859_169_8e-33 } else { -1.715_124_510_005_881_9e-15 });
        Self {
            quarter_turns: rounded.to_bits(),
            rest: turns.fma(third, turns.fma(second, turns.fma(first, size))),
        }
    }

    /// Payne-Hanek reduction: the significand times the three words of 2/pi that its exponent brings near the point.
    #[inline(always)]
    fn far(size: F) -> Self {
        let (bits, width) = (size.to_bits(), F::Bits::BITS);
        let significand = ((bits & fraction_mask::<F>()) | F::Bits::splat(1 << F::FRACTION_BITS)).unsigned();
        // Earlier bits give multiples of four quarter turns. The table starts with eight zeros.
        let skipped = F::MAX_EXPONENT + F::FRACTION_BITS as i32 + 2 - 8;
        let [first, second, third] =
            window((bits.unsigned() >> F::FRACTION_BITS) - Int::splat(skipped.into()));

        let middle = significand * second;
        let low = middle + high_product(significand, third);
        let carry = low.lt(middle).select(Int::splat(1), Int::splat(0));
        let high = significand * first + high_product(significand, second) + carry;

        // The top two bits are whole quarter turns. The others are read with a sign, which rounds to the nearest.
        let fraction = F::Bits::from_unsigned((high << 2) | (low >> (width - 2)));
        let (leading, last_place) = (F::from_int(fraction), two_to::<F>(-(width as i32)));
        let below = F::from_int(F::Bits::from_unsigned((low << 2) >> 1));
        let lost = below.fma(last_place + last_place, F::from_int(fraction - leading.to_int()));
        let [half_pi, error] = split(HALF_PI);
        Self {
            quarter_turns: F::Bits::from_unsigned((high + Int::splat(1 << (width - 3))) >> (width - 2)),
            rest: leading.fma(half_pi, leading.fma(error, lost * half_pi)) * last_place,
        }
    }

    #[inline(always)]
    fn sin(self) -> F {
        let (sine, cosine) = self.of_rest();
        times_sign(
            self.is_odd().select(cosine, sine),
            F::from_bits(self.quarter_turns << (F::Bits::BITS - 2)),
        )
    }

    #[inline(always)]
    fn cos(self) -> F {
        Self { quarter_turns: self.quarter_turns + Int::splat(1), ..self }.sin()
    }

    #[inline(always)]
    fn tan(self) -> F {
        let ((sine, cosine), is_odd) = (self.of_rest(), self.is_odd());
        is_odd.select(-cosine, sine) / is_odd.select(sine, cosine)
    }

    #[inline(always)]
    fn is_odd(self) -> F::Mask {
        (self.quarter_turns << (F::Bits::BITS - 1)).lt(Int::splat(0))
    }

    /// The sine and the cosine of the rest.
    #[inline(always)]
    fn of_rest(self) -> (F, F) {
        let square = self.rest * self.rest;
        let cosine = square.fma(polynomial(square, coefficients::cos::<F>()), F::splat(1.0));
        (odd_series(self.rest, square, coefficients::sin::<F>()), cosine)
    }
}

/// Three words of [`TWO_OVER_PI`], from each lane's own bit. No lane can index a table, so this is a barrel shifter.
#[inline(always)]
fn window<U: Int>(first_bit: U) -> [U; 3] {
    let (stages, zero) = (if U::BITS == 64 { 4 } else { 2 }, U::splat(0));
    let mut words = [zero; TWO_OVER_PI.len()];
    for (index, word) in words.iter_mut().enumerate().take(3 + (1 << stages)) {
        let bit = index * U::BITS as usize;
        *word = U::splat_bits(TWO_OVER_PI[bit / 64] << (bit % 64) >> (64 - U::BITS));
    }
    for stage in (0..stages).rev() {
        let stays = (first_bit & U::splat(i64::from(U::BITS) << stage)).eq(zero);
        for index in 0..3 + (1 << stage) {
            words[index] = stays.select(words[index], words[index + (1 << stage)]);
        }
    }
    for index in 0..3 {
        words[index] = words[index].shl_each(first_bit) | (words[index + 1] >> 1).shr_each(!first_bit);
    }
    [words[0], words[1], words[2]]
}

/// The top half of a product, from the products of halves.
#[inline(always)]
fn high_product<U: Int>(a: U, b: U) -> U {
    let (half, low_half) = (U::BITS / 2, U::splat((1 << (U::BITS / 2)) - 1));
    let ([a_low, b_low], [a_high, b_high]) = ([a & low_half, b & low_half], [a >> half, b >> half]);
    let first = a_high * b_low + ((a_low * b_low) >> half);
    let second = a_low * b_high + (first & low_half);
    a_high * b_high + (first >> half) + (second >> half)
}
