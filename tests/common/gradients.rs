//! Runs a gradient on row-major tensors.

use skudo::{DType, Device, DynGradientPlan, DynTensor, Gradient, KernelSku, OpKind, Result, Tensor};
use skudo_reference::{Checker, gradient_samples};

use super::{download, op_of, upload, weights};

/// The bits of `da` and `db`, given the shape and the bits of `a`, `b` and `dy`.
pub fn run(
    device: &Device,
    op: OpKind,
    dtype: DType,
    inputs: [(&[usize], &[u64]); 3],
    weight: f64,
) -> Result<[Vec<u64>; 2]> {
    let [a, b, dy] = inputs.map(|(shape, bits)| upload(device, dtype, shape, bits));
    let (a, b, dy) = (a?, b?, dy?);
    let [da, db] = [0, 1].map(|side| DynTensor::zeros(device, dtype, inputs[side].0));
    let (mut da, mut db) = (da?, db?);
    let wanted = [da.layout(), db.layout()].map(Gradient::Write);
    let plan = DynGradientPlan::select(device, op, dtype, [a.layout(), b.layout(), dy.layout()], wanted)?;
    let (weight, gradients) = (op.takes_weight().then_some(weight.into()), [da.view_mut(), db.view_mut()]);
    plan.run(
        (&a, &b, &dy),
        weight,
        gradients.map(Some),
        &mut dirty_workspace(device, plan.workspace_size())?,
    )?;
    Ok([download(&da)?, download(&db)?])
}

/// It is full of NaNs, which spoil any sum that reads them.
pub fn dirty_workspace(device: &Device, bytes: usize) -> Result<Tensor<u8, 1>> {
    Tensor::from_slice(device, [bytes], &vec![0xff; bytes])
}

pub fn assert_terms_match_the_reference(device: &Device, sku: &KernelSku) {
    let samples = gradient_samples(sku.dtype.input, 301, 1);
    let shape = [samples[0].len()];
    for &weight in weights(sku) {
        let inputs = samples.each_ref().map(|bits| (&shape[..], &bits[..]));
        let sides = run(device, op_of(sku), sku.dtype.input, inputs, weight);
        let ([da, db], checker) =
            (sides.unwrap_or_else(|error| panic!("{sku}: {error}")), Checker::new(sku, weight));
        let judged = (0..shape[0]).filter_map(|at| {
            let verdict = checker.check_terms(samples.each_ref().map(|bits| bits[at]), &[da[at], db[at]]);
            verdict.unwrap_or_else(|mismatch| panic!("{sku}, {device:?}: {mismatch}"))
        });
        let judged = judged.count();
        assert!(judged > shape[0] / 2, "{sku}: only {judged} of {shape:?} samples have a bound");
    }
}
