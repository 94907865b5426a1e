//! The operands that are hard for one op in particular.

use std::{
    f64::consts::{FRAC_PI_2, LN_2},
    iter::repeat_with,
};

use fastrand::Rng;
use skudo_ops::OpKind;
use skudo_sku::{DType, Scalar};

use crate::{
    cast,
    samples::{any, awkward, between, everyday, float, pairs, quiet, shortened, top_exponent, value},
};

/// The bits of `a` and `b` for an elementwise op: awkward values, and `count` seeded ones from each of several
/// families. For an op on one operand, `b` is zeros.
pub fn samples_for(op: OpKind, dtype: DType, count: usize, seed: u64) -> [Vec<u64>; 2] {
    let rng = &mut Rng::with_seed(seed);
    if op.operands() == 2 {
        let [mut a, mut b] = pairs(dtype, count, seed);
        if let OpKind::FloatBit(_) = op.on(dtype) {
            a.extend(repeat_with(|| float((rng.i64(..) >> rng.u32(..64)) as f64, dtype)).take(2 * count));
            b.extend(repeat_with(|| float((rng.i64(..) >> rng.u32(..64)) as f64, dtype)).take(count));
            b.extend(repeat_with(|| float(rng.i32(-1..66).into(), dtype)).take(count));
        }
        return [a, b];
    }
    let mut a = awkward(dtype);
    let families = if dtype.is_float() && dtype.minifloat().is_none() { &SINGLES[..] } else { &SINGLES[..3] };
    for family in families {
        a.extend(repeat_with(|| family(rng, dtype)).take(count));
    }
    if dtype.size() == 1 {
        a.extend(0..256);
    }
    if let OpKind::Cast(to) = op {
        let mut edges = powers_of_two();
        if to.is_float() {
            edges.extend(ties(rng, dtype, to, count));
        }
        a.extend(edges.into_iter().flat_map(|edge| around(edge, dtype)));
    }
    let zeros = vec![0; a.len()];
    [a, zeros]
}

/// The bits of `a`, `b` and `dy` for a gradient. Half of the `dy`s may have any size, so that many a derivative
/// that is out of range has a term that is not.
pub fn gradient_samples(dtype: DType, count: usize, seed: u64) -> [Vec<u64>; 3] {
    let ([mut a, mut b], rng) = (pairs(dtype, count, seed), &mut Rng::with_seed(!seed));
    let range = top_exponent(dtype.compute());
    for _ in 0..count {
        let (tie, exponent) = (everyday(rng, dtype), between(rng, -2.3, 2.3) * range);
        let (base, unary) = (any(rng, dtype), float(exponent * LN_2, dtype));
        // A tie, an exponential, a function's hard case and a power. Two of them may lie far out of range.
        a.extend([tie, unary, SINGLES[rng.usize(4..SINGLES.len())](rng, dtype), base]);
        b.extend([
            tie,
            any(rng, dtype),
            any(rng, dtype),
            float(exponent / value(base, dtype).abs().log2(), dtype),
        ]);
    }
    let dy =
        repeat_with(|| [any, everyday, any, shortened][rng.usize(..4)](rng, dtype)).take(a.len()).collect();
    [a, b, dy]
}

const SINGLES: [fn(&mut Rng, DType) -> u64; 8] = [
    any,
    everyday,
    shortened,
    // Exponentials over the whole range, and a little past both ends.
    |rng, dtype| float(between(rng, -1.7, 1.05) * top_exponent(dtype) * LN_2, dtype),
    // Near 0 and near 1, where many functions cancel, or have a pole or a change of formula.
    |rng, dtype| float(small(rng), dtype),
    |rng, dtype| float((1.0 + small(rng)) * [-1.0, 0.5, 1.0, 1.0][rng.usize(..4)], dtype),
    // The tails of erfc and the gates, to a little past where they vanish.
    |rng, dtype| float(between(rng, -1.3, 1.3) * top_exponent(dtype).sqrt(), dtype),
    // Beside multiples of pi/2.
    |rng, dtype| float((rng.i64(..) >> rng.u32(8..63)) as f64 * FRAC_PI_2, dtype),
];

fn small(rng: &mut Rng) -> f64 {
    between(rng, -1.0, 1.0) * f64::from_bits(rng.u64(1023 - 54..=1023) << 52)
}

/// Each integer type's range ends at one of these, or next to one.
fn powers_of_two() -> Vec<Scalar> {
    (0..=64).flat_map(|exponent| [-1, 0, 1].map(|offset| Scalar::Int((1 << exponent) + offset))).collect()
}

/// Numbers halfway between neighbours of a float type, with those where it underflows and overflows.
fn ties(rng: &mut Rng, from: DType, to: DType, count: usize) -> Vec<Scalar> {
    let largest = to.minifloat().map_or_else(|| float(f64::INFINITY, to) - 1, |format| format.largest.into());
    let largest_subnormal =
        (1 << to.minifloat().map_or((largest + 1).trailing_zeros(), |format| format.fraction_bits)) - 1;
    let random = repeat_with(|| match from.is_float() {
        true => rng.u64(..largest),
        false => float(value(shortened(rng, from), from).abs(), to).min(largest),
    });
    let halfway = |below: u64| {
        let step = if below == largest { below - 1 } else { below };
        let (low, half) = (value(below, to), (value(step + 1, to) - value(step, to)) / 2.0);
        // Between two f64s only an integer can lie.
        if from.is_float() {
            Scalar::Float(low + half)
        } else {
            Scalar::Int((low as i128).saturating_add(half as i128))
        }
    };
    [0, 1, largest_subnormal, largest].into_iter().chain(random.take(count / 4)).map(halfway).collect()
}

/// The element nearest to a number and its two neighbours, with either sign.
fn around(number: Scalar, dtype: DType) -> impl Iterator<Item = u64> {
    let bits = cast::expected(number, dtype).unwrap_or_default();
    let negated =
        move |bits: u64| if dtype.is_float() { bits ^ 1 << (dtype.bits() - 1) } else { bits.wrapping_neg() };
    [bits.wrapping_sub(1), bits, bits.wrapping_add(1)]
        .into_iter()
        .flat_map(move |bits| [bits, negated(bits)])
        .map(move |bits| quiet(dtype.truncate(bits), dtype))
}
