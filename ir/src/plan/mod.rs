//! From a program to its launches: validate, fuse, load the kernels, and give each value a home.
//!
//! Each stage is one pass, so planning takes time in proportion to the program's length. A run checks only its
//! inputs and outputs, and then calls the kernels directly.

mod boundary;
mod call;
mod commands;
mod flow;
mod fuse;
mod kernels;
mod memory;
mod validate;

use std::{fmt, iter, sync::Arc};

use boundary::{Boundary, expect_count, not_a_tensor, uninitialised};
use commands::Commands;
use memory::Homes;
use skudo_graph::backend::{Address, AsBackend, Backend, Buffer, Slot};
use skudo_plans::{DynTensor, Inputs, Outputs, Source};
use skudo_sku::{OperandName, limits::MAX_STEPS};

use crate::{IrError, Operation, TensorId, TensorIr, growth};

/// A whole program, checked, fused and ready to run on one device.
///
/// Its outputs are the results that no operation reads with status [`ReadWrite`](crate::TensorStatus::ReadWrite).
/// The other results are fused away, or share memory: the outputs' own, and scratch buffers that the plan keeps.
/// Every tensor is row-major. The [module](crate) has an example.
pub struct ProgramPlan {
    device: Shared,
    commands: Commands,
    /// An input that nothing reads has none.
    inputs: Vec<Option<Boundary>>,
    outputs: Vec<Boundary>,
    /// Where the inputs and the outputs of the current run are, and then the scratch buffers.
    homes: Addresses,
    _scratch: Vec<Box<dyn Buffer>>,
    scratch_bytes: usize,
    serial: bool,
}

struct Shared(Arc<dyn Backend>);

impl AsBackend for Shared {
    fn backend(&self) -> &Arc<dyn Backend> {
        &self.0
    }
}

struct Addresses(Vec<Slot>);

// SAFETY: these only name memory. A run uses them while it borrows the plan, the inputs and the outputs.
unsafe impl Send for Addresses {}
// SAFETY: as for `Send`.
unsafe impl Sync for Addresses {}

