//! One type over the library's untyped plans. Making one allocates no tensor.

use anyhow::{Result, bail, ensure};
use skudo::{
    DType, Device, DynGradientPlan, DynLayout, DynMatmulPlan, DynPlan, DynReducePlan, ElementwiseRegion,
    Gradient, OpKind, RegionPlan, broadcast_shapes, matmul_shape,
};

use crate::{
    expression,
    operand::Form,
    what::{Settings, Side, What},
};

pub enum Plan {
    Unary(DynPlan),
    Binary(DynPlan),
    Matmul(DynMatmulPlan),
    Gradient(DynGradientPlan),
    Reduce(DynReducePlan),
    /// A region or a row op, and its count of steps.
    Region(RegionPlan, usize),
}

/// A row-major tensor that a plan writes.
pub struct Target {
    pub name: &'static str,
    pub dtype: DType,
    pub layout: DynLayout,
}

impl Plan {
    /// `dtype` is what [`What::dtype`] gave for these operands, or that of numbers alone.
    pub fn select(device: &Device, what: &What, dtype: DType, forms: &[Form]) -> Result<(Self, Vec<Target>)> {
        let layouts: Vec<_> = forms.iter().map(|form| form.layout).collect();
        let (plan, output, layout) = match (what, &layouts[..]) {
            (&What::Op(op @ OpKind::Gradient(_), skip), _) => {
                return gradient(device, op, dtype, forms, skip);
            }
            (What::Op(OpKind::Matmul, _), &[a, b]) => {
                let out = DynLayout::contiguous(&matmul_shape(a.shape(), b.shape())?)?;
                (Self::Matmul(DynMatmulPlan::select(device, dtype, [a, b, out])?), dtype, out)
            }
            (What::WideMatmul | What::Op(OpKind::WideMatmul(_), _), &[a, b]) => {
                let out = DynLayout::contiguous(&matmul_shape(a.shape(), b.shape())?)?;
                let by = if let What::Op(OpKind::WideMatmul(kind), _) = what {
                    kind.b()
                } else {
                    forms[1].dtype.unwrap_or(dtype)
                };
                (Self::Matmul(DynMatmulPlan::select_wide(device, [dtype, by], [a, b, out])?), DType::I32, out)
            }
            (&What::Op(op, _), &[a, b, c]) => {
                let (region, out) = (ElementwiseRegion::of(op, dtype)?, broadcast(forms)?);
                (
                    Self::Region(RegionPlan::select(device, &region, [a, b, c], [out])?, region.steps()),
                    dtype,
                    out,
                )
            }
            (&What::Op(op, _), &[a]) => {
                let out = broadcast(forms)?;
                (Self::Unary(DynPlan::select_unary(device, op, dtype, [a, out])?), op.output(dtype), out)
            }
            (&What::Op(op, _), &[a, b]) => {
                let out = broadcast(forms)?;
                (Self::Binary(DynPlan::select(device, op, dtype, [a, b, out])?), op.output(dtype), out)
            }
            (What::Op(..) | What::WideMatmul, _) => bail!("{what} cannot take {} operands", forms.len()),
            (What::Reducing(op, settings, is_gradient), _) => {
                ensure!(
                    forms.iter().all(|form| form.dtype.is_some()),
                    "{op} takes tensors, not numbers; write one as [1]"
                );
                return reducing(device, (*op, settings, *is_gradient), dtype, &layouts);
            }
            (What::Expression(text), _) => {
                let region =
                    expression::parse(text, &forms.iter().map(|form| form.dtype).collect::<Vec<_>>())?;
                let tensors = forms.iter().filter(|form| form.dtype.is_some()).map(|form| form.layout);
                let tensors: Vec<_> = tensors.collect();
                let out = DynLayout::contiguous(&result_shape(&region, &tensors)?)?;
                let plan = RegionPlan::select(device, &region, tensors, [out])?;
                (Self::Region(plan, region.steps()), region.outputs().next().unwrap_or(dtype), out)
            }
        };
        Ok((plan, vec![Target { name: "out", dtype: output, layout }]))
    }

    /// The plan under any front.
    pub fn general(&self) -> &RegionPlan {
        match self {
            Self::Unary(plan) | Self::Binary(plan) => plan,
            Self::Matmul(plan) => plan,
            Self::Gradient(plan) => plan,
            Self::Reduce(plan) => plan,
            Self::Region(plan, _) => plan,
        }
    }

