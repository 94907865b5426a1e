//! The mod family. All rests on one fact: when `q` is within 1 of `a / b`, the fma `a - q*b` is exact.

use skudo_graph::primitives::{Float, Mask};

use super::float_parts::{
    fraction_mask, has_sign, infinity, is_nan, nan, normalised_bits, smallest_normal, times_sign, two_to,
};

/// C's fmod.
#[inline(always)]
pub fn remainder<F: Float>(a: F, b: F) -> F {
    times_sign(unsigned_remainder(a.abs(), b.abs()), a)
}

/// Python's `%`.
#[inline(always)]
pub fn modulo<F: Float>(a: F, b: F) -> F {
    let rest = unsigned_remainder(a.abs(), b.abs());
    let wraps = has_sign(times_sign(a, b)) & rest.ne(F::splat(0.0));
    times_sign(wraps.select(b.abs() - rest, rest), b)
}

/// Python's `//`. A quotient just under a whole number may round up to it, and the rest's sign shows that.
#[inline(always)]
pub fn floor_divide<F: Float>(a: F, b: F) -> F {
    let (zero, one) = (F::splat(0.0), F::splat(1.0));
    let whole = (a / b).floor();
    let rest = (-whole).fma(b, a);
    let floored = times_sign(rest, b).lt(zero).select(whole - one, whole);
    slow_path!(floored, is_nan(rest), {
        let by_infinity = times_sign(a, b).lt(zero).select(-one, whole);
        b.eq(zero).select(whole, a.abs().lt(b.abs()).select(by_infinity, nan()))
    })
}

#[inline(always)]
fn unsigned_remainder<F: Float>(a: F, b: F) -> F {
    let quotient = a / b;
    let short = quotient.lt(two_to(F::FRACTION_BITS as i32 + 1)) & b.lt(infinity());
    slow_path!(subtract_multiple(a, b, quotient), !short, long_remainder(a, b))
}

/// `a` modulo `b`, given a rounded quotient that is small enough to tell whole numbers apart.
#[inline(always)]
fn subtract_multiple<F: Float>(a: F, b: F, quotient: F) -> F {
    let rest = (-quotient.floor()).fma(b, a);
    rest.lt(F::splat(0.0)).select(rest + b, rest)
}

/// Long division, a significand's worth of bits at a step, by `b` times a power of two.
#[inline(always)]
fn long_remainder<F: Float>(a: F, b: F) -> F {
    let bits_a_step = F::FRACTION_BITS - 1;
    let steps = (2 * F::MAX_EXPONENT as u32 + F::FRACTION_BITS) / bits_a_step + 2;
    let b_bits = b.lt(smallest_normal()).select(normalised_bits(b), b.to_bits());
    let b_significand = F::from_bits((b_bits & fraction_mask::<F>()) | F::splat(1.0).to_bits());
    let rest = (a.lt(infinity()) & b.gt(F::splat(0.0))).select(a, nan());
    let [rest] = repeat!([rest], steps, rest.ge(b), {
        let leading_bit = F::from_bits(rest.to_bits() & infinity::<F>().to_bits());
        let divisor = F::greater(b_significand * (leading_bit * two_to(-(bits_a_step as i32))), b);
        [subtract_multiple(rest, divisor, rest / divisor)]
    });
    rest
}
