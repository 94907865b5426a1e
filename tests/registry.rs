//! Devices list the promised SKUs, under the promised numbers.

mod common;

use std::collections::BTreeSet;

use common::{devices, phases};
use skudo::{BinaryCmpKind, BinaryKind, DType, Device, DeviceKind, Error, OpCategory};

const KINDS: &str = "add sub mul div floor_divide mod remainder pow atan2 hypot copysign nextafter ldexp minimum \
    maximum fmin fmax eq ne gt ge lt le logical_and logical_or logical_xor bitwise_and bitwise_or bitwise_xor \
    bitwise_left_shift bitwise_right_shift lerp";

/// The float ops that run on WGSL's own arithmetic, and their bounds there.
const RELAXED: [(&str, u8); 8] =
    [("add", 1), ("sub", 1), ("mul", 1), ("div", 3), ("pow", 16), ("atan2", 8), ("hypot", 4), ("lerp", 4)];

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
}

#[test]
fn every_promised_sku_is_listed() {
    let mut wanted = BTreeSet::new();
    for dtype in DType::ALL {
        wanted.extend(promised(dtype).into_iter().map(|op| (op, dtype, dtype)));
        wanted.extend((0..6).map(|op| (op, dtype, DType::Bool)));
    }
    assert_eq!(wanted.len(), 273);
    for device in devices() {
        let binary = device.skus().iter().filter(|sku| sku.category == OpCategory::BinaryElementwise);
        let listed: BTreeSet<_> = binary.map(|sku| (sku.op, sku.dtype.input, sku.dtype.output)).collect();
        // Some wgpu adapters have no 64-bit types.
        let optional =
            |dtype| matches!(device.sku(BinaryKind::Add, dtype), Err(Error::MissingFeature { .. }));
        let missing: Vec<_> = wanted.difference(&listed).filter(|(_, dtype, _)| !optional(*dtype)).collect();
        assert!(missing.is_empty(), "{device:?} lacks {missing:?}");
    }
}

#[test]
fn every_listed_sku_belongs_to_one_phase() {
    for sku in devices().iter().flat_map(Device::skus) {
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
        let relaxed = RELAXED.iter().find(|(name, _)| *name == sku.name);
        let relaxed =
            relaxed.filter(|_| dtype.is_float() && device.kind == DeviceKind::Wgpu).map(|&(_, bound)| bound);
        assert_eq!(sku.may_flush, relaxed.is_some() && dtype != DType::F16, "{sku}");
        let bound = relaxed.unwrap_or(match sku.name {
            "pow" | "hypot" if dtype.is_float() => 1,
            "atan2" | "floor_divide" if dtype.is_float() => 2,
            _ => 0,
        });
        let rounds_scalars = sku.name == "nextafter" || sku.dtype.output == DType::Bool;
        let scalar = if rounds_scalars { dtype } else { dtype.compute() };
        assert_eq!((sku.max_ulp, sku.scalar, sku.device), (bound, scalar, device), "{sku}");
    }
}
