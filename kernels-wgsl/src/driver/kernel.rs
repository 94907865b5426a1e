//! From runs to bound dispatches.

use std::{
    ops::Range,
    sync::{Arc, Mutex, PoisonError},
};

use skudo_graph::backend::{Kernel, Launch, Slot};
use skudo_kernels_gpu::{
    Code,
    schedule::{Bindings, BoundDispatch, BoundSchedule, Schedule},
    shapes::BLOCK_THREADS,
};
use skudo_sku::{Error, Result};
use wgpu::{BufferUsages, ComputePipeline};

use super::{
    Gpu, Memory, memory,
    pipelines::Bound,
    recording::{self, Command},
};
use crate::wgsl::memory::VECTOR_BYTES;

const ACTION: &str = "launch a kernel";

/// A plan's kernel.
pub struct WgpuKernel {
    gpu: Arc<Gpu>,
    code: Code,
    schedule: BoundSchedule,
    /// Which pipeline suits depends on where a run's views lie. The plan keeps those that it has used.
    pipelines: Mutex<Vec<(Bindings, ComputePipeline)>>,
    /// The last run's arguments. A buffer is written only once, because a write would land before every dispatch of
    /// the next submit.
    uploaded: Mutex<Option<(Vec<u64>, wgpu::Buffer)>>,
}

/// A command of a run, before its arguments have a buffer.
pub enum Pending {
    Done(Command),
    Dispatch { pipeline: ComputePipeline, storage: Vec<Bound>, argument: Range<usize>, blocks: u32 },
}

impl WgpuKernel {
    pub fn new(gpu: &Arc<Gpu>, code: Code, schedule: Schedule) -> Self {
        let schedule = BoundSchedule::new(schedule, gpu.limits());
        Self { gpu: gpu.clone(), code, schedule, pipelines: Mutex::default(), uploaded: Mutex::default() }
    }

