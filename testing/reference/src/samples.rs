//! Operands that find faults, as the bits of elements.

use fastrand::Rng;
use skudo_sku::{DType, Scalar};

/// Every pair of awkward values, and then `count` seeded pairs from each of several random families.
pub fn pairs(dtype: DType, count: usize, seed: u64) -> [Vec<u64>; 2] {
    let edges = awkward(dtype);
    let mut pairs: Vec<_> = edges.iter().flat_map(|&a| edges.iter().map(move |&b| (a, b))).collect();
    let rng = &mut Rng::with_seed(seed);
    // One family at a time, so that vectors take the common paths as well as the rare ones.
    let families =
        if dtype.is_float() && dtype.minifloat().is_none() { &FAMILIES[..] } else { &FAMILIES[..4] };
    for family in families {
        pairs.extend((0..count).map(|_| family(rng, dtype)));
    }
    let (a, b) = pairs.into_iter().unzip();
    [a, b]
}

/// A value of the size that real data has, of either sign.
pub fn everyday(rng: &mut Rng, dtype: DType) -> u64 {
    match dtype {
        DType::Bool => rng.u64(0..2) * rng.u64(1..256),
        _ if dtype.is_float() => float(between(rng, -1.0, 1.0) * between(rng, 0.0, 12.0), dtype),
        _ => dtype.truncate(rng.i64(if dtype.is_signed_int() { -70 } else { 0 }..70) as u64),
    }
}

type Family = fn(&mut Rng, DType) -> (u64, u64);

const FAMILIES: [Family; 8] = [
    |rng, dtype| (any(rng, dtype), any(rng, dtype)),
    |rng, dtype| (any(rng, dtype), everyday(rng, dtype)),
    |rng, dtype| (everyday(rng, dtype), everyday(rng, dtype)),
    // Integers of every length, and small floats down to subnormals.
    |rng, dtype| (shortened(rng, dtype), shortened(rng, dtype)),
    // Whole exponents.
    |rng, dtype| (everyday(rng, dtype), float(rng.i32(-30..30).into(), dtype)),
    |rng, dtype| (any(rng, dtype), float((between(rng, -2.3, 2.3) * top_exponent(dtype)).round(), dtype)),
    // Quotients on either side of a whole number.
    |rng, dtype| {
        let (b, quotient) = (everyday(rng, dtype), rng.i64(..) >> rng.u32(8..62));
        (float(value(b, dtype) * quotient as f64, dtype), b)
    },
    // Powers over the whole range, from bases near 1. These magnify any error in a logarithm.
    |rng, dtype| {
        let base = float((between(rng, -0.6, 0.6) * 0.5f64.powi(rng.i32(-8..20).max(0))).exp2(), dtype);
        (base, float(between(rng, -1.2, 1.05) * top_exponent(dtype) / value(base, dtype).log2(), dtype))
    },
];

pub fn awkward(dtype: DType) -> Vec<u64> {
    let sign = 1 << (dtype.bits() - 1);
    if dtype == DType::Bool {
        return vec![0, 1, 2, 255];
    }
    if !dtype.is_float() || dtype.minifloat().is_some() {
        let width = u64::from(dtype.bits());
        let large = [sign - 1, sign, (1 << 24) + 1, (1 << 32) + 1, (1 << 52) - 1, 1 << 52, (1 << 53) + 1];
        let sizes = [0, 1, 2, 3, 7, 100, width - 1, width, width + 1].into_iter().chain(large);
        return sizes.flat_map(|size| [size, size.wrapping_neg()]).map(|bits| dtype.truncate(bits)).collect();
    }
    let (one, infinity) = (float(1.0, dtype), float(f64::INFINITY, dtype));
    let smallest_normal = 1 << infinity.trailing_zeros();
    let by_bits =
        [1, 3, smallest_normal - 1, smallest_normal, one - 1, one, one + 1, infinity - 1, infinity, sign - 1];
    // Of all f32s and of all f64s, these are the nearest to a multiple of pi/2.
    let near_turns = [16_367_173.0 * 2f64.powi(72), 6_381_956_970_095_103.0 * 2f64.powi(797)];
    let by_value = [
        near_turns[usize::from(dtype == DType::F64)],
        0.0,
        1e-20,
        0.1,
        0.5,
        2.0,
        3.0,
        std::f64::consts::PI,
        5.5,
        127.0,
        1e9,
        1e20,
        f64::NAN,
    ];
    by_bits
        .into_iter()
        .chain(by_value.map(|x| float(x, dtype)))
        .flat_map(|bits| [bits, bits ^ sign])
        .collect()
}

pub fn any(rng: &mut Rng, dtype: DType) -> u64 {
    quiet(dtype.truncate(rng.u64(..)), dtype)
}

pub fn shortened(rng: &mut Rng, dtype: DType) -> u64 {
    quiet(dtype.truncate(rng.u64(..)) >> rng.u32(..dtype.bits()), dtype)
}

/// Signalling NaNs are outside the contract.
pub fn quiet(bits: u64, dtype: DType) -> u64 {
    if value(bits, dtype).is_nan() { bits | float(f64::NAN, dtype) } else { bits }
}

pub fn between(rng: &mut Rng, low: f64, high: f64) -> f64 {
    low + rng.f64() * (high - low)
}

pub fn top_exponent(dtype: DType) -> f64 {
    if dtype == DType::F64 { 1024.0 } else { value(float(f64::INFINITY, dtype) - 1, dtype).log2() }
}

#[inline]
pub fn float(value: f64, dtype: DType) -> u64 {
    // The special cases for f64 here only speed up long sweeps.
    if dtype == DType::F64 {
        return value.to_bits();
    }
    Scalar::Float(value).to_bits(dtype).expect("a float dtype takes any number")
}

#[inline]
pub fn value(bits: u64, dtype: DType) -> f64 {
    if dtype == DType::F64 { f64::from_bits(bits) } else { Scalar::from_bits(bits, dtype).to_f64() }
}
