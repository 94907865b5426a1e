//! Rounding, tests, bit counts, the elementary functions, activations, and the ops on three operands.

mod common;

use std::f64::consts::{FRAC_PI_2, PI};

use common::{assert_gives, assert_refused, devices, download, op_of, phases, upload};
use skudo::{
    AnyOperand,
    DType::{self, *},
    Device, DynTensor, OpKind, Plan, PredicateKind, RegionBuilder, Result, Scalar, TernaryKind,
    UnaryKind::*,
};
use skudo_reference::{check_ternary, ternary_samples};

const INFINITY: f64 = f64::INFINITY;

#[track_caller]
fn assert_maps(op: impl Into<OpKind>, dtype: DType, a: impl Into<Scalar>, want: impl Into<Scalar>) {
    assert_gives(op, dtype, [a.into(), Scalar::Int(0)], want);
}

#[test]
fn every_sku_matches_the_reference() {
    phases::assert_matches_the_reference(phases::FUNCTIONS);
}

#[test]
fn every_test_and_bitcast_matches_the_reference() {
    phases::assert_matches_the_reference(phases::INSPECTIONS);
}

#[test]
fn every_value_of_a_narrow_type_matches_the_reference() {
    phases::assert_every_narrow_value_matches(phases::FUNCTIONS);
    phases::assert_every_narrow_value_matches(phases::INSPECTIONS);
}

#[test]
fn every_op_on_three_operands_matches_the_reference() -> Result<()> {
    for device in devices() {
        for sku in device.skus() {
            let (OpKind::Ternary(kind), dtype) = (op_of(sku), sku.dtype.input) else { continue };
            let operands = ternary_samples(kind, dtype, 1001, 1);
            let shape = [operands[0].len()];
            let tensors = [0, 1, 2].map(|operand| {
                let dtype = if (kind, operand) == (TernaryKind::Where, 0) { Bool } else { dtype };
                upload(&device, dtype, &shape, &operands[operand]).unwrap()
            });
            let mut out = DynTensor::zeros(&device, dtype, &shape)?;
            let plan = Plan::select(&device, sku, [out.layout(); 3], [out.layout()])?;
            plan.run(tensors.each_ref().map(|tensor| AnyOperand::Tensor(tensor.view())), &mut out)?;
            for (at, got) in download(&out)?.into_iter().enumerate() {
                let verdict = check_ternary(kind, dtype, operands.each_ref().map(|bits| bits[at]), got);
                verdict.unwrap_or_else(|mismatch| panic!("{sku}: {mismatch}"));
            }
        }
    }
    Ok(())
}

#[test]
fn zeros_poles_and_infinities() {
    for (kind, a, want) in [
        (Round, 2.5, 2.0),
        (Round, -0.5, -0.0),
        (Ceil, -0.25, -0.0),
        (Floor, -0.25, -1.0),
        (Sign, -0.0, -0.0),
        (Sign, f64::NAN, f64::NAN),
        (Relu, f64::NAN, f64::NAN),
        (Rsqrt, -0.0, -INFINITY),
        (Expm1, -INFINITY, -1.0),
        (Log1p, -1.0, -INFINITY),
        (Log2, 8.0, 3.0),
        (Sin, -0.0, -0.0),
        (Cos, INFINITY, f64::NAN),
        (Acos, -1.0, PI),
        (Atan, INFINITY, FRAC_PI_2),
        (Atanh, 1.0, INFINITY),
        (Erf, -INFINITY, -1.0),
        (Erfc, -INFINITY, 2.0),
        (Gelu, -INFINITY, -0.0),
        (Silu, INFINITY, INFINITY),
        (Softplus, -INFINITY, 0.0),
    ] {
        [F32, F64].into_iter().for_each(|dtype| assert_maps(kind, dtype, a, want));
    }
}

#[test]
fn bits_are_counted_tested_and_reread() {
    assert_maps(CountOnes, I8, -1, 8);
    assert_maps(LeadingZeros, U16, 0, 16);
    assert_maps(TrailingZeros, I64, i64::MIN, 63);
    assert_maps(PredicateKind::IsFinite, F16, 65504.0, true);
    assert_maps(OpKind::Bitcast(U32), F32, -2.0, 0xc000_0000u32);
}

#[test]
fn huge_angles_and_far_tails_keep_their_precision() -> Result<()> {
    for (kind, x, want) in [(Sin, 1e10f32, -0.487_506_03f32), (Gelu, -10.0, -7.61985e-23)] {
        for device in devices() {
            let (input, mut out) =
                (upload(&device, F32, &[1], &[x.to_bits().into()])?, DynTensor::zeros(&device, F32, &[1])?);
            Plan::select(&device, device.sku(kind, F32)?, [input.layout()], [out.layout()])?
                .run(&input, &mut out)?;
            let ulps = download(&out)?[0].abs_diff(want.to_bits().into());
            assert!(ulps <= device.sku(kind, F32)?.max_ulp.into(), "{kind:?} on {device:?}: {ulps} ulps");
        }
    }
    Ok(())
}

#[test]
fn a_wrong_dtype_is_refused_by_name() {
    assert_refused(Device::cpu().sku(Sin, I32), &["sin", "i32", "f32"]);
    let region = RegionBuilder::new();
    assert_refused(region.finish(&[region.input(F32).bitcast(U16)]), &["bitcast", "f32"]);
}
