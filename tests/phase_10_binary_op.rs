//! `BinaryOp`: its numbers, its names, and what each op means on every device, alone and in a region.

mod common;

use std::f32::consts::FRAC_PI_2;

use common::{assert_gives, assert_refused, assert_result, devices, phases};
use skudo::{
    BinaryKind,
    BinaryOp::{self, *},
    BinaryPlan, DType, Device, Element, Layout, RegionBuilder, RegionPlan, Result, Scalar, Tensor,
};

/// An op, its operands and its result. The operands tell it from any op that it could be taken for.
type Case<T> = (BinaryOp, [T; 2], T);

const ON_FLOATS: [Case<f32>; 14] = [
    (Add, [6.0, 3.5], 9.5),
    (Sub, [6.0, 3.5], 2.5),
    (Mul, [6.0, 3.5], 21.0),
    (Div, [7.0, 2.0], 3.5),
    (Max, [f32::NAN, 1.0], 1.0),
    (Min, [2.0, f32::NAN], 2.0),
    (Pow, [-2.0, 3.0], -8.0),
    (Mod, [-5.5, 2.0], -1.5),
    (BitAnd, [6.0, 3.0], 2.0),
    (BitOr, [6.0, 3.0], 7.0),
    (BitXor, [6.0, 3.0], 5.0),
    (Shl, [6.0, 3.0], 48.0),
    (Shr, [-9.0, 1.0], -5.0),
    (Atan2, [1.0, 0.0], FRAC_PI_2),
];

const ON_INTEGERS: [Case<i32>; 13] = [
    (Add, [6, 3], 9),
    (Sub, [6, 4], 2),
    (Mul, [6, 3], 18),
    (Div, [-7, 2], -3),
    (Max, [-6, 3], 3),
    (Min, [-6, 3], -6),
    (Pow, [-2, 3], -8),
    (Mod, [-5, 3], -2),
    (BitAnd, [6, 3], 2),
    (BitOr, [6, 3], 7),
    (BitXor, [6, 3], 5),
    (Shl, [6, 3], 48),
    (Shr, [-9, 1], -5),
];

#[test]
fn opcodes_and_serde_names_are_fixed() {
    let names = "Add Sub Mul Div Max Min Pow Mod BitAnd BitOr BitXor Shl Shr Atan2".split(' ');
    assert_eq!(BinaryOp::ALL, ON_FLOATS.map(|(op, ..)| op));
    for ((op, name), opcode) in BinaryOp::ALL.into_iter().zip(names).zip(0..) {
        assert_eq!(op.opcode(), opcode);
        assert_eq!(serde_json::to_value(op).unwrap(), name);
        assert_eq!(serde_json::from_value::<BinaryOp>(name.into()).unwrap(), op);
    }
}

fn operands<T: Element>(device: &Device, cases: &[Case<T>]) -> Result<[Tensor<T, 1>; 2]> {
    let side = |side: usize| cases.iter().map(|(_, operands, _)| operands[side]).collect::<Vec<_>>();
    Ok([
        Tensor::from_slice(device, [cases.len()], &side(0))?,
        Tensor::from_slice(device, [cases.len()], &side(1))?,
    ])
}

fn assert_case<T: Element + Into<Scalar>>(
    device: &Device,
    (op, operands, want): Case<T>,
    got: T,
) -> Result<()> {
    let context = format!("{op:?}{operands:?} on {device:?}");
    assert_result(device.sku(op, T::DTYPE)?, got.into().to_bits(T::DTYPE)?, want.into(), &context);
    Ok(())
}

fn check_plans<T: Element + Into<Scalar>>(device: &Device, cases: &[Case<T>]) -> Result<()> {
    let ([a, b], mut out) = (operands(device, cases)?, Tensor::zeros(device, [cases.len()])?);
    cases.iter().enumerate().try_for_each(|(at, &case)| {
        BinaryPlan::<T, 1>::select(device, case.0, [a.layout(); 3])?.run(&a, &b, &mut out)?;
        assert_case(device, case, out.to_vec()?[at])
    })
}

/// One region has an output for each case.
fn check_region<T: Element + Into<Scalar>>(device: &Device, cases: &[Case<T>]) -> Result<()> {
    let builder = RegionBuilder::new();
    let [left, right] = [(); 2].map(|()| builder.input(T::DTYPE));
    let region = builder.finish(&cases.iter().map(|&(op, ..)| left.binary(op, right)).collect::<Vec<_>>())?;
    let [a, b] = operands(device, cases)?;
    let mut outs =
        cases.iter().map(|_| Tensor::<T, 1>::zeros(device, [cases.len()])).collect::<Result<Vec<_>>>()?;
    let plan = RegionPlan::select(device, &region, [a.layout(); 2], outs.iter().map(Tensor::layout))?;
    plan.run((&a, &b), outs.iter_mut().collect::<Vec<_>>())?;
    cases.iter().enumerate().try_for_each(|(at, &case)| assert_case(device, case, outs[at].to_vec()?[at]))
}

#[test]
fn each_op_means_the_same_on_every_device() -> Result<()> {
    devices()
        .iter()
        .try_for_each(|device| check_plans(device, &ON_FLOATS).and(check_plans(device, &ON_INTEGERS)))
}

#[test]
fn each_op_is_fusable_and_runs_in_a_region() -> Result<()> {
    assert!(BinaryOp::ALL.into_iter().all(BinaryOp::region_fusable));
    for device in devices() {
        // With two inputs, five outputs are within any adapter's limit.
        ON_FLOATS.chunks(5).try_for_each(|cases| check_region(&device, cases))?;
        ON_INTEGERS.chunks(5).try_for_each(|cases| check_region(&device, cases))?;
    }
    Ok(())
}

#[test]
fn max_and_min_of_numbers_are_not_swapped() {
    assert_gives(Max, DType::F32, [-6.0, 3.0], 3.0);
    assert_gives(Min, DType::F32, [-6.0, 3.0], -6.0);
}

#[test]
fn every_float_bit_sku_matches_the_reference() {
    phases::assert_matches_the_reference(phases::FLOAT_BITS);
}

#[test]
fn bit_ops_on_floats_go_through_i32_or_i64() {
    assert_gives(BitOr, DType::F32, [-6.9, f64::NAN], -6.0);
    assert_gives(Shl, DType::F32, [1.0, 31.0], -2f64.powi(31));
    assert_gives(Shl, DType::F32, [1.0, 32.0], 0.0);
    assert_gives(Shl, DType::F64, [1.0, 32.0], 2f64.powi(32));
    assert_gives(BitAnd, DType::F16, [f64::INFINITY, 255.0], 255.0);
}

#[test]
fn a_dtype_that_an_op_lacks_is_refused() {
    let (device, layouts) = (Device::cpu(), [Layout::contiguous([1]); 3]);
    assert_refused(BinaryPlan::<i32, 1>::select(&device, Atan2, layouts), &["atan2", "i32", "f32"]);
    assert_refused(BinaryPlan::<f32, 1>::select(&device, BinaryKind::BitwiseAnd, layouts), &["f32", "i32"]);
}
