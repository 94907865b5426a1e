use anyhow::{Result, bail};
use skudo::{AnyOperand, DType, Device, DynOperand, DynPlan, DynTensor, Scalar, Tensor};

use crate::{
    operand::Operand,
    plan::{Plan, Target},
    what::What,
};

/// A plan with everything that it runs on.
pub struct Job {
    pub plan: Plan,
    /// `out`, or a gradient's `da` and `db`.
    pub results: Vec<(&'static str, DynTensor)>,
    device: Device,
    operands: Vec<Operand>,
    weight: Option<Scalar>,
    workspace: Tensor<u8, 1>,
}

impl Job {
    pub fn new(
        device: &Device,
        what: &What,
        dtype: DType,
        mut operands: Vec<Operand>,
        weight: Option<Scalar>,
    ) -> Result<Self> {
        let (plan, targets) =
            Plan::select(device, what, dtype, &operands.iter().map(Operand::form).collect::<Vec<_>>())?;
        let allocate =
            |Target { name, dtype, layout }| Ok((name, DynTensor::zeros(device, dtype, layout.shape())?));
        let results = targets.into_iter().map(allocate).collect::<Result<_>>()?;
        let workspace = Tensor::zeros(device, [plan.general().workspace_size()])?;
        if let (What::Reducing(op, settings, _), Plan::Region(..)) = (what, &plan)
            && let Some(scalar) = settings.scalar(*op)
        {
            operands.insert(op.operands(), Operand::Number(scalar.into()));
        }
        Ok(Self { plan, results, device: device.clone(), operands, weight, workspace })
    }

    /// Runs once, and returns when the device has finished.
    pub fn run(&mut self) -> Result<()> {
        self.launcher()?()?;
        self.wait()
    }

    pub fn wait(&self) -> Result<()> {
        Ok(self.device.synchronize()?)
    }

    /// What starts a run. `bench` times that, so every choice is made here, and operands have the types that they would in a
    /// user's code.
    #[expect(clippy::needless_borrows_for_generic_args, reason = "a view is too large to copy at every run")]
    pub fn launcher(&mut self) -> Result<Launcher<'_>> {
        use AnyOperand::{Number, Tensor};
        let operands = self.operands.iter().map(Operand::view).collect::<Result<Vec<_>>>()?;
        let weight = self.weight;
        Ok(match (&self.plan, &operands[..], &mut self.results[..], &mut self.workspace) {
            (Plan::Unary(plan), &[Tensor(a)], [(_, out)], _) => {
                Box::new(move || plan.run_unary(&a, &mut *out))
            }
            (Plan::Unary(plan), &[a], [(_, out)], _) => Box::new(move || plan.run_unary(&a, &mut *out)),
            (Plan::Binary(plan), &[a, b], [(_, out)], _) => match (a, b) {
                (Tensor(a), Tensor(b)) => binary(plan, a, b, weight, out),
                (Tensor(a), Number(b)) => binary(plan, a, b, weight, out),
                (Number(a), Tensor(b)) => binary(plan, a, b, weight, out),
                _ => binary(plan, a, b, weight, out),
            },
            (Plan::Matmul(plan), &[Tensor(a), Tensor(b)], [(_, out)], _) => {
                Box::new(move || plan.run(&a, &b, &mut *out))
            }
            (Plan::Reduce(plan), &[x], [(_, out)], workspace) => {
                Box::new(move || plan.run(&x, &mut *out, &mut *workspace))
            }
            (Plan::Region(plan, _), _, results, workspace) => {
                let mut outputs: Vec<_> = results.iter_mut().map(|(_, out)| out).collect();
                Box::new(move || plan.run_with_workspace(&operands[..], &mut outputs[..], &mut *workspace))
            }
            (Plan::Gradient(plan), &[a, ref b @ .., dy], results, workspace) => {
                let b = *b.first().unwrap_or(&Number(Scalar::Int(0)));
                let (da, db) = results.split_at_mut(results.partition_point(|(name, _)| *name == "da"));
                Box::new(move || {
                    let gradients =
                        [&mut *da, &mut *db].map(|side| side.first_mut().map(|(_, out)| out.view_mut()));
                    plan.run((&a, &b, &dy), weight, gradients, &mut *workspace)
                })
            }
            _ => bail!("{} cannot run on these operands", self.plan.title()),
        })
    }

    /// The bytes of the operands and the results, counting each element once.
    pub fn bytes(&self) -> usize {
        let tensors =
            self.operands.iter().filter_map(Operand::tensor).chain(self.results.iter().map(|(_, out)| out));
        tensors.map(|tensor| tensor.layout().shape().iter().product::<usize>() * tensor.dtype().size()).sum()
    }
}

type Launcher<'a> = Box<dyn FnMut() -> skudo::Result<()> + 'a>;

fn binary<'a>(
    plan: &'a DynPlan,
    a: impl DynOperand + 'a,
    b: impl DynOperand + 'a,
    weight: Option<Scalar>,
    out: &'a mut DynTensor,
) -> Launcher<'a> {
    match weight {
        Some(weight) => Box::new(move || plan.run_weighted(&a, &b, weight, &mut *out)),
        None => Box::new(move || plan.run(&a, &b, &mut *out)),
    }
}
