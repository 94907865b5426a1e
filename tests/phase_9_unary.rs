//! Ops on one operand.

mod common;

use std::f64::consts::LN_2;

use common::{assert_gives, phases};
use skudo::{
    DType::{self, *},
    Scalar,
    UnaryKind::{self, *},
};

const INFINITY: f64 = f64::INFINITY;

#[track_caller]
fn assert_maps(kind: UnaryKind, dtype: DType, a: impl Into<Scalar>, want: impl Into<Scalar>) {
    assert_gives(kind, dtype, [a.into(), Scalar::Int(0)], want);
}

#[test]
fn every_sku_matches_the_reference() {
    phases::assert_matches_the_reference(phases::UNARY);
}

#[test]
fn every_value_of_a_narrow_type_matches_the_reference() {
    phases::assert_every_narrow_value_matches(phases::UNARY);
}

#[test]
fn integers_wrap() {
    assert_maps(Neg, I8, -128, -128);
    assert_maps(Neg, U8, 1, 255);
    assert_maps(Abs, I64, i64::MIN, i64::MIN);
    assert_maps(Abs, U16, 65535, 65535);
    assert_maps(BitwiseNot, I32, 5, -6);
}

#[test]
fn zeros_poles_and_infinities() {
    for (kind, a, want) in [
        (Neg, 0.0, -0.0),
        (Abs, -0.0, 0.0),
        (Sqrt, -0.0, -0.0),
        (Sqrt, -1.0, f64::NAN),
        (Exp, 0.0, 1.0),
        (Exp, -INFINITY, 0.0),
        (Exp, 1000.0, INFINITY),
        (Log, 1.0, 0.0),
        (Log, -0.0, -INFINITY),
        (Log, -1.0, f64::NAN),
        (Tanh, -0.0, -0.0),
        (Tanh, -INFINITY, -1.0),
        (Sigmoid, 0.0, 0.5),
        (Sigmoid, -1000.0, 0.0),
        (Sigmoid, INFINITY, 1.0),
    ] {
        [BF16, F32, F64].into_iter().for_each(|dtype| assert_maps(kind, dtype, a, want));
    }
}

#[test]
fn tiny_results_are_kept() {
    assert_maps(Tanh, F32, 1e-30, 1e-30);
    assert_maps(Exp, F32, -149.0 * LN_2, 2f64.powi(-149));
    assert_maps(Sigmoid, F32, -149.0 * LN_2, 2f64.powi(-149));
}
