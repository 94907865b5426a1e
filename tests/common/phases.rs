//! A phase is a group of ops. Its test runs every SKU that a device lists for them, against the reference.

use skudo::{Device, KernelSku, OpCategory, Scalar};
use skudo_reference::{Checker, pairs, samples_for};

use super::{Given, cpus, devices, gradients, op_of, run, weights};

pub type Phase = &'static [&'static str];

pub const ARITHMETIC: Phase = &["add", "sub", "mul"];
pub const DIVISION: Phase = &["div", "floor_divide", "mod", "remainder"];
pub const MATHS: Phase = &["pow", "atan2", "hypot", "copysign", "nextafter", "ldexp"];
pub const MIN_AND_MAX: Phase = &["minimum", "maximum", "fmin", "fmax"];
pub const COMPARISONS: Phase = &["eq", "ne", "gt", "ge", "lt", "le"];
pub const LOGICAL_AND_BITWISE: Phase = &[
    "logical_and",
    "logical_or",
    "logical_xor",
    "bitwise_and",
    "bitwise_or",
    "bitwise_xor",
    "bitwise_left_shift",
    "bitwise_right_shift",
];
pub const LERP: Phase = &["lerp"];
pub const CASTS: Phase = &["cast"];
pub const UNARY: Phase = &["neg", "abs", "sqrt", "exp", "log", "tanh", "sigmoid", "bitwise_not"];
pub const FLOAT_BITS: Phase =
    &["float_and", "float_or", "float_xor", "float_left_shift", "float_right_shift"];
#[rustfmt::skip]
pub const FUNCTIONS: Phase = &[
    "logical_not", "count_ones", "leading_zeros", "trailing_zeros", "floor", "ceil", "trunc", "round", "sign",
    "relu", "rsqrt", "exp2", "expm1", "log2", "log10", "log1p", "sin", "cos", "tan", "asin", "acos", "atan",
    "sinh", "cosh", "asinh", "acosh", "atanh", "erf", "erfc", "gelu", "gelu_tanh", "silu", "softplus",
];
pub const INSPECTIONS: Phase = &["is_nan", "is_inf", "is_finite", "bitcast"];

/// The phases of elementwise ops. The others take whole categories.
pub const ALL: [Phase; 12] = [
    ARITHMETIC,
    DIVISION,
    MATHS,
    MIN_AND_MAX,
    COMPARISONS,
    LOGICAL_AND_BITWISE,
    LERP,
    CASTS,
    UNARY,
    FLOAT_BITS,
    FUNCTIONS,
    INSPECTIONS,
];

pub fn assert_matches_the_reference(phase: Phase) {
    for device in devices() {
        let skus: Vec<_> = device.skus().iter().filter(|sku| phase.contains(&sku.name)).collect();
        assert!(!skus.is_empty(), "{device:?} lists none of {phase:?}");
        skus.into_iter().for_each(|sku| assert_sku_matches_the_reference(&device, sku));
    }
}

pub fn assert_sku_matches_the_reference(device: &Device, sku: &KernelSku) {
    if sku.category == OpCategory::Gradient {
        return gradients::assert_terms_match_the_reference(device, sku);
    }
    let count = if sku.category == OpCategory::Cast { 1001 } else { 3001 };
    for &weight in weights(sku) {
        check_tensors(device, sku, samples_for(op_of(sku), sku.dtype.input, count, 1), weight);
    }
    check_scalars(device, sku, weights(sku)[0]);
}

/// For ops on one operand: all the values of each 8-bit and 16-bit type, on the CPU.
pub fn assert_every_narrow_value_matches(phase: Phase) {
    for device in cpus() {
        for sku in device.skus().iter().filter(|sku| phase.contains(&sku.name) && sku.dtype.input.size() <= 2)
        {
            check_tensors(&device, sku, [(); 2].map(|()| (0..1 << sku.dtype.input.bits()).collect()), 0.0);
        }
    }
}

fn check_tensors(device: &Device, sku: &KernelSku, [a, b]: [Vec<u64>; 2], weight: f64) {
    let checker = Checker::new(sku, weight);
    let got = run(device, sku, [Given::Bits(&a), Given::Bits(&b)], weight);
    assert_eq!(got.len(), a.len());
    for ((a, b), got) in a.into_iter().zip(b).zip(got) {
        if let Err(mismatch) = checker.check_bits(a, b, got) {
            panic!("{sku}, {device:?}: {mismatch}");
        }
    }
}

fn check_scalars(device: &Device, sku: &KernelSku, weight: f64) {
    let (dtype, checker) = (sku.dtype.input, Checker::new(sku, weight));
    let [_, elements] = pairs(dtype, 20, 2);
    let elements = &elements[elements.len().saturating_sub(300)..];
    let numbers = match dtype.int_range() {
        Some((min, max)) => [min, max, 0, 1, max.min(7)].map(Scalar::Int),
        None => [0.1, -3.0, 2.0, 0.5, 524288.0].map(Scalar::Float),
    };
    for number in numbers {
        let held = Scalar::from_bits(number.to_bits(sku.scalar).unwrap(), sku.scalar);
        for side in 0..op_of(sku).operands() {
            let mut operands = [Given::Bits(elements); 2];
            operands[side] = Given::Number(number);
            for (&element, got) in elements.iter().zip(run(device, sku, operands, weight)) {
                let mut values = [Scalar::from_bits(element, dtype); 2];
                values[side] = held;
                if let Err(mismatch) = checker.check(values[0], values[1], got) {
                    panic!("{sku}, {device:?}, with operand {side} a scalar: {mismatch}");
                }
            }
        }
    }
}
