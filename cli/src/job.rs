use anyhow::{Result, bail};
use skudo::{DType, Device, DynLayout, DynOperand, DynPlan, DynTensor, OpKind, Scalar, broadcast_shapes};

use crate::operand::Operand;

/// A plan with everything that it runs on.
pub struct Job {
    pub plan: DynPlan,
    pub result: DynTensor,
    device: Device,
    operands: [Operand; 2],
    weight: Option<Scalar>,
}

impl Job {
    pub fn new(
        device: &Device,
        op: OpKind,
        dtype: DType,
        operands: [Operand; 2],
        weight: Option<Scalar>,
    ) -> Result<Self> {
        let (plan, out) = plan(device, op, dtype, operands.each_ref().map(Operand::layout))?;
        let result = DynTensor::zeros(device, plan.sku().dtype.output, out.shape())?;
        Ok(Self { plan, result, device: device.clone(), operands, weight })
    }

    /// Returns when the device has finished.
    pub fn run(&mut self, times: u32) -> Result<()> {
        use Operand::{Number, Tensor};
        let mut runs = Runs { plan: &self.plan, weight: self.weight, result: &mut self.result, times };
        match &self.operands {
            [Number(a), Number(b)] => runs.on(a, b),
            [Number(a), Tensor(b, layout)] => runs.on(a, &b.strided(*layout, 0)?),
            [Tensor(a, layout), Number(b)] => runs.on(&a.strided(*layout, 0)?, b),
            [Tensor(a, of_a), Tensor(b, of_b)] => runs.on(&a.strided(*of_a, 0)?, &b.strided(*of_b, 0)?),
        }?;
        Ok(self.device.synchronize()?)
    }

    /// The bytes that a run reads and writes, counting each element once.
    pub fn bytes(&self) -> usize {
        let tensors = self.operands.iter().filter_map(Operand::tensor).chain([&self.result]);
        tensors.map(|tensor| tensor.layout().shape().iter().product::<usize>() * tensor.dtype().size()).sum()
    }
}

/// The loop that `bench` times. Operands have their own types here, as in a user's code.
struct Runs<'a> {
    plan: &'a DynPlan,
    weight: Option<Scalar>,
    result: &'a mut DynTensor,
    times: u32,
}

impl Runs<'_> {
    fn on(&mut self, a: &impl DynOperand, b: &impl DynOperand) -> skudo::Result<()> {
        for _ in 0..self.times {
            match self.weight {
                Some(weight) => self.plan.run_weighted(a, b, weight, &mut *self.result)?,
                None => self.plan.run(a, b, &mut *self.result)?,
            }
        }
        Ok(())
    }
}

/// A plan whose output is row-major, and that output's layout.
pub fn plan(
    device: &Device,
    op: OpKind,
    dtype: DType,
    [a, b]: [DynLayout; 2],
) -> Result<(DynPlan, DynLayout)> {
    let out = DynLayout::contiguous(&broadcast_shapes(a.shape(), b.shape())?)?;
    Ok((DynPlan::select(device, op, dtype, [a, b, out])?, out))
}

/// The dtype of whichever operands are tensors.
pub fn common_dtype(op: OpKind, dtypes: [Option<DType>; 2]) -> Result<Option<DType>> {
    match dtypes {
        [Some(a), Some(b)] if a != b => {
            bail!(
                "{op} needs operands of one dtype, but a is {a} and b is {b}; nothing is promoted, so convert one first"
            )
        }
        [a, b] => Ok(a.or(b)),
    }
}
