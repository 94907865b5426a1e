//! Pipelines, made on first need and kept, and their layouts, which depend only on the count of bindings.

use std::{
    num::NonZeroUsize,
    ops::Range,
    sync::{Mutex, PoisonError},
};

use lru::LruCache;
use skudo_kernels_gpu::{Code, KEPT_REGIONS, Origin, schedule::Bindings, shapes::LoopShape};
use skudo_sku::{Result, limits::MAX_OPERANDS};
use wgpu::{BindingResource, BufferBinding, BufferBindingType, ComputePipeline};

use super::Gpu;
use crate::complete;

/// The bytes of one storage binding.
pub type Bound = (wgpu::Buffer, Range<usize>);

type Key = (Origin, LoopShape, Bindings);

#[derive(Debug)]
pub struct Pipelines {
    /// For each count of storage bindings from 1, as far as the device allows.
    layouts: Vec<(wgpu::BindGroupLayout, wgpu::PipelineLayout)>,
    /// Those of SKUs, and the latest of regions. A plan keeps its own alive.
    made: [Mutex<LruCache<Key, ComputePipeline>>; 2],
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
        let layout = |count: usize| {
            let entries = &(0..=count as u32).map(entry).collect::<Vec<_>>();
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
        let most = MAX_OPERANDS.min(device.limits().max_storage_buffers_per_shader_stage as usize);
        let made = [LruCache::unbounded(), LruCache::new(const { NonZeroUsize::new(KEPT_REGIONS).unwrap() })];
        Self { layouts: (1..=most).map(layout).collect(), made: made.map(Mutex::new) }
    }
}

impl Gpu {
    /// How many operands a kernel may have.
    pub(super) fn most_operands(&self) -> usize {
        self.pipelines.layouts.len()
    }

    pub(super) fn module_text(&self, code: &Code, bindings: &Bindings) -> String {
        complete(&code.source(), bindings)
    }

    pub(super) fn pipeline(&self, code: &Code, bindings: &Bindings) -> Result<ComputePipeline> {
        let key = (code.origin.clone(), code.shape, bindings.clone());
        let made = &self.pipelines.made[usize::from(!matches!(code.origin, Origin::Sku(_)))];
        let made = || made.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(pipeline) = made().get(&key) {
            return Ok(pipeline.clone());
        }
        // Compiling is slow, so it does not hold up other threads' runs.
        let pipeline = self.call("load a kernel", || self.compile(code, bindings))?;
        Ok(made().get_or_insert(key, || pipeline).clone())
    }

    fn compile(&self, code: &Code, bindings: &Bindings) -> ComputePipeline {
        let (name, source) = (code.name(), wgpu::ShaderSource::Wgsl(self.module_text(code, bindings).into()));
        let module =
            self.device.create_shader_module(wgpu::ShaderModuleDescriptor { label: Some(&name), source });
        self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: Some(&name),
            layout: Some(&self.pipelines.layouts[bindings.items.len() - 1].1),
            module: &module,
            entry_point: None,
            compilation_options: wgpu::PipelineCompilationOptions {
                zero_initialize_workgroup_memory: false,
                ..Default::default()
            },
            cache: None,
        })
    }

    /// Call this inside [`call`](Self::call).
    pub(super) fn bind(&self, storage: &[Bound], params: BufferBinding<'_>) -> wgpu::BindGroup {
        let ranges = storage.iter().map(|(buffer, range)| BufferBinding {
            buffer,
            offset: range.start as u64,
            size: wgpu::BufferSize::new(range.len() as u64),
        });
        let entry =
            |(buffer, binding)| wgpu::BindGroupEntry { binding, resource: BindingResource::Buffer(buffer) };
        let entries: Vec<_> = [params].into_iter().chain(ranges).zip(0..).map(entry).collect();
        let layout = &self.pipelines.layouts[storage.len() - 1].0;
        self.device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries: &entries })
    }
}
