//! Pipelines, made on first need and kept, and their layouts, which depend only on the count of operands.

use std::{
    collections::HashMap,
    ops::Range,
    sync::{Mutex, MutexGuard, PoisonError},
};

use skudo_kernels_gpu::{Code, KEPT_REGIONS, Origin};
use skudo_ops::gpu::Shape;
use skudo_sku::{MAX_TENSORS, Result};
use wgpu::{BindingResource, BufferBinding, BufferBindingType, ComputePipeline};

use super::Gpu;
use crate::wgsl::memory::{SETTINGS, VECTOR_BYTES, views};

/// The bytes that a dispatch binds of one operand, unless that is a scalar.
pub type Bound<'a> = Option<(&'a wgpu::Buffer, Range<usize>)>;

/// The values that a kernel is compiled for, if any.
pub type Settings = Option<[u32; 4]>;

#[derive(Debug)]
pub struct Pipelines {
    /// For each count of operands from 1, as far as the device allows.
    layouts: Vec<(wgpu::BindGroupLayout, wgpu::PipelineLayout)>,
    /// Fills a binding that a dispatch will not touch.
    spare: wgpu::Buffer,
    made: Mutex<Cache>,
}

#[derive(Debug, Default)]
struct Cache {
    /// Each with the time that it was last asked for.
    entries: HashMap<(Origin, Shape, Settings), (ComputePipeline, u64)>,
    clock: u64,
}

impl Pipelines {
    pub fn new(device: &wgpu::Device) -> Self {
        let label = Some("skudo");
        let entry = |binding| {
            let storage = BufferBindingType::Storage { read_only: false };
            let ty = if binding == 0 { BufferBindingType::Uniform } else { storage };
            wgpu::BindGroupLayoutEntry {
                binding,
                visibility: wgpu::ShaderStages::COMPUTE,
                ty: wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None },
                count: None,
            }
        };
        let layout = |operands: usize| {
            let entries = &(0..=(operands * views(operands)) as u32).map(entry).collect::<Vec<_>>();
            let bindings =
                device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label, entries });
            let descriptor = wgpu::PipelineLayoutDescriptor {
                label,
                bind_group_layouts: &[Some(&bindings)],
                immediate_size: 0,
            };
            let pipeline = device.create_pipeline_layout(&descriptor);
            (bindings, pipeline)
        };
        let spare = device.create_buffer(&wgpu::BufferDescriptor {
            label,
            size: VECTOR_BYTES as u64,
            usage: wgpu::BufferUsages::STORAGE,
            mapped_at_creation: false,
        });
        let most = MAX_TENSORS.min(device.limits().max_storage_buffers_per_shader_stage as usize);
        Self { layouts: (1..=most).map(layout).collect(), spare, made: Mutex::default() }
    }

    fn made(&self) -> MutexGuard<'_, Cache> {
        self.made.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Cache {
    /// Forgets the region that was asked for longest ago, if there are too many. A plan keeps its own alive.
    fn make_room(&mut self) {
        let regions = self.entries.iter().filter(|((origin, ..), _)| matches!(origin, Origin::Region(_)));
        let oldest = regions.clone().map(|(_, &(_, used))| used).min();
        if regions.count() >= KEPT_REGIONS {
            self.entries.retain(|_, &mut (_, used)| Some(used) != oldest);
        }
    }
}

impl Gpu {
    /// How many operands a kernel may have.
    pub(super) fn most_operands(&self) -> usize {
        self.pipelines.layouts.len()
    }

    pub(super) fn pipeline(
        &self,
        code: &Code,
        operands: usize,
        settings: Settings,
    ) -> Result<ComputePipeline> {
        let key = (code.origin.clone(), code.shape, settings);
        let now = {
            let made = &mut *self.pipelines.made();
            made.clock += 1;
            if let Some((pipeline, used)) = made.entries.get_mut(&key) {
                *used = made.clock;
                return Ok(pipeline.clone());
            }
            made.clock
        };
        // Compiling is slow, so it does not hold up other threads' runs.
        let pipeline = self.call("load a kernel", || self.compile(code, operands, settings))?;
        let mut made = self.pipelines.made();
        made.make_room();
        Ok(made.entries.entry(key).or_insert((pipeline, now)).0.clone())
    }

    fn compile(&self, code: &Code, operands: usize, settings: Settings) -> ComputePipeline {
        let (name, source) = (code.name(), wgpu::ShaderSource::Wgsl(code.source().into()));
        let module =
            self.device.create_shader_module(wgpu::ShaderModuleDescriptor { label: Some(&name), source });
        let constants: Vec<_> =
            SETTINGS.into_iter().zip(settings.into_iter().flatten().map(f64::from)).collect();
        self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: Some(&name),
            layout: Some(&self.pipelines.layouts[operands - 1].1),
            module: &module,
            entry_point: None,
            compilation_options: wgpu::PipelineCompilationOptions {
                constants: &constants,
                zero_initialize_workgroup_memory: false,
            },
            cache: None,
        })
    }

    pub(super) fn bind(
        &self,
        action: &'static str,
        operands: &[Bound<'_>],
        params: BufferBinding<'_>,
    ) -> Result<wgpu::BindGroup> {
        self.call(action, || self.bind_unchecked(operands, params))
    }

    /// For callers that are inside [`call`](Self::call).
    pub(super) fn bind_unchecked(
        &self,
        operands: &[Bound<'_>],
        params: BufferBinding<'_>,
    ) -> wgpu::BindGroup {
        let items = &[4, VECTOR_BYTES][..views(operands.len())];
        let storage = operands.iter().flat_map(|operand| {
            items.iter().map(move |&item| match operand {
                Some((buffer, range)) if range.len() >= item => BufferBinding {
                    buffer,
                    offset: range.start as u64,
                    size: wgpu::BufferSize::new((range.len() / item * item) as u64),
                },
                _ => self.pipelines.spare.as_entire_buffer_binding(),
            })
        });
        let entry =
            |(buffer, binding)| wgpu::BindGroupEntry { binding, resource: BindingResource::Buffer(buffer) };
        let entries: Vec<_> = [params].into_iter().chain(storage).zip(0..).map(entry).collect();
        let layout = &self.pipelines.layouts[operands.len() - 1].0;
        self.device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries: &entries })
    }
}