    fn pipeline(&self, bindings: Bindings) -> Result<ComputePipeline> {
        let mut used = self.pipelines.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, pipeline)) = used.iter().find(|(known, _)| *known == bindings) {
            return Ok(pipeline.clone());
        }
        let pipeline = self.gpu.pipeline(&self.code, &bindings)?;
        used.push((bindings, pipeline.clone()));
        Ok(pipeline)
    }

    /// Adds one run's commands, and their arguments.
    ///
    /// # Safety
    ///
    /// As [`Kernel::launch`].
    pub unsafe fn add_commands(
        &self,
        launch: &Launch<'_>,
        pending: &mut Vec<Pending>,
        arguments: &mut Vec<u64>,
    ) -> Result<()> {
        let memory = |slot: &Slot| match slot {
            // SAFETY: the caller promises addresses in live memory of this device, and the base of each is a `Memory`.
            Slot::Memory(address) => Some((unsafe { &*address.base.cast::<Memory>() }, address.offset)),
            Slot::Scalar(_) => None,
        };
        let places: Vec<_> = launch.operands.iter().map(memory).collect();
        let mut sources = Vec::with_capacity(places.len());
        for (operand, place) in places.iter().enumerate() {
            sources.push(match place {
                Some((input, _)) if self.is_overwritten(launch, &places, operand) => {
                    if operand >= self.schedule.inputs() {
                        return Err(Error::OverlappingOutputs);
                    }
                    Some(self.copy(input, self.schedule.reach(launch, operand), pending)?)
                }
                _ => place.map(|(memory, _)| (memory.buffer.clone(), 0)),
            });
        }
        let alignment = self.gpu.device.limits().min_uniform_buffer_offset_alignment as usize / 8;
        let first_in = |(buffer, _): &(wgpu::Buffer, usize)| {
            sources.iter().position(|source| source.as_ref().is_some_and(|(other, _)| other == buffer))
        };
        let buffers: Vec<_> = sources.iter().map(|source| source.as_ref().and_then(first_in)).collect();
        self.schedule.dispatch(launch, &buffers, |BoundDispatch { bindings, ranges, argument, blocks }| {
            let storage = ranges.into_iter().filter_map(|(first, Range { start, end })| {
                sources[first]
                    .as_ref()
                    .map(|(buffer, skipped)| (buffer.clone(), start - skipped..end - skipped))
            });
            let pipeline = self.pipeline(bindings)?;
            let start = arguments.len().next_multiple_of(alignment.max(1));
            arguments.resize(start + argument.len().next_multiple_of(VECTOR_BYTES / 8), 0);
            arguments[start..][..argument.len()].copy_from_slice(argument);
            pending.push(Pending::Dispatch {
                pipeline,
                storage: storage.collect(),
                argument: start..arguments.len(),
                blocks,
            });
            Ok(())
        })
    }

    /// Binds the commands, and submits them or adds them to a recording.
    pub fn submit(&self, pending: Vec<Pending>, arguments: Vec<u64>) -> Result<()> {
        let buffer = &self.upload(arguments)?;
        let bind = |command| match command {
            Pending::Done(command) => command,
            Pending::Dispatch { pipeline, storage, argument, blocks } => {
                let (offset, size) =
                    (8 * argument.start as u64, wgpu::BufferSize::new(8 * argument.len() as u64));
                let bindings = self.gpu.bind(&storage, wgpu::BufferBinding { buffer, offset, size });
                Command::Dispatch { pipeline, bindings, blocks }
            }
        };
        let commands = self.gpu.call(ACTION, || pending.into_iter().map(bind).collect())?;
        recording::keep_or_submit(&self.gpu, ACTION, commands)
    }

    /// Whether the run may write an operand's bytes as another operand. Rust's borrows rule that out, except in a
    /// host's buffers. An input that is exactly an output is read in time, unless this is a product.
    fn is_overwritten(
        &self,
        launch: &Launch<'_>,
        places: &[Option<(&Memory, usize)>],
        operand: usize,
    ) -> bool {
        let (Some((own, offset)), inputs) = (places[operand], self.schedule.inputs()) else { return false };
        let meets = |output: usize| {
            let Some((_, start)) = places[output].filter(|(other, _)| own.buffer == other.buffer) else {
                return false;
            };
            let in_place = operand < inputs
                && !self.schedule.shape().is_product()
                && offset == start
                && self.schedule.move_together(operand, output);
            let [ours, theirs] = [operand, output].map(|operand| self.schedule.reach(launch, operand));
            !in_place && ours.start < theirs.end && theirs.start < ours.end
        };
        own.lent && (inputs.max(operand + 1)..places.len()).any(meets)
    }

    /// Returns a copy of an input's bytes, and how far into the original it starts.
    fn copy(
        &self,
        input: &Memory,
        bytes: Range<usize>,
        pending: &mut Vec<Pending>,
    ) -> Result<(wgpu::Buffer, usize)> {
        memory::require(
            &self.gpu,
            "copy an input that the output overlaps",
            &input.buffer,
            BufferUsages::COPY_SRC,
        )?;
        let range = self.schedule.bindable(bytes);
        let copy = self.gpu.buffer(range.len(), BufferUsages::STORAGE | BufferUsages::COPY_DST)?;
        let (from, to) = (input.buffer.clone(), copy.clone());
        pending.push(Pending::Done(Command::Copy { from, range: range.start as u64..range.end as u64, to }));
        Ok((copy, range.start))
    }

    fn upload(&self, arguments: Vec<u64>) -> Result<wgpu::Buffer> {
        let mut uploaded = self.uploaded.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, buffer)) = uploaded.as_ref().filter(|(known, _)| *known == arguments) {
            return Ok(buffer.clone());
        }
        let buffer = self.gpu.buffer(8 * arguments.len(), BufferUsages::UNIFORM | BufferUsages::COPY_DST)?;
        self.gpu
            .call(ACTION, || self.gpu.queue.write_buffer(&buffer, 0, bytemuck::cast_slice(&arguments)))?;
        *uploaded = Some((arguments, buffer.clone()));
        Ok(buffer)
    }
}

impl Kernel for WgpuKernel {
    unsafe fn launch_batch(&self, members: &[Launch<'_>]) -> Result<()> {
        let (mut pending, mut arguments) = (Vec::new(), Vec::new());
        for member in members {
            // SAFETY: the caller's promise.
            unsafe { self.add_commands(member, &mut pending, &mut arguments) }?;
        }
        self.submit(pending, arguments)
    }

    unsafe fn launch(&self, launch: &Launch<'_>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.launch_batch(std::slice::from_ref(launch)) }
    }

    fn loop_shape(&self) -> String {
        format!("{}; workgroups of {BLOCK_THREADS} threads", self.schedule.shape())
    }

    fn source(&self) -> String {
        self.gpu.module_text(&self.code, &Bindings::general(self.schedule.operands()))
    }
}