    /// The SKU, or what stands in for one.
    pub fn title(&self) -> String {
        match (self.general().sku(), self) {
            (Some(sku), _) => sku.to_string(),
            (None, Self::Region(_, steps @ 2..)) => format!("a fused region of {steps} steps"),
            (None, _) => "a fused region of 1 step".to_owned(),
        }
    }
}

fn result_shape(region: &ElementwiseRegion, inputs: &[DynLayout]) -> Result<Vec<usize>> {
    Ok(region.output_shapes(&inputs.iter().map(DynLayout::shape).collect::<Vec<_>>())?.remove(0))
}

fn reducing(
    device: &Device,
    (op, settings, is_gradient): (OpKind, &Settings, bool),
    dtype: DType,
    layouts: &[DynLayout],
) -> Result<(Plan, Vec<Target>)> {
    let (region, axes, (inputs, dy)) =
        (ElementwiseRegion::of(op, dtype)?, settings.axes.as_deref(), layouts.split_at(op.operands()));
    let region = axes.map_or(Ok(region.clone()), |axes| region.over(axes))?;
    let target = |name, dtype, shape: &[usize]| {
        DynLayout::contiguous(shape).map(|layout| Target { name, dtype, layout })
    };
    if is_gradient {
        let targets = ["da", "db", "dc"]
            .into_iter()
            .zip(inputs)
            .map(|(name, input)| target(name, dtype, input.shape()));
        let targets = targets.collect::<Result<Vec<_>, _>>()?;
        let wanted = targets.iter().map(|target| Gradient::Write(target.layout));
        let plan = RegionPlan::gradient(device, &region, inputs.to_vec(), dy.to_vec(), wanted)?;
        return Ok((Plan::Region(plan, region.steps()), targets));
    }
    let kept = result_shape(&region, inputs)?;
    let is_reduced = |axis: usize| {
        axes.is_none_or(|axes| axes.iter().any(|own| own.rem_euclid(kept.len() as isize) == axis as isize))
    };
    let stays = |&axis: &usize| settings.keepdims || matches!(op, OpKind::Row(_)) || !is_reduced(axis);
    let out = target(
        "out",
        op.output(dtype),
        &(0..kept.len()).filter(stays).map(|axis| kept[axis]).collect::<Vec<_>>(),
    )?;
    let plan = match op {
        OpKind::Reduce(kind) => {
            let plan = DynReducePlan::select(device, kind, dtype, axes, [inputs[0], out.layout])?;
            Plan::Reduce(
                settings
                    .scalar(op)
                    .map_or(Ok(plan.clone()), |correction| plan.with_correction(correction))?,
            )
        }
        _ => {
            Plan::Region(RegionPlan::select(device, &region, inputs.to_vec(), [out.layout])?, region.steps())
        }
    };
    Ok((plan, vec![out]))
}

fn broadcast(forms: &[Form]) -> Result<DynLayout> {
    let shape =
        forms.iter().try_fold(Vec::new(), |shape, form| broadcast_shapes(&shape, form.layout.shape()))?;
    Ok(DynLayout::contiguous(&shape)?)
}

fn gradient(
    device: &Device,
    op: OpKind,
    dtype: DType,
    forms: &[Form],
    skip: Option<Side>,
) -> Result<(Plan, Vec<Target>)> {
    let [operands @ .., Form { dtype: Some(_), layout: dy }] = forms else {
        bail!("dy must be a tensor with the result's shape, not a number");
    };
    let (mut layouts, mut wanted) = ([DynLayout::SCALAR, DynLayout::SCALAR, *dy], [Gradient::Skip; 2]);
    let mut targets = Vec::new();
    for ((side, name), operand) in [(Side::Da, "da"), (Side::Db, "db")].into_iter().zip(operands) {
        layouts[side as usize] = operand.layout;
        if skip != Some(side) {
            let layout = DynLayout::contiguous(operand.layout.shape())?;
            wanted[side as usize] = Gradient::Write(layout);
            targets.push(Target { name, dtype, layout });
        }
    }
    if targets.is_empty() {
        bail!("{op} has only da, so skipping that leaves nothing");
    }
    Ok((Plan::Gradient(DynGradientPlan::select(device, op, dtype, layouts, wanted)?), targets))
}
