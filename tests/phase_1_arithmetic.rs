//! Add, sub and mul.

mod common;

use common::{Given, assert_gives, assert_result, devices, phases, run};
use skudo::{BinaryKind::*, DType::*, Scalar};

#[test]
fn every_sku_matches_the_reference() {
    phases::assert_matches_the_reference(phases::ARITHMETIC);
}

#[test]
fn integers_wrap() {
    assert_gives(Add, U8, [250, 10], 4);
    assert_gives(Sub, I64, [i64::MIN, 1], i64::MAX);
    assert_gives(Mul, I8, [-128, -1], -128);
}

#[test]
fn sixteen_bit_floats_round_ties_to_even() {
    assert_gives(Add, F16, [2048.0, 1.0], 2048.0);
    assert_gives(Add, F16, [2050.0, 1.0], 2052.0);
    assert_gives(Add, BF16, [256.0, 1.0], 256.0);
    assert_gives(Add, BF16, [258.0, 1.0], 260.0);
}

#[test]
fn subnormals_are_kept() {
    for (dtype, exponent) in [(F16, -24), (BF16, -133), (F32, -149), (F64, -1074)] {
        let least = 2f64.powi(exponent / 2) * 2f64.powi(exponent - exponent / 2);
        assert_gives(Add, dtype, [least, least], 2.0 * least);
    }
}

#[test]
fn a_nan_with_a_full_payload_stays_a_nan_in_bf16() {
    for device in devices() {
        let sku = device.sku(Add, BF16).unwrap();
        for nan in [u64::MAX, u64::MAX >> 1].map(f64::from_bits) {
            let got = run(&device, sku, [Given::Bits(&[0]), Given::Number(nan.into())], 0.0);
            assert_result(sku, got[0], Scalar::Float(f64::NAN), "0 + NaN");
        }
    }
}
