//! Operands that are described instead of given, for `bench` and `explain`.

use std::str::FromStr;

use anyhow::{Context, Error, Result, ensure};
use fastrand::Rng;
use skudo::{DType, Device, DynLayout, DynTensor, Scalar};

use crate::{
    commands::DeviceFlag,
    job::Job,
    number,
    operand::{Form, Operand},
    plan::Plan,
    what::{What, WhatArgs},
};

/// Random elements repeat after this many, since drawing a GPU's worth would take seconds. It is a prime, and far
/// more than a branch predictor holds.
const PERIOD: usize = 2_097_169;
/// What attention gives to the scores that it hides.
const MASK: f64 = -1e4;

#[derive(clap::Args)]
pub struct Workload {
    #[command(flatten)]
    what: WhatArgs,
    /// A number, or DTYPE:SHAPE such as f32:1024x768. A trailing :T swaps the last two axes, and :M masks half of the floats
    #[arg(value_name = "SPEC", required = true)]
    specs: Vec<Spec>,
    /// The weight of lerp
    #[arg(long, value_name = "W", default_value = "0.25", value_parser = |text: &str| number::parse(text, DType::F64))]
    weight: Scalar,
    #[command(flatten)]
    device: DeviceFlag,
}

impl Workload {
    /// What it computes, the first tensor's dtype, and the device.
    pub fn subject(&self) -> Result<(What, DType, Device)> {
        let what = self.what.read()?;
        let dtype = what.dtype(&self.specs.iter().map(|spec| spec.form().dtype).collect::<Vec<_>>())?;
        let dtype = dtype.context("every operand is a number; make one a tensor, such as f32:1024")?;
        Ok((what, dtype, self.device.open()?))
    }

    /// Only the plan, so nothing is allocated.
    pub fn plan(&self) -> Result<Plan> {
        let (what, dtype, device) = self.subject()?;
        Ok(Plan::select(&device, &what, dtype, &self.specs.iter().map(Spec::form).collect::<Vec<_>>())?.0)
    }

    /// The plan, with random operands.
    pub fn job(&self) -> Result<Job> {
        self.plan()?;
        let ((what, dtype, device), rng) = (self.subject()?, &mut Rng::with_seed(0));
        let shifts = what.to_string().contains("_shift");
        let operands = self.specs.iter().enumerate();
        let operands = operands
            .map(|(index, spec)| spec.random(&device, if shifts && index > 0 { 8 } else { 128 }, rng));
        Job::new(
            &device,
            &what,
            dtype,
            operands.collect::<Result<_>>()?,
            what.takes_weight().then_some(self.weight),
        )
    }
}

#[derive(Clone)]
enum Spec {
    Number(Scalar),
    Tensor { dtype: DType, layout: DynLayout, is_masked: bool },
}

impl FromStr for Spec {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        const FORM: &str = "expected a number, or DTYPE:SHAPE such as f32:1024x768 or f32:768x1024:T";
        let Some((dtype, shape)) = text.split_once(':') else {
            return number::parse(text, DType::F64).map(Self::Number).context(FORM);
        };
        let (shape, is_masked) = shape.strip_suffix(":M").map_or((shape, false), |shape| (shape, true));
        let (shape, transposed) = shape.strip_suffix(":T").map_or((shape, false), |shape| (shape, true));
        let extents =
            shape.split_terminator('x').map(str::parse).collect::<Result<Vec<usize>, _>>().context(FORM)?;
        let mut layout = DynLayout::contiguous(&extents)?;
        if transposed {
            ensure!(extents.len() >= 2, ":T swaps the last two axes, so the shape needs two");
            layout = layout.transpose(extents.len() - 2, extents.len() - 1)?;
        }
        Ok(Self::Tensor { dtype: dtype.parse()?, layout, is_masked })
    }
}

impl Spec {
    fn form(&self) -> Form {
        match *self {
            Self::Number(_) => Form::NUMBER,
            Self::Tensor { dtype, layout, .. } => Form { dtype: Some(dtype), layout },
        }
    }

    /// Floats in [0.25, 4), and integers from 1 to under `ints_below`.
    fn random(&self, device: &Device, ints_below: u64, rng: &mut Rng) -> Result<Operand> {
        let (dtype, layout, is_masked) = match *self {
            Self::Number(number) => return Ok(Operand::Number(number)),
            Self::Tensor { dtype, layout, is_masked } => (dtype, layout, is_masked),
        };
        let len = layout.axes().checked_len(dtype)?;
        let mut bytes = Vec::new();
        bytes
            .try_reserve_exact(len * dtype.size())
            .with_context(|| format!("no room for {len} {dtype} elements"))?;
        let highest = if dtype.is_float() { Scalar::Int(4).to_bits(dtype)? - 1 } else { 0 };
        for _ in 0..len.min(PERIOD) {
            let bits = match dtype {
                DType::Bool => rng.u64(0..2),
                _ if dtype.is_float() && is_masked && rng.bool() => Scalar::Float(MASK).to_bits(dtype)?,
                _ if dtype.is_float() => Scalar::Float(0.25 + 3.75 * rng.f64()).to_bits(dtype)?.min(highest),
                _ => rng.u64(1..ints_below),
            };
            bytes.extend_from_slice(&bits.to_le_bytes()[..dtype.size()]);
        }
        while bytes.len() < len * dtype.size() {
            bytes.extend_from_within(..bytes.len().min(len * dtype.size() - bytes.len()));
        }
        Ok(Operand::Tensor(DynTensor::from_bytes(device, dtype, &[len], &bytes)?, layout))
    }
}
