//! Operands that are described instead of given, for `bench` and `explain`.

use std::str::FromStr;

use anyhow::{Context, Error, Result, ensure};
use fastrand::Rng;
use skudo::{BinaryKind, DType, Device, DynLayout, DynPlan, DynTensor, OpKind, Scalar};

use crate::{
    commands::DeviceFlag,
    job::{self, Job, common_dtype},
    operand::Operand,
};

#[derive(clap::Args)]
pub struct Workload {
    /// An op that `skudo list` shows, such as floor_divide
    op: OpKind,
    /// A number, or DTYPE:SHAPE such as f32:1024x768. A trailing :T swaps the last two axes
    #[arg(allow_hyphen_values = true)]
    a: Spec,
    /// The second operand, in the same forms
    #[arg(allow_hyphen_values = true)]
    b: Spec,
    /// The weight of lerp
    #[arg(long, value_name = "W", default_value = "0.25", allow_hyphen_values = true)]
    weight: Scalar,
    #[command(flatten)]
    device: DeviceFlag,
}

impl Workload {
    /// Only the plan, so nothing is allocated.
    pub fn plan(&self) -> Result<DynPlan> {
        Ok(job::plan(&self.device.open()?, self.op, self.dtype()?, [self.a.layout(), self.b.layout()])?.0)
    }

    /// The plan, with random operands.
    pub fn job(&self) -> Result<Job> {
        self.plan()?;
        let (device, rng) = (self.device.open()?, &mut Rng::with_seed(0));
        let shifts = [BinaryKind::BitwiseLeftShift, BinaryKind::BitwiseRightShift].map(OpKind::from);
        let b_below = if shifts.contains(&self.op) { 8 } else { 128 };
        let operands = [self.a.random(&device, 128, rng)?, self.b.random(&device, b_below, rng)?];
        Job::new(&device, self.op, self.dtype()?, operands, self.op.takes_weight().then_some(self.weight))
    }

    fn dtype(&self) -> Result<DType> {
        let dtype = common_dtype(self.op, [self.a.dtype(), self.b.dtype()])?;
        dtype.context("both operands are numbers; make one a tensor, such as f32:1024")
    }
}

#[derive(Clone)]
enum Spec {
    Number(Scalar),
    Tensor(DType, DynLayout),
}

impl FromStr for Spec {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        const FORM: &str = "expected a number, or DTYPE:SHAPE such as f32:1024x768 or f32:768x1024:T";
        let Some((dtype, shape)) = text.split_once(':') else {
            return text.parse().map(Self::Number).context(FORM);
        };
        let (shape, transposed) = shape.strip_suffix(":T").map_or((shape, false), |shape| (shape, true));
        let extents =
            shape.split_terminator('x').map(str::parse).collect::<Result<Vec<usize>, _>>().context(FORM)?;
        let mut layout = DynLayout::contiguous(&extents)?;
        if transposed {
            ensure!(extents.len() >= 2, ":T swaps the last two axes, so the shape needs two");
            layout = layout.transpose(extents.len() - 2, extents.len() - 1)?;
        }
        Ok(Self::Tensor(dtype.parse()?, layout))
    }
}

impl Spec {
    fn dtype(&self) -> Option<DType> {
        match self {
            Self::Number(_) => None,
            Self::Tensor(dtype, _) => Some(*dtype),
        }
    }

    fn layout(&self) -> DynLayout {
        match self {
            Self::Number(_) => DynLayout::SCALAR,
            Self::Tensor(_, layout) => *layout,
        }
    }

    /// Floats in [0.25, 4), and integers from 1 to under `ints_below`.
    fn random(&self, device: &Device, ints_below: u64, rng: &mut Rng) -> Result<Operand> {
        let (dtype, layout) = match *self {
            Self::Number(number) => return Ok(Operand::Number(number)),
            Self::Tensor(dtype, layout) => (dtype, layout),
        };
        let len = layout.axes().checked_len(dtype)?;
        let mut bytes = Vec::new();
        bytes
            .try_reserve_exact(len * dtype.size())
            .with_context(|| format!("no room for {len} {dtype} elements"))?;
        let highest = if dtype.is_float() { Scalar::Int(4).to_bits(dtype)? - 1 } else { 0 };
        for _ in 0..len {
            let bits = match dtype {
                DType::Bool => rng.u64(0..2),
                _ if dtype.is_float() => Scalar::Float(0.25 + 3.75 * rng.f64()).to_bits(dtype)?.min(highest),
                _ => rng.u64(1..ints_below),
            };
            bytes.extend_from_slice(&bits.to_le_bytes()[..dtype.size()]);
        }
        Ok(Operand::Tensor(DynTensor::from_bytes(device, dtype, &[len], &bytes)?, layout))
    }
}
