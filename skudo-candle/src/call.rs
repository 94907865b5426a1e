//! One run of a region on candle's tensors, forwards or backwards.

use std::iter;

use arrayvec::ArrayVec;
use candle_core::{Context, D, Error, Result, Shape, Storage, Tensor, bail, op::BackpropOp};
use skudo::{AnyOperand, DynLayout, ElementwiseRegion, Parameter, Scalar};

use crate::{
    autograd,
    storage::{MOST_TENSORS, Target, candle_dtype},
};

/// Runs a region, and gives a new tensor for each of its outputs. A bool comes as a u8.
///
/// `tensors` and `numbers` are the region's inputs of each kind, in order. The tensors are on one device, and broadcast.
/// Plans are kept by the region's address, so build it once.
pub fn run(region: &ElementwiseRegion, tensors: &[&Tensor], numbers: &[Scalar]) -> Result<Vec<Tensor>> {
    Call { region, tensors, numbers, joins_halves: false }.forward()
}

#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub region: &'a ElementwiseRegion,
    pub tensors: &'a [&'a Tensor],
    pub numbers: &'a [Scalar],
    /// Whether its two outputs are the halves of one tensor's last axis.
    pub joins_halves: bool,
}

impl Call<'_> {
    pub fn forward(self) -> Result<Vec<Tensor>> {
        let results = self.with_operands(&[], |target, operands| {
            let plan = target.plans.select(self.region, operands).map_err(Error::wrap)?;
            if !self.joins_halves {
                return target.run(&plan, operands);
            }
            let (dtype, half) = plan.output_layouts().next().context("a region has outputs")?;
            let (mut shape, last) = (half.shape().to_vec(), half.shape().len() - 1);
            shape[last] *= 2;
            let whole = DynLayout::contiguous(&shape).map_err(Error::wrap)?;
            // SAFETY: a run only writes its outputs, and writes all of them.
            unsafe {
                target.make([(dtype, &whole)].into_iter(), |outputs| {
                    target.plans.run(
                        self.region,
                        operands,
                        outputs[0].view_mut().split_at(last, shape[last] / 2)?,
                    )
                })
            }
        })?;
        results
            .into_iter()
            .enumerate()
            .map(|(output, result)| autograd::track(self, output, result))
            .collect()
    }

    /// The gradients of the `wanted` tensors, which are in order, given that of one result.
    pub fn backward(self, output: usize, dy: &Tensor, wanted: &[usize]) -> Result<Vec<Tensor>> {
        let dys = if self.joins_halves { dy.chunk(2, D::Minus1)? } else { self.dys(output, dy)? };
        let tensors = self.region.inputs().iter().filter(|&&input| input != Parameter::Scalar);
        let mut is_wanted = Vec::new();
        for (tensor, input) in tensors.enumerate() {
            match (input, wanted.contains(&tensor)) {
                (Parameter::Tensor(_), own) => is_wanted.push(own),
                (_, true) => bail!("a region's `single` input has no gradient; make it an `input`"),
                _ => {}
            }
        }
        let gradients = self.with_operands(&dys, |target, operands| {
            target.run(
                &target.plans.gradient(self.region, operands, &is_wanted).map_err(Error::wrap)?,
                operands,
            )
        })?;
        Ok(gradients.into_iter().map(untracked).collect())
    }

    /// candle asks about one result at a time, so the other float outputs get zeros.
    fn dys(self, output: usize, dy: &Tensor) -> Result<Vec<Tensor>> {
        let plan = self.with_operands(&[], |target, operands| {
            target.plans.select(self.region, operands).map_err(Error::wrap)
        })?;
        let floats = plan.output_layouts().enumerate().filter(|(_, (dtype, _))| dtype.is_float());
        let own = |(index, (dtype, layout)): (usize, (_, &DynLayout))| match index == output {
            true => Ok(dy.clone()),
            false => Tensor::zeros((), candle_dtype(dtype)?, dy.device())?.broadcast_as(layout.shape()),
        };
        floats.map(own).collect()
    }

    /// Lends the region's inputs, followed by `dys`.
    fn with_operands<T>(
        self,
        dys: &[Tensor],
        body: impl FnOnce(&Target, &[AnyOperand<'_>]) -> Result<T>,
    ) -> Result<T> {
        let (inputs, given) = (self.region.inputs(), [self.tensors.len(), self.numbers.len()]);
        let numbers = inputs.iter().filter(|&&input| input == Parameter::Scalar).count();
        if given != [inputs.len() - numbers, numbers] {
            bail!(
                "the region takes {:?} tensors and numbers, but got {given:?}",
                [inputs.len() - numbers, numbers]
            );
        }
        let target = Target::of(
            self.tensors.first().context("a region needs a tensor, to know its device")?.device(),
        )?;
        let locked: ArrayVec<_, MOST_TENSORS> =
            self.tensors.iter().copied().chain(dys).map(Tensor::storage_and_layout).collect();
        let (mut operands, mut in_use) =
            (Vec::with_capacity(inputs.len() + dys.len()), ArrayVec::<_, MOST_TENSORS>::new());
        let mut numbers = self.numbers.iter();
        let mut is_number = inputs.iter().map(|&input| input == Parameter::Scalar).chain(iter::repeat(false));
        for (storage, layout) in &locked {
            while is_number.next() == Some(true) {
                operands.extend(numbers.next().copied().map(AnyOperand::Number));
            }
            let (view, own) = target.view(storage, layout)?;
            operands.push(AnyOperand::Tensor(view));
            in_use.push(own);
        }
        operands.extend(numbers.copied().map(AnyOperand::Number));
        body(&target, &operands)
    }
}

pub fn untracked((storage, shape): (Storage, Shape)) -> Tensor {
    Tensor::from_storage(storage, shape, BackpropOp::none(), false)
}
