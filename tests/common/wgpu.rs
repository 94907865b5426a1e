//! A stand-in for a host that has its own wgpu device and buffers.

use pollster::block_on;
use skudo::{
    Element,
    wgpu::{
        Context, Lent,
        wgpu::{self, util::DeviceExt},
    },
};

use super::present;

/// A new device with these limits and no optional features.
pub fn handles(required_limits: wgpu::Limits) -> Option<(wgpu::Device, wgpu::Queue)> {
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
    let adapter = present("wgpu", block_on(instance.request_adapter(&Default::default())))?;
    Some(
        block_on(adapter.request_device(&wgpu::DeviceDescriptor { required_limits, ..Default::default() }))
            .unwrap(),
    )
}

pub fn host(limits: wgpu::Limits) -> Option<Context> {
    handles(limits).map(|(device, queue)| Context::new(&device, &queue).unwrap())
}

pub fn buffer<T: Element>(host: &Context, elements: &[T], usage: wgpu::BufferUsages) -> wgpu::Buffer {
    let contents = bytemuck::cast_slice(elements);
    host.handles().0.create_buffer_init(&wgpu::util::BufferInitDescriptor { label: None, contents, usage })
}

pub fn lend<T: Element>(host: &Context, elements: &[T]) -> Lent {
    host.lend(&buffer(host, elements, wgpu::BufferUsages::STORAGE | wgpu::BufferUsages::COPY_SRC)).unwrap()
}

/// The first `len` elements.
pub fn read<T: Element>(lent: &Lent, len: usize) -> Vec<T> {
    bytemuck::pod_collect_to_vec(&lent.read(0..len * size_of::<T>()).unwrap())
}
