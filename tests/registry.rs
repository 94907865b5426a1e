//! Devices list the promised SKUs, under the promised numbers.

mod common;

use std::collections::BTreeSet;

use common::{devices, elementwise_skus, phases};
use skudo::{
    BinaryCmpKind, BinaryKind, DType, DeviceKind, Error, FloatBitKind, GradientKind, OpCategory, OpKind,
    UnaryKind,
};

const KINDS: &str = "add sub mul div floor_divide mod remainder pow atan2 hypot copysign nextafter ldexp minimum \
    maximum fmin fmax eq ne gt ge lt le logical_and logical_or logical_xor bitwise_and bitwise_or bitwise_xor \
    bitwise_left_shift bitwise_right_shift lerp";

/// The float ops that run on WGSL's own arithmetic, and their bounds there.
const RELAXED: [(&str, u8); 14] = [
    ("add", 1),
    ("sub", 1),
    ("mul", 1),
    ("div", 3),
    ("pow", 16),
    ("atan2", 8),
    ("hypot", 4),
    ("lerp", 4),
    ("sqrt", 4),
    ("rsqrt", 16),
    ("exp", 16),
    ("log", 16),
    ("tanh", 16),
    ("sigmoid", 16),
];

/// The functions that narrow floats compute in f32: their bounds, and those on wgpu.
const FUNCTIONS: [(&str, [u8; 2]); 4] = [
    ("exp2", [2, 16]),
    ("expm1 log2 log10 log1p sin cos tan asin acos atan sinh cosh asinh acosh atanh erf", [4, 32]),
    ("erfc", [8, 64]),
    ("gelu gelu_tanh silu softplus", [16, 64]),
];

/// The gradients whose terms are rounded at most once.
const EXACT_GRADIENTS: &str = "add sub mul floor_divide copysign nextafter minimum maximum fmin fmax neg abs log mod_by_constant floor ceil trunc round sign relu";

/// The other gradients, and their bounds.
const GRADIENTS: [(&str, u8); 4] = [
    ("lerp sqrt log1p", 2),
    ("mod remainder ldexp rsqrt log2 log10 asin acos atan asinh atanh", 4),
    ("div atan2 hypot exp exp2 expm1 sin cos sinh cosh acosh erf erfc", 8),
    ("pow tanh sigmoid tan gelu gelu_tanh silu softplus", 16),
];

fn lists(names: &str, name: &str) -> bool {
    names.split(' ').any(|listed| listed == name)
}

/// The numbers of the `BinaryKind`s that a dtype takes.
fn promised(dtype: DType) -> Vec<u16> {
    match dtype {
        DType::Bool => (23..=25).collect(),
        _ if dtype.is_float() => (0..=16).chain([31]).collect(),
        _ => (0..=7).chain(13..=14).chain(26..=30).collect(),
    }
}

#[test]
fn ops_keep_their_numbers() {
    let kinds: Vec<_> = (0..).zip(KINDS.split(' ')).collect();
    let listed: Vec<_> = BinaryKind::ALL.iter().map(|&kind| (kind as u16, kind.name())).collect();
    assert_eq!(listed[..kinds.len()], kinds);
    let comparisons: Vec<_> =
        BinaryCmpKind::ALL.iter().map(|&kind| (kind as u16 + 17, kind.name())).collect();
    assert_eq!(comparisons, kinds[17..23]);
    assert!(
        UnaryKind::ALL.iter().map(|&kind| (kind as usize, kind.name())).eq(phases::UNARY
            .iter()
            .chain(phases::FUNCTIONS)
            .copied()
            .enumerate())
    );
    assert!(
        FloatBitKind::ALL
            .iter()
            .map(|&kind| (kind as usize, kind.name()))
            .eq(phases::FLOAT_BITS.iter().copied().enumerate())
    );
    for &kind in GradientKind::ALL {
        let number = match kind.op() {
            OpKind::Binary(op) => op as u16,
            OpKind::Unary(op) => op as u16 + 64,
            _ => 128,
        };
        assert_eq!(kind as u16, number, "{kind:?}");
    }
}

