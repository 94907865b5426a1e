//! Programs give what the model does, fused or not.

use std::{collections::HashSet, thread};

use skudo::{
    DType::{self, *},
    Device,
    ir::{IntOperationIr::*, *},
};

use super::{
    model::assert_matches,
    recorder::{BINARY, Outcome, Recorder, SCALAR, mentions},
};
use crate::common::{devices, devices_with};

const INTEGERS: [DType; 8] = [I8, I16, I32, I64, U8, U16, U32, U64];

#[test]
fn every_variant_runs_on_every_integer_dtype() -> Outcome {
    for dtype in INTEGERS {
        for device in devices_with(dtype) {
            assert_matches(&device, &Recorder::every_variant(dtype))?;
        }
    }
    Ok(())
}

#[test]
fn into_float_reaches_every_float_dtype() -> Outcome {
    let mut recorder = Recorder::default();
    let x = recorder.input(I16, &[37]);
    for float in [DTypeIr::F16, DTypeIr::BF16, DTypeIr::F32, DTypeIr::Flex32, DTypeIr::F64] {
        recorder.float(&x, float);
    }
    devices_with(F64).iter().try_for_each(|device| assert_matches(device, &recorder).map(drop))
}

#[test]
fn tensors_may_be_empty_or_have_no_axis_or_eight() -> Outcome {
    let mut recorder = Recorder::default();
    for shape in [&[][..], &[3, 0], &[2, 1, 2, 1, 2, 1, 2, 3]] {
        let x = recorder.input(I32, shape);
        let inverse = recorder.not(&x);
        recorder.scalar(BitwiseXorScalar, &inverse, -9);
    }
    let [wide, tall] = [[2, 0], [0, 3]].map(|shape| recorder.input(I32, &shape));
    let wide = recorder.not(&wide);
    let zeros = recorder.matmul(&wide, &tall);
    recorder.not(&zeros);
    devices().iter().try_for_each(|device| assert_matches(device, &recorder).map(drop))
}

#[test]
fn one_operation_may_read_a_tensor_twice_at_its_last_use() -> Outcome {
    let mut recorder = Recorder::default();
    let x = recorder.input(U8, &[4, 4]);
    let y = recorder.not(&x);
    let y = recorder.binary(BitwiseOr, &y, &y.read_only());
    let y = recorder.matmul(&y.read_only(), &y);
    let y = recorder.binary(BitwiseAnd, &y, &y);
    recorder.not(&y);
    devices().iter().try_for_each(|device| assert_matches(device, &recorder).map(drop))
}

#[test]
fn random_programs_match_the_model() -> Outcome {
    for seed in 0..300 {
        let dtype = INTEGERS[seed as usize % INTEGERS.len()];
        let recorder = random_program(&mut fastrand::Rng::with_seed(seed), dtype);
        // A GPU compiles each region, so it gets only the first few.
        for device in if seed < 3 { devices_with(dtype) } else { vec![Device::cpu()] } {
            assert_matches(&device, &recorder)?;
        }
    }
    Ok(())
}

#[test]
fn a_plan_runs_on_another_thread_and_serially() -> Outcome {
    let mut recorder = Recorder::default();
    let x = recorder.input(U8, &[3]);
    recorder.not(&x);
    let mut plan = ProgramPlan::select(&Device::cpu(), &recorder.program, [x.id])?.serial();
    let run = thread::spawn(move || plan.run_allocating(skudo::TensorRef::from(&[0u8, 1, 255][..])));
    assert_eq!(*run.join().unwrap()?[0].to_bytes()?, [255, 254, 0]);
    Ok(())
}

/// Operands are mostly recent results, with shapes that all broadcast together.
fn random_program(rng: &mut fastrand::Rng, dtype: DType) -> Recorder {
    let mut recorder = Recorder::default();
    let shapes: [&[usize]; 6] = [&[], &[5], &[5, 1], &[5, 5], &[2, 1, 5], &[2, 5, 5]];
    let mut pool: Vec<_> =
        (0..rng.usize(1..20)).map(|_| recorder.input(dtype, shapes[rng.usize(..6)])).collect();
    for _ in 0..rng.usize(20..60) {
        let reach = if rng.bool() { 2 } else { pool.len() };
        let [a, b] = [(); 2].map(|()| pool[rng.usize(pool.len().saturating_sub(reach)..pool.len())].clone());
        let is_square = |tensor: &TensorIr| tensor.shape.dims.ends_with(&[5, 5]);
        // Xor comes most often, since it loses no bits.
        let kind = rng.usize(..10).saturating_sub(5);
        let result = match rng.usize(..10) {
            0 | 1 if is_square(&a) && is_square(&b) => recorder.matmul(&a, &b),
            2 => recorder.not(&a),
            3 => {
                recorder.float(&a, [F16, F32][rng.usize(..2)]);
                continue;
            }
            4..7 => recorder.scalar(SCALAR[kind], &a, rng.i64(1..6)),
            _ => recorder.binary(BINARY[kind.min(2)], &a, &b),
        };
        pool.push(result.read_only());
    }
    // Most tensors are given up where they are last read.
    let mut read_later = HashSet::new();
    for operand in recorder.program.iter_mut().rev().flat_map(|operation| mentions(operation).0) {
        if read_later.insert(operand.id) && rng.usize(..8) != 0 {
            operand.status = TensorStatus::ReadWrite;
        }
    }
    recorder
}
