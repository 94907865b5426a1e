//! Pipelines, made on first need and kept, and the one layout that they share.

use std::{
    collections::HashMap,
    sync::{Mutex, PoisonError},
};

use skudo_kernels_gpu::Archive;
use skudo_ops::gpu::Shape;
use skudo_sku::{Result, SkuIndex};
use wgpu::{BufferBindingType, ComputePipeline};

use super::Gpu;
use crate::wgsl::memory::{PARAMS_BINDING, SETTINGS, VECTOR_BYTES};

/// A kernel of the archive, and the settings that it is compiled for, if any.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key {
    pub sku: SkuIndex,
    pub shape: Shape,
    pub settings: Option<[u32; 4]>,
}

#[derive(Debug)]
pub struct Pipelines {
    pub bindings: wgpu::BindGroupLayout,
    /// Fills a binding that a dispatch will not touch.
    pub spare: wgpu::Buffer,
    layout: wgpu::PipelineLayout,
    made: Mutex<HashMap<Key, ComputePipeline>>,
}

impl Pipelines {
    pub fn new(device: &wgpu::Device) -> Self {
        let entry = |binding| {
            let storage = BufferBindingType::Storage { read_only: false };
            let ty = if binding == PARAMS_BINDING { BufferBindingType::Uniform } else { storage };
            wgpu::BindGroupLayoutEntry {
                binding,
                visibility: wgpu::ShaderStages::COMPUTE,
                ty: wgpu::BindingType::Buffer { ty, has_dynamic_offset: false, min_binding_size: None },
                count: None,
            }
        };
        let (label, entries) = (Some("skudo"), &(0..=PARAMS_BINDING).map(entry).collect::<Vec<_>>());
        let bindings = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor { label, entries });
        let layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
            label,
            bind_group_layouts: &[Some(&bindings)],
            immediate_size: 0,
        });
        let spare = device.create_buffer(&wgpu::BufferDescriptor {
            label,
            size: VECTOR_BYTES as u64,
            usage: wgpu::BufferUsages::STORAGE,
            mapped_at_creation: false,
        });
        Self { bindings, spare, layout, made: Mutex::default() }
    }
}

impl Gpu {
    pub(super) fn pipeline(&self, archive: Archive, key: Key) -> Result<ComputePipeline> {
        let made = || self.pipelines.made.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(pipeline) = made().get(&key) {
            return Ok(pipeline.clone());
        }
        // Compiling is slow, so it does not hold up other threads' runs.
        let pipeline = self.call("load a kernel", || self.compile(archive, key))?;
        Ok(made().entry(key).or_insert(pipeline).clone())
    }

    fn compile(&self, archive: Archive, Key { sku, shape, settings }: Key) -> ComputePipeline {
        let name = skudo_kernels_gpu::entry_name(sku, shape);
        let source = wgpu::ShaderSource::Wgsl(archive.source(sku, shape).into());
        let module =
            self.device.create_shader_module(wgpu::ShaderModuleDescriptor { label: Some(&name), source });
        let constants: Vec<_> =
            SETTINGS.into_iter().zip(settings.into_iter().flatten().map(f64::from)).collect();
        self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: Some(&name),
            layout: Some(&self.pipelines.layout),
            module: &module,
            entry_point: None,
            compilation_options: wgpu::PipelineCompilationOptions {
                constants: &constants,
                zero_initialize_workgroup_memory: false,
            },
            cache: None,
        })
    }
}