#[test]
fn every_promised_sku_is_listed() {
    use OpCategory::*;
    let mut wanted = BTreeSet::new();
    for dtype in DType::ALL {
        wanted.extend(DType::ALL.map(|to| (Cast, 0, dtype, to)));
        if dtype.minifloat().is_some() {
            continue;
        }
        let mut promise =
            |category, ops: Vec<u16>| wanted.extend(ops.into_iter().map(|op| (category, op, dtype, dtype)));
        promise(BinaryElementwise, promised(dtype));
        if dtype.is_float() {
            promise(UnaryElementwise, (0..=6).chain(12..=40).collect());
            promise(TernaryElementwise, vec![0, 1, 2]);
            promise(FloatBitwise, (0..=4).collect());
            promise(
                Gradient,
                promised(dtype).into_iter().chain(64..=70).chain(76..=104).chain([128]).collect(),
            );
        } else if dtype != DType::Bool {
            promise(UnaryElementwise, vec![0, 1, 7, 9, 10, 11, 16, 17]);
            promise(TernaryElementwise, vec![0, 1]);
        }
        wanted.extend((0..6).map(|op| (BinaryElementwise, op, dtype, DType::Bool)));
        let reductions: &[u16] = match dtype {
            DType::Bool => &[8, 9],
            _ if dtype.is_float() => &[0, 1, 2, 3, 4, 5, 10],
            _ => &[0, 2, 4, 5],
        };
        wanted.extend(reductions.iter().map(|&op| (Reduction, op, dtype, dtype)));
        let indices = [(6, DType::I64), (7, DType::I64), (11, DType::I32), (12, DType::I32)];
        wanted.extend(
            indices
                .map(|(op, index)| (Reduction, op, dtype, index))
                .into_iter()
                .filter(|_| dtype != DType::Bool),
        );
        let rows = [(Softmax, 0), (Softmax, 1), (Normalization, 2), (Normalization, 3)];
        wanted.extend(
            rows.map(|(category, op)| (category, op, dtype, dtype)).into_iter().filter(|_| dtype.is_float()),
        );
    }
    assert_eq!(wanted.iter().filter(|(category, ..)| *category == BinaryElementwise).count(), 273);
    for device in devices() {
        let listed: BTreeSet<_> = device
            .skus()
            .iter()
            .map(|sku| (sku.category, sku.op, sku.dtype.input, sku.dtype.output))
            .collect();
        // Some wgpu adapters have no 64-bit types.
        let optional =
            |dtype| matches!(device.sku(BinaryKind::Add, dtype), Err(Error::MissingFeature { .. }));
        let missing: Vec<_> = wanted
            .difference(&listed)
            .filter(|&&(.., input, output)| !optional(input) && !optional(output))
            .collect();
        assert!(missing.is_empty(), "{device:?} lacks {missing:?}");
    }
}

#[test]
fn every_elementwise_sku_belongs_to_one_phase() {
    for sku in devices().iter().flat_map(elementwise_skus) {
        let homes = phases::ALL.iter().filter(|phase| phase.contains(&sku.name)).count();
        assert_eq!(homes, 1, "{sku} needs one place in tests/common/phases.rs");
    }
}

/// The phase tests trust what a SKU states, so this pins it.
#[test]
fn skus_state_the_documented_bound_and_scalar_type() {
    for (device, sku) in
        devices().iter().flat_map(|device| device.skus().iter().map(|sku| (device.id(), sku)))
    {
        let dtype = sku.dtype.input;
        if matches!(sku.category, OpCategory::Reduction | OpCategory::Softmax | OpCategory::Normalization) {
            let native = match sku.name {
                _ if !dtype.is_float() || sku.name.starts_with('a') => 0,
                "prod" => u8::MAX,
                _ if dtype.is_narrow_float() => 1,
                "sum" => 32,
                "mean" => 33,
                "var" | "logsumexp" => 64,
                _ => 128,
            };
            let is_doubled = device.kind == DeviceKind::Wgpu && native > 1;
            assert_eq!(sku.max_ulp, if is_doubled { native.saturating_mul(2) } else { native }, "{sku}");
            continue;
        }
        if let Some((_, bounds)) = FUNCTIONS.iter().find(|(names, _)| lists(names, sku.name)) {
            let bound = if dtype.is_narrow_float() {
                1
            } else {
                bounds[usize::from(device.kind == DeviceKind::Wgpu)]
            };
            assert_eq!(sku.max_ulp, bound, "{sku}");
            continue;
        }
        let gradient_of = sku.name.strip_suffix("_grad");
        let relaxed = RELAXED.iter().find(|(name, _)| *name == sku.name).map(|&(_, bound)| bound);
        let relaxed = relaxed
            .or(gradient_of.map(|_| if dtype.is_narrow_float() { 1 } else { 64 }))
            .filter(|_| dtype.is_float() && device.kind == DeviceKind::Wgpu);
        assert_eq!(sku.may_flush, relaxed.is_some() && dtype != DType::F16, "{sku}");
        let bound = relaxed.unwrap_or(match sku.name {
            "pow" | "hypot" if dtype.is_float() => 1,
            "atan2" | "floor_divide" | "exp" | "rsqrt" if dtype.is_float() => 2,
            "log" | "tanh" | "sigmoid" => 4,
            _ if gradient_of.is_some_and(|op| lists(EXACT_GRADIENTS, op)) => 0,
            _ if gradient_of.is_some() && dtype.is_narrow_float() => 1,
            _ if gradient_of.is_some() => {
                GRADIENTS
                    .iter()
                    .find(|(names, _)| lists(names, gradient_of.unwrap_or_default()))
                    .expect(sku.name)
                    .1
            }
            _ => 0,
        });
        let rounds_scalars =
            lists("nextafter neg abs cast bitcast where", sku.name) || sku.dtype.output == DType::Bool;
        let scalar = if rounds_scalars { dtype } else { dtype.compute() };
        assert_eq!((sku.max_ulp, sku.scalar, sku.device), (bound, scalar, device), "{sku}");
    }
}
