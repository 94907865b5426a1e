//! A slow interpreter on whole numbers, which plans are compared with. It keeps every tensor apart.

use std::collections::BTreeMap;

use skudo::{
    DType, Device, DynTensor, Scalar,
    ir::{IntOperationIr::*, *},
};

use super::recorder::{Outcome, Recorder, mentions};

/// Each tensor's elements, as bits.
pub type Data = BTreeMap<TensorId, Vec<u64>>;

pub fn random_inputs(recorder: &Recorder, seed: u64) -> Data {
    let mut rng = fastrand::Rng::with_seed(seed);
    let mut random = |input: &TensorIr| {
        let len = input.shape.dims.iter().product();
        (0..len).map(|_| input.dtype.stored().truncate(rng.u64(..))).collect()
    };
    recorder.inputs.iter().map(|input| (input.id, random(input))).collect()
}

pub fn upload(device: &Device, recorder: &Recorder, data: &Data) -> Outcome<Vec<DynTensor>> {
    let tensors = recorder.inputs.iter().map(|TensorIr { id, shape, dtype, .. }| {
        let dtype = dtype.stored();
        Ok(DynTensor::from_bytes(device, dtype, &shape.dims, &dtype.pack(data[id].iter().copied()))?)
    });
    tensors.collect()
}

pub fn bits(tensor: &DynTensor) -> Vec<u64> {
    tensor.dtype().unpack(&tensor.to_bytes().unwrap()).collect()
}

/// Runs a fused and an unfused plan twice each on new data, and returns the fused one.
#[track_caller]
pub fn assert_matches(device: &Device, recorder: &Recorder) -> Outcome<ProgramPlan> {
    let mut fused = ProgramPlan::select(device, &recorder.program, recorder.input_ids())?;
    let mut unfused = ProgramPlan::select_unfused(device, &recorder.program, recorder.input_ids())?;
    for seed in [1, 2] {
        let data = random_inputs(recorder, seed);
        let (inputs, want) = (upload(device, recorder, &data)?, interpret(recorder, &data));
        for plan in [&mut unfused, &mut fused] {
            let outputs = plan.run_allocating(inputs.as_slice())?;
            let got: Data = plan.outputs().map(|output| output.id).zip(outputs.iter().map(bits)).collect();
            assert_eq!(got, want, "{plan:?} on {device:?}");
        }
        assert!(inputs.iter().map(bits).eq(data.into_values()), "an input was written on {device:?}");
    }
    Ok(fused)
}

/// The results that have no last use.
pub fn interpret(recorder: &Recorder, inputs: &Data) -> Data {
    let mut data = inputs.clone();
    for mut operation in recorder.program.iter().cloned() {
        let result = evaluate(&operation, &data);
        let (operands, out) = mentions(&mut operation);
        for operand in operands.iter().filter(|operand| operand.status == TensorStatus::ReadWrite) {
            data.remove(&operand.id);
        }
        data.insert(out.id, result);
    }
    data.retain(|id, _| !inputs.contains_key(id));
    data
}

fn evaluate(operation: &IntOperationIr, data: &Data) -> Vec<u64> {
    let at = |tensor: &TensorIr, index: &[usize]| {
        let dims = &tensor.shape.dims;
        let own = dims.iter().zip(&index[index.len() - dims.len()..]);
        let place = own.fold(0, |place, (extent, step)| place * extent + step % extent);
        whole(Scalar::from_bits(data[&tensor.id][place], tensor.dtype.stored()))
    };
    let binary = |ir: &BinaryOpIr, op: fn(i128, i128) -> i128| {
        fill(&ir.out, |index| op(at(&ir.lhs, index), at(&ir.rhs, index)))
    };
    let scalar = |ir: &ScalarOpIr, op: fn(i128, i128) -> i128| {
        fill(&ir.out, |index| op(at(&ir.lhs, index), whole(ir.rhs.into())))
    };
    match operation {
        BitwiseAnd(ir) => binary(ir, |a, b| a & b),
        BitwiseAndScalar(ir) => scalar(ir, |a, b| a & b),
        BitwiseOr(ir) => binary(ir, |a, b| a | b),
        BitwiseOrScalar(ir) => scalar(ir, |a, b| a | b),
        BitwiseXor(ir) => binary(ir, |a, b| a ^ b),
        BitwiseXorScalar(ir) => scalar(ir, |a, b| a ^ b),
        BitwiseLeftShift(ir) => binary(ir, |a, b| a << count(b)),
        BitwiseLeftShiftScalar(ir) => scalar(ir, |a, b| a << count(b)),
        BitwiseRightShift(ir) => binary(ir, |a, b| a >> count(b)),
        BitwiseRightShiftScalar(ir) => scalar(ir, |a, b| a >> count(b)),
        BitwiseNot(ir) => fill(&ir.out, |index| !at(&ir.input, index)),
        IntoFloat(ir) => fill(&ir.out, |index| at(&ir.input, index)),
        Matmul(ir) => fill(&ir.out, |index| {
            let (batch, &[row, column]) = index.split_last_chunk().unwrap();
            let term = |k| {
                at(&ir.lhs, &[batch, &[row, k]].concat())
                    .wrapping_mul(at(&ir.rhs, &[batch, &[k, column]].concat()))
            };
            (0..*ir.lhs.shape.dims.last().unwrap()).map(term).fold(0, i128::wrapping_add)
        }),
    }
}

/// Shifting by 64 leaves nothing of any dtype.
fn count(count: i128) -> i128 {
    if (0..64).contains(&count) { count } else { 64 }
}

fn whole(scalar: Scalar) -> i128 {
    let Scalar::Int(value) = scalar else { panic!("{scalar} is not an integer") };
    value
}

fn fill(out: &TensorIr, element: impl Fn(&[usize]) -> i128) -> Vec<u64> {
    let (dims, dtype): (_, DType) = (&out.shape.dims, out.dtype.stored());
    let result = |mut place: usize| {
        let mut index = dims.clone();
        for step in index.iter_mut().rev() {
            (*step, place) = (place % *step, place / *step);
        }
        match element(&index) {
            value if dtype.is_float() => Scalar::Int(value).to_bits(dtype).unwrap(),
            value => dtype.truncate(value as u64),
        }
    };
    (0..dims.iter().product()).map(result).collect()
}
