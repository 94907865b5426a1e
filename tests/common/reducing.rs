//! Runs reductions, and regions that reduce, on row-major tensors.

use fastrand::Rng;
use skudo::{
    AnyOperand, DType, Device, DynReducePlan, DynTensor, ElementwiseRegion, IntoAxes, KernelSku, OpKind,
    Plan, ReduceKind, Result, Scalar,
};
use skudo_reference::{EPS, check_row, row_sample};

use super::{download, gradients::dirty_workspace, op_of, upload};

pub fn floats(device: &Device, dtype: DType, shape: &[usize], values: &[f64]) -> Result<DynTensor> {
    let bits = values.iter().map(|&value| Scalar::Float(value).to_bits(dtype));
    upload(device, dtype, shape, &bits.collect::<Result<Vec<_>>>()?)
}

pub fn values(tensor: &DynTensor) -> Result<Vec<f64>> {
    Ok(download(tensor)?.into_iter().map(|bits| Scalar::from_bits(bits, tensor.dtype()).to_f64()).collect())
}

pub fn reduce(
    device: &Device,
    kind: ReduceKind,
    axes: impl IntoAxes + Copy,
    x: &DynTensor,
) -> Result<DynTensor> {
    let shape = ElementwiseRegion::of(kind, x.dtype())?.over(axes)?.output_shapes(&[x.layout().shape()])?;
    let mut out = DynTensor::zeros(device, OpKind::from(kind).output(x.dtype()), &shape[0])?;
    let plan = DynReducePlan::select(device, kind, x.dtype(), axes, [x.layout(), out.layout()])?;
    plan.run(x, &mut out, &mut dirty_workspace(device, plan.workspace_size())?)?;
    Ok(out)
}

/// A region's plan for these tensors, and its outputs. Any scalars follow the tensors, and are [`EPS`].
pub fn run(
    device: &Device,
    region: &ElementwiseRegion,
    inputs: &[&DynTensor],
) -> Result<(Plan, Vec<DynTensor>)> {
    let layouts: Vec<_> = inputs.iter().map(|input| input.layout()).collect();
    let shapes = region.output_shapes(&layouts.iter().map(|layout| layout.shape()).collect::<Vec<_>>())?;
    let outputs = region.outputs().zip(shapes).map(|(dtype, shape)| DynTensor::zeros(device, dtype, &shape));
    let mut outputs = outputs.collect::<Result<Vec<_>>>()?;
    let plan = Plan::select(device, region, layouts, outputs.iter().map(DynTensor::layout))?;
    let mut operands: Vec<_> = inputs.iter().map(|input| AnyOperand::Tensor(input.view())).collect();
    operands.resize(region.inputs().len(), AnyOperand::Number(EPS.into()));
    plan.run_with_workspace(
        operands,
        &mut outputs[..],
        &mut dirty_workspace(device, plan.workspace_size())?,
    )?;
    Ok((plan, outputs))
}

/// Short rows, rows of several blocks, and a row that takes several strips or groups.
pub fn assert_rows_match_the_reference(device: &Device, sku: &KernelSku) -> Result<()> {
    let (op, dtype, rng) = (op_of(sku), sku.dtype.input, &mut Rng::with_seed(14));
    for [count, len] in [[67, 3], [3, 1], [5, 777], [1, 17_011]] {
        let x: Vec<_> = (0..count).flat_map(|_| row_sample(sku, len, rng)).collect();
        let others: Vec<_> = (1..op.operands()).map(|_| row_sample(sku, len, rng)).collect();
        let mut tensors = vec![upload(device, dtype, &[count, len], &x)?];
        tensors.extend(others.iter().map(|row| upload(device, dtype, &[len], row).unwrap()));
        let got = download(&match op {
            OpKind::Reduce(kind) => reduce(device, kind, -1, &tensors[0])?,
            _ => run(device, &ElementwiseRegion::of(op, dtype)?, &tensors.iter().collect::<Vec<_>>())?
                .1
                .remove(0),
        })?;
        for (row, got) in x.chunks(len).zip(got.chunks(got.len() / count)) {
            let operands: Vec<_> = [row].into_iter().chain(others.iter().map(Vec::as_slice)).collect();
            check_row(sku, &operands, got).unwrap_or_else(|fault| panic!("{sku}, {device:?}: {fault}"));
        }
    }
    Ok(())
}
