//! Each bad program or run is refused with the operation's position and the cause, before anything runs.

use std::iter;

use skudo::{
    DType::{self, F32, I32, U8},
    Device, DynTensor, Error, Tensor,
    ir::{IntOperationIr::*, *},
};

use super::recorder::{Outcome, Recorder, mentions};
use crate::common::{devices, gpus};

/// Inputs 0 and 1, then `2 = !0`, `3 = 2 ^ 5`, `4 = 3 & 0`, `5 = 4 @ 1` and `6 = float(5)`.
fn sound() -> Recorder {
    let mut recorder = Recorder::default();
    let (x, weights) = (recorder.input(I32, &[2, 3]), recorder.input(I32, &[3, 4]));
    let y = recorder.not(&x);
    let y = recorder.scalar(BitwiseXorScalar, &y, 5);
    let y = recorder.binary(BitwiseAnd, &y, &x);
    let y = recorder.matmul(&y, &weights);
    recorder.float(&y, F32);
    recorder
}

#[track_caller]
fn assert_names(error: IrError, position: usize, words: &str) {
    let message = error.to_string();
    assert_eq!(error.position(), Some(position), "{message}");
    assert!(message.starts_with(&format!("operation {position}")) && message.contains(words), "{message}");
}

#[track_caller]
fn assert_refused(recorder: &Recorder, position: usize, words: &str) {
    for device in devices() {
        assert_names(
            ProgramPlan::select(&device, &recorder.program, recorder.input_ids()).unwrap_err(),
            position,
            words,
        );
    }
}

/// Spoils the last operand of one operation.
#[track_caller]
fn bad_operand(position: usize, spoil: impl Fn(&mut TensorIr), words: &str) {
    let mut recorder = sound();
    spoil(mentions(&mut recorder.program[position]).0.pop().unwrap());
    assert_refused(&recorder, position, words);
}

#[track_caller]
fn bad_result(position: usize, spoil: impl Fn(&mut TensorIr), words: &str) {
    let mut recorder = sound();
    spoil(mentions(&mut recorder.program[position]).1);
    assert_refused(&recorder, position, words);
}

fn id(value: u64) -> impl Fn(&mut TensorIr) {
    move |tensor| tensor.id = TensorId::new(value)
}

fn shape(dims: &[usize]) -> impl Fn(&mut TensorIr) {
    move |tensor| tensor.shape = dims.into()
}

fn dtype(dtype: DType) -> impl Fn(&mut TensorIr) {
    move |tensor| tensor.dtype = dtype.into()
}

#[test]
fn an_id_that_is_unknown_or_not_yet_written() {
    bad_operand(2, id(99), "BitwiseAnd: tensor 99 is neither an input nor written by an earlier operation");
    bad_operand(1, id(4), "tensor 4 is neither");
    bad_operand(1, id(3), "tensor 3 is neither");
}

#[test]
fn a_use_after_the_last_use() {
    bad_operand(2, id(2), "tensor 2 had its last use in operation 1");
    let mut recorder = sound();
    mentions(&mut recorder.program[0]).0[0].status = TensorStatus::ReadWrite;
    assert_refused(&recorder, 2, "tensor 0 had its last use in operation 0");
}

#[test]
fn an_id_that_is_written_twice() {
    bad_result(2, id(2), "tensor 2 was already written by operation 0");
    bad_result(2, id(3), "tensor 3 was already written by operation 1");
    bad_result(1, id(0), "tensor 0 is an input");
    bad_result(1, id(1), "tensor 1 is an input");
    let twice = ProgramPlan::select(&Device::cpu(), &sound().program, [0, 1, 0].map(TensorId::new));
    assert!(matches!(twice.unwrap_err().cause(), Cause::InputTwice { id } if id.value() == 0));
}

#[test]
fn a_status_out_of_place() {
    bad_operand(1, |tensor| tensor.status = TensorStatus::NotInit, "tensor 2 has status NotInit");
    bad_result(1, |tensor| tensor.status = TensorStatus::ReadOnly, "tensor 3 has status ReadOnly");
}

#[test]
fn a_shape_that_disagrees() {
    bad_operand(
        2,
        shape(&[1, 3]),
        "tensor 0 is declared with shape [1, 3], but it was first declared with shape [2, 3]",
    );
    bad_operand(1, shape(&[3, 2]), "first declared with shape [2, 3]");
    for position in 0..5 {
        bad_result(
            position,
            shape(&[2, 2, 3]),
            "declared with shape [2, 2, 3], but the operation gives shape [2, ",
        );
    }
    bad_operand(2, |tensor| *tensor = sound().inputs[1].clone(), "shapes [2, 3] and [3, 4] do not broadcast");
}

#[test]
fn inner_dimensions_that_differ() {
    bad_operand(3, shape(&[5, 4]), "Matmul: matmul cannot multiply shapes [2, 3] and [5, 4]");
    bad_operand(3, shape(&[3]), "cannot multiply shapes [2, 3] and [3]");
}

#[test]
fn a_dtype_that_disagrees_or_is_unsupported() {
    bad_operand(1, dtype(U8), "tensor 2 is declared as u8, but it was first declared with i32");
    bad_operand(3, dtype(U8), "its operands are i32 and u8");
    bad_result(2, dtype(U8), "tensor 4 is declared as u8, but the operation gives i32");
    bad_result(4, dtype(U8), "IntoFloat: tensor 6 is declared as u8, but the operation needs a float dtype");
    bad_operand(0, dtype(F32), "tensor 0 is declared as f32, but the operation needs an integer dtype");
    bad_operand(
        0,
        |tensor| tensor.dtype = DTypeIr::Bool(BoolStore::U32),
        "bool(u32), but the operation needs an integer",
    );
}

