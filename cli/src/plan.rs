//! One type over the library's untyped plans. Making one allocates no tensor.

use anyhow::{Result, bail};
use skudo::{
    DType, Device, DynGradientPlan, DynLayout, DynMatmulPlan, DynPlan, Gradient, OpKind, RegionPlan,
    broadcast_shapes, matmul_shape,
};

use crate::{
    expression,
    operand::Form,
    what::{Side, What},
};

pub enum Plan {
    Unary(DynPlan),
    Binary(DynPlan),
    Matmul(DynMatmulPlan),
    Gradient(DynGradientPlan),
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
            (&What::Op(op, _), &[a]) => {
                let out = broadcast(forms)?;
                (Self::Unary(DynPlan::select_unary(device, op, dtype, [a, out])?), op.output(dtype), out)
            }
            (&What::Op(op, _), &[a, b]) => {
                let out = broadcast(forms)?;
                (Self::Binary(DynPlan::select(device, op, dtype, [a, b, out])?), op.output(dtype), out)
            }
            (What::Op(..), _) => bail!("{what} cannot take {} operands", forms.len()),
            (What::Expression(text), _) => {
                let region =
                    expression::parse(text, &forms.iter().map(|form| form.dtype).collect::<Vec<_>>())?;
                let tensors = forms.iter().filter(|form| form.dtype.is_some()).map(|form| form.layout);
                let out = broadcast(forms)?;
                let plan = RegionPlan::select(device, &region, tensors, [out])?;
                (Self::Region(plan, region.steps()), region.outputs().next().unwrap_or(dtype), out)
            }
        };
        Ok((plan, vec![Target { name: "out", dtype: output, layout }]))
    }

    /// The SKU, or what stands in for one.
    pub fn title(&self) -> String {
        match self {
            Self::Unary(plan) | Self::Binary(plan) => plan.sku().to_string(),
            Self::Matmul(plan) => plan.sku().to_string(),
            Self::Gradient(plan) => plan.sku().to_string(),
            Self::Region(_, 1) => "a fused region of 1 step".to_owned(),
            Self::Region(_, steps) => format!("a fused region of {steps} steps"),
        }
    }

    /// The merged axes, the loop shape and the kernel's text.
    pub fn choices(&self) -> [String; 3] {
        macro_rules! of {
            ($plan:ident) => {
                [$plan.merged_axes(), $plan.loop_shape(), $plan.source()]
            };
        }
        match self {
            Self::Unary(plan) | Self::Binary(plan) => of!(plan),
            Self::Matmul(plan) => of!(plan),
            Self::Gradient(plan) => of!(plan),
            Self::Region(plan, _) => of!(plan),
        }
    }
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