impl ProgramPlan {
    /// Plans a program, whose runs will pass the tensors with these ids, in this order.
    ///
    /// Neighbouring elementwise operations become one launch, which a GPU compiles when it first meets it. An input
    /// that nothing reads is ignored.
    pub fn select<'a>(
        device: &impl AsBackend,
        program: impl IntoIterator<Item: Into<Operation<'a>>>,
        inputs: impl IntoIterator<Item = TensorId>,
    ) -> Result<Self, IrError> {
        let program = &mut program.into_iter().map(Into::into);
        Self::plan(device.backend(), program, &mut inputs.into_iter(), MAX_STEPS)
    }

    /// As [`select`](Self::select), with a launch for each operation. The results are the same, and only built-in
    /// kernels are used, so this suits a program that a GPU runs once.
    pub fn select_unfused<'a>(
        device: &impl AsBackend,
        program: impl IntoIterator<Item: Into<Operation<'a>>>,
        inputs: impl IntoIterator<Item = TensorId>,
    ) -> Result<Self, IrError> {
        let program = &mut program.into_iter().map(Into::into);
        Self::plan(device.backend(), program, &mut inputs.into_iter(), 1)
    }

    fn plan(
        backend: &Arc<dyn Backend>,
        program: &mut dyn Iterator<Item = Operation<'_>>,
        inputs: &mut dyn Iterator<Item = TensorId>,
        most_fused: usize,
    ) -> Result<Self, IrError> {
        let flow = validate::validate(&**backend, program, inputs)?;
        let launches = kernels::load(&**backend, &flow, most_fused)?;
        let homes = Homes::assign(&flow, &launches)?;
        let boundary = |mention| Boundary::new(&flow, &launches, &homes, mention);
        let inputs = growth::collect(flow.inputs.iter().map(|input| input.as_ref().map(boundary)))?;
        let outputs = growth::collect(flow.outputs.iter().map(boundary))?;

        let mut addresses = growth::collect(iter::repeat_n(Slot::UNUSED, inputs.len() + outputs.len()))?;
        let mut scratch = Vec::new();
        for need in &homes.scratch {
            let buffer = backend.allocate(need.bytes).map_err(|error| need.site.refuse(error))?;
            growth::push(&mut addresses, Slot::Memory(Address { base: buffer.base(), offset: 0 }))?;
            growth::push(&mut scratch, buffer)?;
        }
        let scratch_bytes = homes.scratch.iter().map(|need| need.bytes).sum();

        let commands = Commands::new(&flow, launches, &homes)?;
        tracing::debug!(
            ops = flow.nodes.len(),
            launches = commands.launches(),
            scratch_bytes,
            "planned a program"
        );
        let (device, homes) = (Shared(backend.clone()), Addresses(addresses));
        Ok(Self { device, commands, inputs, outputs, homes, _scratch: scratch, scratch_bytes, serial: false })
    }

    /// Computes the [`outputs`](Self::outputs). It neither allocates nor waits for the device, and writes nothing
    /// if it returns a refusal.
    ///
    /// Inputs are only read, whatever their status. To give one up, pass [`InPlaceOf`](skudo_plans::InPlaceOf) an output
    /// of its shape and dtype. That is refused if the input is still needed once the output's memory is in use.
    pub fn run(&mut self, inputs: impl Inputs, mut outputs: impl Outputs) -> Result<(), IrError> {
        expect_count("inputs", self.inputs.len(), inputs.sources().len())?;
        expect_count("outputs", self.outputs.len(), outputs.targets().len())?;
        let (space, homes, first_output) = (self.device.0.space(), &mut self.homes.0, self.inputs.len());
        for (index, (output, view)) in self.outputs.iter().zip(outputs.targets()).enumerate() {
            homes[first_output + index] = output.slot(space, OperandName::Output(index), view)?;
        }
        for (index, (input, source)) in self.inputs.iter().zip(inputs.sources()).enumerate() {
            let (Some(input), name) = (input, OperandName::Input(index)) else { continue };
            homes[index] = match source {
                Source::Tensor(view) => input.slot(space, name, view)?,
                Source::Scalar(_) => return Err(input.site.refuse(not_a_tensor(name))),
                Source::InPlace(output) => {
                    input.check_in_place(&self.outputs, output)?;
                    if !outputs.targets().nth(output).is_some_and(|view| view.is_initialised()) {
                        return Err(input.site.refuse(uninitialised(name)));
                    }
                    homes[first_output + output]
                }
            };
        }
        // SAFETY: each view borrows its memory, and has just been seen to have this device and the planned dtype and
        // layout. The outputs and the plan's scratch buffers are borrowed mutably, so only an input that has passed
        // `check_in_place` overlaps one.
        unsafe { self.commands.run(homes, self.serial) }
    }

    /// As [`run`](Self::run), into new tensors.
    pub fn run_allocating(&mut self, inputs: impl Inputs) -> Result<Vec<DynTensor>, IrError> {
        expect_count("inputs", self.inputs.len(), inputs.sources().len())?;
        // Data of the wrong shape must be reported before an output of the declared one is found too large.
        for (index, (input, source)) in self.inputs.iter().zip(inputs.sources()).enumerate() {
            match (input, source) {
                (Some(input), Source::Tensor(view)) => {
                    input.slot(self.device.0.space(), OperandName::Input(index), view)?;
                }
                (Some(input), Source::InPlace(output)) => input.check_in_place(&[], output)?,
                _ => {}
            }
        }
        let mut outputs = Vec::new();
        for Boundary { tensor, site, .. } in &self.outputs {
            let output = DynTensor::zeros(&self.device, tensor.dtype.stored(), &tensor.shape.dims);
            growth::push(&mut outputs, output.map_err(|error| site.refuse(error))?)?;
        }
        self.run(inputs, growth::collect(&mut outputs)?)?;
        Ok(outputs)
    }

    /// The tensors that a run writes, in the order of the operations that give them.
    pub fn outputs(&self) -> impl ExactSizeIterator<Item = &TensorIr> {
        self.outputs.iter().map(|output| &output.tensor)
    }

    /// How many kernels a run launches.
    pub fn launches(&self) -> usize {
        self.commands.launches()
    }

    /// The device memory that the plan keeps for intermediate results.
    pub fn scratch_bytes(&self) -> usize {
        self.scratch_bytes
    }

    /// Keeps every run on the calling thread, for hosts that have a pool of their own.
    #[must_use]
    pub fn serial(self) -> Self {
        Self { serial: true, ..self }
    }
}

impl fmt::Debug for ProgramPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ProgramPlan")
            .field("launches", &self.launches())
            .field("scratch_bytes", &self.scratch_bytes)
            .finish_non_exhaustive()
    }
}
