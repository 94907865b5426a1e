//! Memory follows the live tensors.

use skudo::{
    AnyOperand,
    DType::{I32, U8},
    Device, InPlace, InPlaceOf, Tensor,
    ir::{IntOperationIr::*, ProgramPlan},
};

use super::{
    model::{assert_matches, bits, interpret, random_inputs, upload},
    recorder::{Outcome, Recorder},
};
use crate::common::devices;

fn scratch_bytes(recorder: &Recorder) -> Outcome<[usize; 2]> {
    let unfused = ProgramPlan::select_unfused(&Device::cpu(), &recorder.program, recorder.input_ids())?;
    Ok([assert_matches(&Device::cpu(), recorder)?.scratch_bytes(), unfused.scratch_bytes()])
}

#[test]
fn a_chain_works_in_place_in_its_output() -> Outcome {
    let mut recorder = Recorder::default();
    let x = recorder.input(I32, &[100]);
    (0..600).fold(x, |x, number| recorder.scalar(BitwiseXorScalar, &x, number * number));
    assert_eq!(scratch_bytes(&recorder)?, [0, 0]);
    Ok(())
}

#[test]
fn a_hundred_thousand_operations_need_what_a_hundred_do() -> Outcome {
    let rounds = |count: usize| {
        let mut recorder = Recorder::default();
        let (x, weights) = (recorder.input(U8, &[1, 2]), recorder.input(U8, &[2, 2]));
        (0..count).fold(x, |x, round| {
            let product = recorder.matmul(&x, &weights);
            let high = recorder.scalar(BitwiseRightShiftScalar, &product.read_only(), 3);
            let mixed = recorder.binary(BitwiseXor, &product, &high);
            recorder.scalar(BitwiseXorScalar, &mixed, round as i64 % 251)
        });
        recorder
    };
    // A product cannot overwrite its operand, so two tensors of two bytes take turns.
    assert_eq!([scratch_bytes(&rounds(25))?, scratch_bytes(&rounds(25_000))?], [[4, 4]; 2]);
    Ok(())
}

#[test]
fn results_of_many_sizes_share_buffers() -> Outcome {
    let mut recorder = Recorder::default();
    let mut sum = recorder.input(U8, &[1, 1]);
    for len in 600..700 {
        let (row, column) = (recorder.input(U8, &[1, len]), recorder.input(U8, &[len, 1]));
        let wide = recorder.binary(BitwiseXor, &sum, &row);
        sum = recorder.matmul(&wide, &column);
    }
    assert_eq!(scratch_bytes(&recorder)?, [700, 700]);
    Ok(())
}

#[test]
fn a_small_result_that_lives_long_holds_no_large_buffer() -> Outcome {
    let mut recorder = Recorder::default();
    let (row, column) = (recorder.input(U8, &[1, 1000]), recorder.input(U8, &[1000, 1]));
    let dot = |number| {
        let wide = recorder.scalar(BitwiseXorScalar, &row, number);
        recorder.matmul(&wide, &column)
    };
    let dots: Vec<_> = (0..50).map(dot).collect();
    dots.into_iter().reduce(|sum, dot| recorder.binary(BitwiseXor, &sum, &dot));
    assert_eq!(scratch_bytes(&recorder)?, [1049, 1049]);
    Ok(())
}

#[test]
fn an_input_that_is_given_up_becomes_the_output() -> Outcome {
    let mut recorder = Recorder::default();
    let (x, weights) = (recorder.input(I32, &[5, 5]), recorder.input(I32, &[5, 5]));
    let inverse = recorder.not(&x.last_use());
    let product = recorder.matmul(&inverse, &weights);
    recorder.not(&product);
    let data = random_inputs(&recorder, 3);
    for device in devices() {
        let mut plan = ProgramPlan::select(&device, &recorder.program, recorder.input_ids())?;
        let [mut x, weights] = upload(&device, &recorder, &data)?.try_into().unwrap();
        plan.run((InPlace, &weights), &mut x)?;
        assert!(interpret(&recorder, &data).into_values().eq([bits(&x)]), "on {device}");
    }
    Ok(())
}

#[test]
fn an_input_is_overwritten_by_its_last_reader_only_if_that_is_elementwise() -> Outcome {
    let mut recorder = Recorder::default();
    let [a, b, row] = [&[1, 1][..], &[1, 1], &[1]].map(|shape| recorder.input(I32, shape));
    recorder.matmul(&a, &a);
    recorder.binary(BitwiseXor, &b, &row);
    let device = Device::cpu();
    let mut plan = ProgramPlan::select(&device, &recorder.program, recorder.input_ids())?;
    let matrix = |value| Tensor::from_slice(&device, [1, 1], &[value]);
    let (five, mut first, mut second) = (matrix(5)?, matrix(3)?, matrix(6)?);
    let one = Tensor::from_slice(&device, [1], &[1])?;

    let [five, one] = [five.view().into(), one.view().into()].map(AnyOperand::Tensor);
    let of = AnyOperand::InPlaceOf;
    for (inputs, words) in [
        ([of(0), five, one], "operation 0, Matmul: input 0 cannot be in place of output 0: it is still read"),
        (
            [five, of(0), one],
            "operation 1, BitwiseXor: input 1 cannot be in place of output 0: it is still read",
        ),
        ([five, five, of(1)], "their shapes or dtypes differ"),
        ([five, of(2), one], "there is no such output"),
    ] {
        let message = plan.run(inputs, [&mut first, &mut second]).unwrap_err().to_string();
        assert!(message.contains(words), "{message}");
    }
    assert!(plan.run_allocating((five, InPlaceOf(1), one)).is_err());
    plan.run((InPlaceOf(1), InPlaceOf(1), one), [&mut first, &mut second])?;
    assert_eq!([first.to_vec()?, second.to_vec()?], [[36], [7]]);
    Ok(())
}
