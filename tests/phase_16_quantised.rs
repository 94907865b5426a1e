//! The 8-bit floats, and weights in quantised blocks. `phase_8_casts.rs` holds every cast to the reference.

mod common;
#[path = "../examples/quantised_weights.rs"]
mod example;

use common::{assert_gives, assert_refused, devices, download, upload};
use fastrand::Rng;
use skudo::{
    DType::{self, F8E4M3, F8E5M2, F32, F64, I32},
    DynTensor, OpKind, RegionBuilder, RegionPlan, Result, Scalar, Tensor, f16,
};

#[track_caller]
fn assert_casts(from: DType, number: f64, to: DType, want: f64) {
    assert_gives(OpKind::Cast(to), from, [number.into(), Scalar::Int(0)], want);
}

#[test]
fn a_cast_rounds_once_to_even_and_saturates() {
    assert_casts(F32, 465.0, F8E4M3, 448.0);
    assert_casts(F32, f64::NEG_INFINITY, F8E4M3, -448.0);
    assert_casts(F32, f64::INFINITY, F8E5M2, 57344.0);
    assert_casts(F32, f64::NAN, F8E4M3, f64::NAN);
    assert_casts(I32, 17.0, F8E4M3, 16.0);
    assert_casts(I32, 19.0, F8E4M3, 20.0);
    assert_casts(F64, 17.0 + 2f64.powi(-40), F8E4M3, 18.0);
    assert_casts(F32, 2f64.powi(-10), F8E4M3, 0.0);
}

#[test]
fn a_region_reads_and_writes_them_but_has_no_arithmetic_on_them() -> Result<()> {
    let region = RegionBuilder::new();
    let rescaled = region.finish(&[(region.input(F8E4M3).cast(F32) * 256.0).cast(F8E5M2)])?;
    for device in devices() {
        // 1, -448 and 2^-9.
        let (input, mut out) =
            (upload(&device, F8E4M3, &[3], &[0x38, 0xfe, 1])?, DynTensor::zeros(&device, F8E5M2, &[3])?);
        RegionPlan::run_once(&device, &rescaled, &input, &mut out)?;
        assert_eq!(download(&out)?, [0x5c, 0xfb, 0x38], "{device:?}");
    }
    let region = RegionBuilder::new();
    assert_refused(region.finish(&[region.input(F8E4M3) + 1.0]), &["add", "f8e4m3"]);
    Ok(())
}

/// Small whole numbers and halves keep every sum exact, in any order.
#[test]
fn quantised_blocks_multiply_as_their_weights_do() -> Result<()> {
    let (rows, blocks, rng) = (5, 7, &mut Rng::with_seed(0));
    let x: Vec<_> = (0..32 * blocks).map(|_| f32::from(rng.i8(-9..9))).collect();
    for (bytes, product) in [(32, example::q8_0 as fn(&_, &_, &_, &mut _) -> _), (16, example::q4_0)] {
        let (mut raw, mut want) = (Vec::new(), vec![0.0; rows]);
        for block in 0..rows * blocks {
            let scale = f32::from(rng.i8(-4..4)) / 2.0;
            let codes: Vec<_> = (0..bytes).map(|_| rng.u8(..)).collect();
            raw.extend(f16::from_f32(scale).to_le_bytes().iter().chain(&codes));
            for at in 0..32 {
                let weight = if bytes == 32 {
                    codes[at] as i8
                } else {
                    ((codes[at % 16] >> (at / 16 * 4)) & 15) as i8 - 8
                };
                want[block / blocks] += f32::from(weight) * scale * x[block % blocks * 32 + at];
            }
        }
        for device in devices() {
            let (raw, x) = (
                Tensor::from_slice(&device, [raw.len()], &raw)?,
                Tensor::from_slice(&device, [x.len()], &x)?,
            );
            let mut out = Tensor::zeros(&device, [rows])?;
            product(&device, &raw, &x, &mut out)?;
            assert_eq!(out.to_vec()?, want, "{bytes} bytes a block on {device:?}");
        }
    }
    example::main()
}
