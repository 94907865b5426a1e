//! Casts between all types. `layouts.rs` has their layouts.

mod common;

use common::{assert_gives, devices, phases};
use skudo::{
    Bool, CastPlan,
    DType::{self, BF16, F16, F32, F64, I8, I16, I32, I64, U8, U32, U64},
    Layout, OpKind, Result, Scalar, Tensor, f16,
};

#[track_caller]
fn assert_casts(from: DType, number: impl Into<Scalar>, to: DType, want: impl Into<Scalar>) {
    assert_gives(OpKind::Cast(to), from, [number.into(), Scalar::Int(0)], want);
}

#[test]
fn every_sku_matches_the_reference() {
    phases::assert_matches_the_reference(phases::CASTS);
}

#[test]
fn every_value_of_a_narrow_type_matches_the_reference() {
    phases::assert_every_narrow_value_matches(phases::CASTS);
}

/// Each of these would be wrong if it went by way of a rounded f32 or f64.
#[test]
fn a_cast_to_a_float_rounds_once() {
    let two_to = |exponent| 2f64.powi(exponent);
    assert_casts(I64, 16_842_753, BF16, 16_908_288.0);
    assert_casts(F64, 1.0 + two_to(-11) + two_to(-22), F16, 1.0 + two_to(-10));
    assert_casts(F64, 1.0 + two_to(-11) + two_to(-52), F16, 1.0 + two_to(-10));
    assert_casts(F64, two_to(-25) + two_to(-70), F16, two_to(-24));
    assert_casts(F64, 65520.0 - two_to(-30), F16, 65504.0);
    assert_casts(U64, (1u64 << 63) + (1 << 39) + 1, F32, two_to(63) + two_to(40));
}

#[test]
fn ties_go_to_even_and_past_the_largest_to_infinity() {
    assert_casts(I32, 2049, F16, 2048.0);
    assert_casts(I32, 2051, F16, 2052.0);
    assert_casts(F32, -65520.0, F16, f64::NEG_INFINITY);
    assert_casts(F64, -1e-300, F32, -0.0);
}

#[test]
fn floats_truncate_and_saturate() {
    assert_casts(F32, -1.9, I8, -1);
    assert_casts(F32, 300.0, I8, 127);
    assert_casts(F16, -3.0, U8, 0);
    assert_casts(F32, f32::NAN, I32, 0);
    assert_casts(F64, f64::INFINITY, U64, u64::MAX);
    assert_casts(F32, 2f32.powi(63), I64, i64::MAX);
}

#[test]
fn integers_wrap() {
    assert_casts(I32, 300, U8, 44);
    assert_casts(I8, -1, U64, u64::MAX);
    assert_casts(U32, u32::MAX, I16, -1);
}

#[test]
fn whatever_is_not_zero_is_true() {
    assert_casts(I32, 256, DType::Bool, true);
    assert_casts(F32, 1e-45, DType::Bool, true);
    assert_casts(F16, f32::NAN, DType::Bool, true);
    assert_casts(F32, -0.0, DType::Bool, false);
}

#[test]
fn a_typed_plan_reads_any_true_byte_as_one_and_turns_its_operand() -> Result<()> {
    for device in devices() {
        let mask = Tensor::from_slice(&device, [2, 3], &[0, 2, 0, 255, 1, 0].map(Bool))?;
        let (transposed, mut out) = (mask.view().transpose(0, 1)?, Tensor::<f16, 2>::zeros(&device, [3, 2])?);
        CastPlan::select(&device, [transposed.layout(), Layout::contiguous([3, 2])])?
            .run(transposed, &mut out)?;
        assert_eq!(out.to_vec()?, [0.0, 1.0, 1.0, 1.0, 0.0, 0.0].map(f16::from_f32), "{device:?}");
    }
    Ok(())
}
