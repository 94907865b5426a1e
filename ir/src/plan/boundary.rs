//! Checks a run's tensors against the program's inputs and outputs.

use std::ops::RangeInclusive;

use skudo_graph::backend::Slot;
use skudo_plans::{
    plan::spec::{OperandSpec, Run},
    tensor::Access,
};
use skudo_sku::{DType, DynLayout, Error, MemorySpace, OperandName};

use super::{
    call::expect_shape,
    flow::{Flow, Mention},
    kernels::Loaded,
    memory::Homes,
};
use crate::{Cause, IrError, TensorIr, error::Site};

/// What errors call a program.
const PROGRAM: &str = "the program";

/// An input that the program reads, or an output.
pub struct Boundary {
    pub tensor: TensorIr,
    pub site: Site,
    dtype: DType,
    layout: DynLayout,
    launches: RangeInclusive<usize>,
    /// Whether the first of those launches is elementwise.
    starts_elementwise: bool,
}

impl Boundary {
    pub fn new(flow: &Flow<'_>, launches: &[Loaded], homes: &Homes, mention: &Mention<'_>) -> Self {
        let (value, span) = (flow.values[mention.value], homes.launches(mention.value));
        Self {
            tensor: mention.tensor.clone(),
            site: mention.site,
            dtype: value.dtype,
            layout: flow.layouts[value.layout],
            starts_elementwise: flow.nodes[launches[*span.start()].group.nodes.start].op.is_elementwise(),
            launches: span,
        }
    }

    pub fn slot(&self, space: MemorySpace, name: OperandName, view: Access<'_>) -> Result<Slot, IrError> {
        let slot =
            OperandSpec::fixed(name, self.dtype, self.layout).slot(Run { op: PROGRAM, space, len: 0 }, &view);
        slot.map_err(|error| self.site.refuse(self.explain(error, view)))
    }

    /// A wrong dtype or shape is the program's fault as much as the run's, so it is told in the program's terms.
    #[cold]
    fn explain(&self, error: Error, view: Access<'_>) -> Cause {
        const DATA: &str = "its data has";
        let TensorIr { id, dtype: declared, .. } = self.tensor;
        match error {
            Error::DTypeMismatch { given, .. } => {
                Cause::DType { id, declared, witness: DATA, actual: given.into() }
            }
            _ => expect_shape(&self.tensor, DATA, view.axes().shape()).err().unwrap_or(error.into()),
        }
    }

    /// Checks that this input may be the very memory of one of the outputs.
    pub fn check_in_place(&self, outputs: &[Self], output: usize) -> Result<(), IrError> {
        let form = |boundary: &Self| (boundary.dtype, boundary.layout);
        let last_read = self.launches.end();
        let reason = match outputs.get(output) {
            None => "there is no such output",
            Some(other) if form(other) != form(self) => "their shapes or dtypes differ",
            Some(other) => match other.launches.start() {
                first_write if last_read < first_write => return Ok(()),
                first_write if last_read == first_write && other.starts_elementwise => return Ok(()),
                _ => "it is still read once that output is written",
            },
        };
        Err(self.site.refuse(Cause::InPlace { id: self.tensor.id, output, reason }))
    }
}

pub fn expect_count(what: &'static str, expected: usize, given: usize) -> Result<(), Error> {
    skudo_sku::expect_count(PROGRAM, what, expected, given)
}

pub fn not_a_tensor(operand: OperandName) -> Error {
    Error::OperandKind { op: PROGRAM, operand, planned: "a tensor", given: "a number" }
}

pub fn uninitialised(operand: OperandName) -> Error {
    Error::UninitialisedInPlace { op: PROGRAM, operand }
}
