//! A phase is a group of ops. Its test runs every SKU that a device lists for them, against the reference.

use skudo::{Device, KernelSku, Scalar};
use skudo_reference::{Checker, pairs};

use super::{Given, devices, run, weights};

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

pub const ALL: [Phase; 7] =
    [ARITHMETIC, DIVISION, MATHS, MIN_AND_MAX, COMPARISONS, LOGICAL_AND_BITWISE, LERP];

pub fn assert_matches_the_reference(phase: Phase) {
    for device in devices() {
        let skus: Vec<_> = device.skus().iter().filter(|sku| phase.contains(&sku.name)).collect();
        assert!(!skus.is_empty(), "{device:?} lists none of {phase:?}");
        skus.into_iter().for_each(|sku| assert_sku_matches_the_reference(&device, sku));
    }
}

pub fn assert_sku_matches_the_reference(device: &Device, sku: &KernelSku) {
    for &weight in weights(sku) {
        check_tensors(device, sku, weight);
    }
    check_scalars(device, sku, weights(sku)[0]);
}

fn check_tensors(device: &Device, sku: &KernelSku, weight: f64) {
    let ([a, b], checker) = (pairs(sku.dtype.input, 3001, 1), Checker::new(sku, weight));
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
        for side in 0..2 {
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