#[test]
fn a_scalar_that_does_not_fit() {
    for scalar in
        [ScalarIr::Int(1 << 31), ScalarIr::UInt(u64::MAX), ScalarIr::Float(0.5), ScalarIr::Float(f64::NAN)]
    {
        let mut recorder = sound();
        let BitwiseXorScalar(ir) = &mut recorder.program[1] else { unreachable!() };
        ir.rhs = scalar;
        assert_refused(&recorder, 1, "i32 cannot hold the scalar");
    }
}

#[test]
fn too_many_axes_elements_or_operations() {
    bad_operand(3, shape(&[1; 9]), "rank 9 has too many axes; the most is 8");
    bad_operand(3, shape(&[3, usize::MAX]), "overflows");
    let program = sound().program;
    let too_long = ProgramPlan::select(&Device::cpu(), iter::repeat_n(&program[0], MAX_OPERATIONS + 1), []);
    assert_names(too_long.unwrap_err(), MAX_OPERATIONS, "at most 10000000 operations");
}

#[test]
fn a_shape_too_large_to_allocate() -> Outcome {
    let mut recorder = Recorder::default();
    let [tall, wide, next] =
        [[1 << 26, 0], [0, 1 << 26], [1 << 26, 0]].map(|shape| recorder.input(U8, &shape));
    recorder.not(&tall);
    let huge = recorder.matmul(&tall, &wide);
    for device in devices() {
        let inputs = recorder.inputs.iter().map(|input| DynTensor::zeros(&device, U8, &input.shape.dims));
        let inputs: Vec<_> = inputs.collect::<Result<_, _>>()?;
        let as_output = ProgramPlan::select(&device, &recorder.program, recorder.input_ids())
            .and_then(|mut plan| plan.run_allocating(inputs));
        assert_names(as_output.unwrap_err(), 1, &(1u64 << 52).to_string());
    }
    recorder.matmul(&huge, &next);
    assert_refused(&recorder, 1, &(1u64 << 52).to_string());
    Ok(())
}

#[test]
fn data_that_disagrees_leaves_the_outputs_alone() -> Outcome {
    let recorder = sound();
    for device in devices() {
        let mut plan = ProgramPlan::select(&device, &recorder.program, recorder.input_ids())?;
        let zeros = |dtype, shape| DynTensor::zeros(&device, dtype, shape);
        let (x, weights) = (zeros(I32, &[2, 3])?, zeros(I32, &[3, 4])?);
        let mut out = Tensor::from_slice(&device, [2, 4], &[7f32; 8])?;

        let error = plan.run((&x, zeros(U8, &[3, 4])?), &mut out).unwrap_err();
        assert_names(error, 3, "tensor 1 is declared as i32, but its data has u8");
        let error = plan.run((&x, zeros(I32, &[12])?), &mut out).unwrap_err();
        assert_names(error, 3, "tensor 1 is declared with shape [3, 4], but its data has shape [12]");
        let transposed = Tensor::<i32, 2>::zeros(&device, [4, 3])?;
        assert_names(
            plan.run((&x, transposed.view().transpose(0, 1)?), &mut out).unwrap_err(),
            3,
            "strides [1, 3]",
        );
        assert_names(plan.run((&x, 1), &mut out).unwrap_err(), 3, "but got a number");
        assert_names(plan.run((&x, &weights), &mut zeros(F32, &[4, 2])?).unwrap_err(), 4, "tensor 6");
        let error = plan.run(&x, &mut out).unwrap_err();
        assert!(matches!(error.cause(), Cause::Plan(Error::Count { expected: 2, given: 1, .. })));
        assert!(plan.run((&x, &weights), (&mut out, &mut zeros(F32, &[2, 4])?)).is_err());
        assert_eq!(out.to_vec()?, [7.0; 8]);

        plan.run((&x, &weights), &mut out)?;
        assert_eq!(out.to_vec()?, [0.0; 8]);
    }
    Ok(())
}

#[test]
fn data_on_another_device() -> Outcome {
    let recorder = sound();
    for gpu in gpus() {
        let inputs = [DynTensor::zeros(&gpu, I32, &[2, 3])?, DynTensor::zeros(&Device::cpu(), I32, &[3, 4])?];
        let mut plan = ProgramPlan::select(&gpu, &recorder.program, recorder.input_ids())?;
        assert_names(plan.run_allocating(inputs).unwrap_err(), 3, "input 1 is on cpu");
    }
    Ok(())
}

#[test]
fn constructors_refuse_operands_that_do_not_go_together() {
    let tensor = |shape: [usize; 2], dtype: DType| TensorIr::uninit(TensorId::new(0), shape, dtype);
    let (x, unused) = (|| tensor([2, 3], I32), || unreachable!("a refusal takes no id"));
    assert!(matches!(BinaryOpIr::create(x(), tensor([2, 4], I32), unused), Err(Error::Broadcast { .. })));
    assert!(matches!(BinaryOpIr::create(x(), tensor([2, 3], U8), unused), Err(Error::MixedDTypes { .. })));
    assert!(matches!(MatmulOpIr::create(x(), x(), unused), Err(Error::MatmulShapes { .. })));
    assert!(matches!(MatmulOpIr::create(x(), tensor([3, 2], U8), unused), Err(Error::MixedDTypes { .. })));
}
