//! Division and the mod family.

mod common;

use common::{Given, assert_gives, assert_result, devices, phases, run};
use skudo::{BinaryKind::*, DType::*, f16};

#[test]
fn every_sku_matches_the_reference() {
    phases::assert_matches_the_reference(phases::DIVISION);
}

#[test]
fn remainder_is_exact_and_has_the_sign_of_a() {
    assert_gives(Remainder, F64, [1e308, 0.25], 0.0);
    assert_gives(Remainder, F32, [-5.5, 2.0], -1.5);
    assert_gives(Remainder, F64, [f64::MAX, 3.0 * 5e-324], 2.0 * 5e-324);
}

#[test]
fn mod_is_exact_and_has_the_sign_of_b() {
    assert_gives(Mod, F32, [1e9, std::f32::consts::PI], 1.024_195_f32);
    assert_gives(Mod, F32, [-5.5, 2.0], 0.5);
    assert_gives(Mod, F32, [4.0, -2.0], -0.0);
    assert_gives(Mod, F32, [1.0, 0.0], f32::NAN);
}

#[test]
fn floor_divide_floors_the_true_quotient() {
    assert_gives(FloorDivide, F64, [1.0, 0.1], 9.0);
    assert_gives(FloorDivide, F64, [f64::INFINITY, 3.0], f64::NAN);
    assert_gives(FloorDivide, F64, [1.0, f64::NEG_INFINITY], -1.0);
    assert_gives(FloorDivide, F64, [1.0, -f64::NAN], f64::NAN);
    assert_gives(FloorDivide, F64, [-1.0, 0.0], f64::NEG_INFINITY);
}

#[test]
fn integers_truncate_or_floor_and_never_trap() {
    for (op, of_minus_seven, of_min) in
        [(Div, -3, i32::MIN), (Remainder, -1, 0), (FloorDivide, -4, i32::MIN), (Mod, 1, 0)]
    {
        assert_gives(op, I32, [-7, 2], of_minus_seven);
        assert_gives(op, I32, [i32::MIN, -1], of_min);
        assert_gives(op, I32, [7, 0], 0);
    }
    assert_gives(Div, U64, [u64::MAX, 3], u64::MAX / 3);
}

#[test]
fn a_scalar_beside_f16_is_held_as_f32() {
    let a = [f16::from_f32(3388.0).to_bits().into()];
    for device in devices() {
        let sku = device.sku(Div, F16).unwrap();
        let got = run(&device, sku, [Given::Bits(&a), Given::Number(524_288.into())], 0.0);
        assert_result(sku, got[0], 0.006462.into(), "3388 / 524288");
    }
}
