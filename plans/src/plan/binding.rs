//! Matches a run's lists of operands to a region's inputs, numbers and outputs.

use skudo_ops::region::{ElementwiseRegion, Number, Parameter};
use skudo_sku::{
    Error, MemorySpace, OperandName, Result,
    backend::{Backend, Slot},
};

use super::{
    port::{Port, Role, Run, scalar_bits},
    select::check_features,
};
use crate::{Inputs, Outputs, operand::Source, tensor::Access};

/// What errors call a region.
pub const REGION: &str = "the region";

#[derive(Debug)]
pub struct Binding {
    pub region: ElementwiseRegion,
    pub space: MemorySpace,
    /// The input tensors, and then the outputs.
    pub ports: Vec<Port>,
    /// The planned count of results.
    pub len: usize,
}

impl Binding {
    pub fn check_device(backend: &dyn Backend, region: &ElementwiseRegion) -> Result<()> {
        let graph = region.parts().0;
        let (needed, limit) = (graph.tensors().count(), backend.most_tensors());
        if needed > limit {
            return Err(Error::TooManyBuffers { device: backend.space().device, needed, limit });
        }
        let steps = graph.steps.iter().map(|step| step.dtype);
        check_features(backend, graph.inputs.iter().chain(&graph.numbers).copied().chain(steps))
    }

    /// Checks the operands, fills in a slot for each port and the bits of each number, and gives the run's length.
    pub fn bind(
        &self,
        inputs: &impl Inputs,
        outputs: &impl Outputs,
        slots: &mut [Slot],
        bits: &mut [u64],
    ) -> Result<usize> {
        let ((graph, numbers), parameters) = (self.region.parts(), self.region.inputs());
        expect_count("inputs", parameters.len(), inputs.sources().len())?;
        expect_count("outputs", graph.outputs.len(), outputs.targets().len())?;
        let first_output = graph.inputs.len();
        let shape = outputs.targets().next().map_or(&[][..], |lead| lead.axes.shape());
        let len = match self.ports[first_output].role {
            Role::Flat | Role::Dense => shape.iter().fold(1usize, |len, &extent| len.saturating_mul(extent)),
            _ => self.len,
        };
        let run = Run { op: REGION, space: self.space, len };
        let mut bind = |tensor: usize, operand, view: Access<'_>| {
            let port = &self.ports[tensor];
            if port.role == Role::Dense && !view.axes.shape().iter().eq(shape) {
                let (expected, given) = (shape.to_vec(), view.axes.shape().to_vec());
                return Err(Error::OperandShape { op: REGION, operand, expected, given });
            }
            port.view_slot(run, operand, view).map(|slot| slots[tensor] = slot)
        };

        for (output, view) in outputs.targets().enumerate() {
            bind(first_output + output, OperandName::Output(output), view)?;
        }
        for (bits, number) in bits.iter_mut().zip(numbers) {
            if let Number::Constant(constant) = *number {
                *bits = constant;
            }
        }
        let mut tensors = 0..;
        for (input, (source, parameter)) in inputs.sources().zip(parameters).enumerate() {
            let operand = OperandName::Input(input);
            let wrong = |planned, given| Error::OperandKind { op: REGION, operand, planned, given };
            let view = match (source, parameter) {
                (Source::Scalar(scalar), Parameter::Scalar) => {
                    for ((bits, number), &dtype) in bits.iter_mut().zip(numbers).zip(&graph.numbers) {
                        match *number {
                            Number::Parameter(place, usage) if place == input => {
                                *bits = scalar_bits(usage.number(scalar), dtype)?;
                            }
                            _ => {}
                        }
                    }
                    continue;
                }
                (_, Parameter::Scalar) => return Err(wrong("a number", "a tensor")),
                (Source::Scalar(_), _) => return Err(wrong("a tensor", "a number")),
                (Source::Tensor(view), _) => view,
                (Source::InPlace(output), _) => outputs
                    .targets()
                    .nth(output)
                    .ok_or_else(|| wrong("a tensor", "an output that it lacks"))?,
            };
            bind(tensors.next().unwrap_or_default(), operand, view)?;
        }
        Ok(len)
    }
}

pub fn expect_count(what: &'static str, expected: usize, given: usize) -> Result<()> {
    if expected == given { Ok(()) } else { Err(Error::Count { op: REGION, what, expected, given }) }
}
