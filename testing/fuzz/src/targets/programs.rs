//! An IR program is refused, or gives the same results fused as unfused.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use libfuzzer_sys::arbitrary::Unstructured;
use skudo::{
    DType, Device, DynTensor,
    ir::{IntOperationIr::*, *},
};

/// The most elements in a tensor of a program that is run, and not only planned.
const LARGEST: usize = 4096;

pub fn program_json(input: &[u8]) -> Result<()> {
    let program = from_json(input)?;
    assert_eq!(from_json(to_json(&program)).unwrap().len(), program.len());
    check(&program)
}

/// Builds programs that are mostly valid, which mutated JSON seldom is.
pub fn programs(input: &[u8]) -> Result<()> {
    let input = &mut Unstructured::new(input);
    let dtype = *input.choose(&DType::ALL)?;
    let (mut tensors, mut program) = (Vec::new(), Vec::new());
    for id in 0..input.int_in_range(1..=4)? {
        let extents = [3, 1, 3, 1, 2, 0, 17, 1 << 31, usize::MAX];
        let shape = (0..input.int_in_range(0..=3)?).map(|_| input.choose(&extents).copied());
        tensors.push(TensorIr::uninit(TensorId::new(id), shape.collect::<Result<Vec<_>, _>>()?, dtype));
    }
    while !input.is_empty() {
        let fresh = tensors.len() as u64;
        let id = TensorId::new(if input.ratio(1, 64)? { input.int_in_range(0..=fresh)? } else { fresh });
        let operation = operation(input, &tensors, || id)?;
        tensors.push(operands(&operation).1.clone());
        program.push(operation);
    }
    check(&program)
}

fn operation(
    input: &mut Unstructured,
    tensors: &[TensorIr],
    id: impl FnOnce() -> TensorId,
) -> Result<IntOperationIr> {
    let mut operand = || -> Result<TensorIr> {
        let tensor = input.choose(tensors)?;
        Ok(if input.arbitrary()? { tensor.last_use() } else { tensor.read_only() })
    };
    let (lhs, rhs) = (operand()?, operand()?);
    Ok(match input.int_in_range(0..=12)? {
        kind @ 0..5 => {
            let kinds = [BitwiseAnd, BitwiseOr, BitwiseXor, BitwiseLeftShift, BitwiseRightShift];
            kinds[kind](BinaryOpIr::create(lhs, rhs, id)?)
        }
        kind @ 5..10 => {
            let kinds = [
                BitwiseAndScalar,
                BitwiseOrScalar,
                BitwiseXorScalar,
                BitwiseLeftShiftScalar,
                BitwiseRightShiftScalar,
            ];
            kinds[kind - 5](ScalarOpIr::create(lhs, ScalarIr::Int(input.arbitrary::<i8>()?.into()), id))
        }
        10 => BitwiseNot(UnaryOpIr::create(lhs, id)),
        11 => IntoFloat(CastOpIr::create(lhs, *input.choose(&DType::ALL)?, id)),
        _ => Matmul(MatmulOpIr::create(lhs, rhs, id)?),
    })
}

/// What an operation reads, and what it writes.
fn operands(operation: &IntOperationIr) -> (Vec<&TensorIr>, &TensorIr) {
    match operation {
        IntoFloat(CastOpIr { input, out }) | BitwiseNot(UnaryOpIr { input, out }) => (vec![input], out),
        Matmul(op) => (vec![&op.lhs, &op.rhs], &op.out),
        BitwiseAnd(op) | BitwiseOr(op) | BitwiseXor(op) | BitwiseLeftShift(op) | BitwiseRightShift(op) => {
            (vec![&op.lhs, &op.rhs], &op.out)
        }
        BitwiseAndScalar(op)
        | BitwiseOrScalar(op)
        | BitwiseXorScalar(op)
        | BitwiseLeftShiftScalar(op)
        | BitwiseRightShiftScalar(op) => (vec![&op.lhs], &op.out),
    }
}

fn check(program: &[IntOperationIr]) -> Result<()> {
    let (device, mut first_seen) = (Device::cpu(), BTreeMap::new());
    for (reads, out) in program.iter().map(operands) {
        for tensor in reads.into_iter().chain([out]) {
            first_seen.entry(tensor.id).or_insert(tensor);
        }
    }
    let inputs = || first_seen.values().filter(|tensor| tensor.status != TensorStatus::NotInit);
    let ids = || inputs().map(|tensor| tensor.id);
    let plans =
        [ProgramPlan::select(&device, program, ids()), ProgramPlan::select_unfused(&device, program, ids())];
    let count = |tensor: &TensorIr| {
        tensor.shape.dims.iter().fold(1usize, |count, &extent| count.saturating_mul(extent))
    };
    ensure!(first_seen.values().all(|tensor| count(tensor) <= LARGEST));
    assert_eq!(plans[0].is_ok(), plans[1].is_ok());

    let fill = |tensor: &&TensorIr| {
        let (dtype, mut rng) = (tensor.dtype.stored(), fastrand::Rng::with_seed(tensor.id.value()));
        let bytes = dtype.pack((0..count(tensor)).map(|_| rng.u64(..) >> rng.u32(..64)));
        DynTensor::from_bytes(&device, dtype, &tensor.shape.dims, &bytes)
    };
    let results = |mut plan: ProgramPlan| -> Result<Vec<Vec<u8>>> {
        let outputs = plan.run_allocating(inputs().map(fill).collect::<Result<Vec<_>, _>>()?).unwrap();
        outputs.iter().map(|tensor| Ok(tensor.to_bytes()?.into_owned())).collect()
    };
    let [fused, unfused] = plans;
    assert_eq!(results(fused?)?, results(unfused?)?);
    Ok(())
}
