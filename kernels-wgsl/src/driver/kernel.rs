//! From one run to bound dispatches.

use std::{
    ops::Range,
    sync::{Arc, Mutex, PoisonError},
};

use skudo_kernels_gpu::Archive;
use skudo_ops::gpu::{BLOCK_THREADS, BoundDispatch, BoundSchedule, Params};
use skudo_sku::{
    KernelSku, LoopNest, OUT, Result, SkuIndex,
    backend::{Input, Kernel, Launch},
};
use wgpu::BufferUsages;

use super::{
    Gpu, Memory, memory,
    pipelines::Key,
    recording::{self, Step},
};
use crate::wgsl::memory::{PARAMS_BINDING, VECTOR_BYTES};

const ACTION: &str = "launch a kernel";

/// The bytes that a dispatch binds of one operand, unless that is a scalar.
type Bound<'a> = Option<(&'a wgpu::Buffer, Range<usize>)>;

/// A plan's kernel. Which pipeline suits it depends on where its views start, so a run chooses that.
pub struct WgpuKernel {
    gpu: Arc<Gpu>,
    archive: Archive,
    sku: SkuIndex,
    schedule: BoundSchedule,
    /// The last run's parameters, one entry a dispatch. A buffer is written only once, because a write would land
    /// before every dispatch of the next submit.
    uploaded: Mutex<Vec<(Params, wgpu::Buffer)>>,
}

impl WgpuKernel {
    pub fn new(gpu: &Arc<Gpu>, archive: Archive, row: SkuIndex, sku: &KernelSku, nest: &LoopNest) -> Self {
        let schedule = BoundSchedule::new(sku, nest, gpu.limits());
        Self { gpu: gpu.clone(), archive, sku: row, schedule, uploaded: Mutex::default() }
    }

    /// Copies an input that the run would overwrite before it has read it all. Returns the copy, and how far into
    /// the original it starts.
    fn copy_if_overwritten(
        &self,
        launch: &Launch,
        operand: usize,
        [input, output]: [&Memory; 2],
        steps: &mut Vec<Step>,
    ) -> Result<Option<(wgpu::Buffer, usize)>> {
        let in_place = matches!(launch.inputs[operand], Input::Memory(address) if address.offset == launch.output.offset)
            && self.schedule.moves_with_output(operand);
        if !input.lent || input.buffer != output.buffer || in_place {
            return Ok(None);
        }
        let [read, written] = [operand, OUT].map(|operand| self.schedule.reach(launch, operand));
        if read.end <= written.start || written.end <= read.start {
            return Ok(None);
        }
        memory::require(
            &self.gpu,
            "copy an input that the output overlaps",
            &input.buffer,
            BufferUsages::COPY_SRC,
        )?;
        let range = self.schedule.bindable(read);
        let copy = self.gpu.buffer(range.len(), BufferUsages::STORAGE | BufferUsages::COPY_DST)?;
        steps.push(Step::Copy {
            from: input.buffer.clone(),
            range: range.start as u64..range.end as u64,
            to: copy.clone(),
        });
        Ok(Some((copy, range.start)))
    }

    /// A buffer that holds the parameters of a run's `number`th dispatch.
    fn upload(&self, number: usize, params: Params) -> Result<wgpu::Buffer> {
        let mut uploaded = self.uploaded.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, buffer)) = uploaded.get(number).filter(|(known, _)| *known == params) {
            return Ok(buffer.clone());
        }
        let bytes = size_of::<Params>().next_multiple_of(VECTOR_BYTES);
        let buffer = self.gpu.buffer(bytes, BufferUsages::UNIFORM | BufferUsages::COPY_DST)?;
        self.gpu.call(ACTION, || self.gpu.queue.write_buffer(&buffer, 0, bytemuck::bytes_of(&params)))?;
        uploaded.truncate(number);
        uploaded.push((params, buffer.clone()));
        Ok(buffer)
    }
}

impl Kernel for WgpuKernel {
    unsafe fn launch(&self, launch: &Launch) -> Result<()> {
        // SAFETY: the caller promises addresses in live memory of this device, and the base of each is a `Memory`.
        let memory = |base: *mut u8| unsafe { &*base.cast::<Memory>() };
        let (output, mut steps) = (memory(launch.output.base), Vec::new());
        let mut sources = [None, None, Some((output.buffer.clone(), 0))];
        for (operand, input) in launch.inputs.into_iter().enumerate() {
            if let Input::Memory(address) = input {
                let input = memory(address.base);
                let copy = self.copy_if_overwritten(launch, operand, [input, output], &mut steps)?;
                sources[operand] = copy.or_else(|| Some((input.buffer.clone(), 0)));
            }
        }
        let copies = steps.len();
        self.schedule.dispatch(launch, |BoundDispatch { ranges, params, blocks, settings }| {
            let bound = [0, 1, OUT].map(|operand| {
                let Range { start, end } = ranges[operand];
                sources[operand].as_ref().map(|(buffer, skipped)| (buffer, start - skipped..end - skipped))
            });
            let pipeline = self
                .gpu
                .pipeline(self.archive, Key { sku: self.sku, shape: self.schedule.shape(), settings })?;
            let bindings = self.gpu.bind(ACTION, &bound, &self.upload(steps.len() - copies, params)?)?;
            steps.push(Step::Dispatch { pipeline, bindings, blocks });
            Ok(())
        })?;
        recording::keep_or_submit(&self.gpu, ACTION, steps)
    }

    fn loop_shape(&self) -> String {
        format!("{}; workgroups of {BLOCK_THREADS} threads", self.schedule.shape())
    }

    fn source(&self) -> String {
        self.archive.source(self.sku, self.schedule.shape())
    }
}

impl Gpu {
    pub(super) fn bind(
        &self,
        action: &'static str,
        operands: &[Bound<'_>; 3],
        params: &wgpu::Buffer,
    ) -> Result<wgpu::BindGroup> {
        let entries: [_; PARAMS_BINDING as usize + 1] = std::array::from_fn(|binding| {
            let item = if binding % 2 == 0 { 4 } else { VECTOR_BYTES };
            let resource = match operands.get(binding / 2) {
                None => params.as_entire_binding(),
                Some(Some((buffer, range))) if range.len() >= item => {
                    wgpu::BindingResource::Buffer(wgpu::BufferBinding {
                        buffer,
                        offset: range.start as u64,
                        size: wgpu::BufferSize::new((range.len() / item * item) as u64),
                    })
                }
                Some(_) => self.pipelines.spare.as_entire_binding(),
            };
            wgpu::BindGroupEntry { binding: binding as u32, resource }
        });
        let descriptor =
            wgpu::BindGroupDescriptor { label: None, layout: &self.pipelines.bindings, entries: &entries };
        self.call(action, || self.device.create_bind_group(&descriptor))
    }
}
