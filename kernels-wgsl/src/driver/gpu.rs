//! One wgpu device, and the guard that turns its faults into errors.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use pollster::block_on;
use skudo_kernels_gpu::{schedule::Limits, shapes::BLOCK_THREADS};
use skudo_sku::{DeviceId, DeviceKind, Error, MemorySpace, Result};
use wgpu::{CommandEncoder, ErrorFilter};

use super::pipelines::Pipelines;
use crate::SHARED_BYTES;

/// The storage buffers that a gradient binds, which is the most of any precompiled kernel.
const SKU_BINDINGS: u32 = 6;

/// A device and its queue, as a backend, its kernels and its buffers share them.
#[derive(Debug)]
pub struct Gpu {
    pub(super) device: wgpu::Device,
    pub(super) queue: wgpu::Queue,
    pub(super) pipelines: Pipelines,
    space: MemorySpace,
}

impl Gpu {
    /// Works on a host's device, under its limits and features. It changes none of the device's handlers.
    pub fn new(device: wgpu::Device, queue: wgpu::Queue) -> Result<Arc<Self>> {
        Self::numbered(DeviceId { kind: DeviceKind::Wgpu, ordinal: 0 }, device, queue)
    }

    pub(super) fn numbered(id: DeviceId, device: wgpu::Device, queue: wgpu::Queue) -> Result<Arc<Self>> {
        static SPACES: AtomicUsize = AtomicUsize::new(0);
        let refuse = |reason| Error::NoDevice { device: id, reason };
        if device.queue() != queue {
            return Err(refuse("the queue belongs to another device".to_owned()));
        }
        check_limits(&device.limits()).map_err(refuse)?;
        let pipelines =
            caught(&device, || Pipelines::new(&device)).map_err(|fault| refuse(fault.reason()))?;
        let space = MemorySpace { device: id, queue: SPACES.fetch_add(1, Ordering::Relaxed) };
        Ok(Arc::new(Self { device, queue, pipelines, space }))
    }

    /// The device and the queue underneath.
    pub fn handles(&self) -> (&wgpu::Device, &wgpu::Queue) {
        (&self.device, &self.queue)
    }

    pub(super) fn space(&self) -> MemorySpace {
        self.space
    }

    pub(super) fn limits(&self) -> Limits {
        let limits = self.device.limits();
        Limits {
            binding_bytes: limits.max_storage_buffer_binding_size.try_into().unwrap_or(usize::MAX),
            alignment: limits.min_storage_buffer_offset_alignment as usize,
            blocks: limits.max_compute_workgroups_per_dimension as usize,
        }
    }

    pub(super) fn is_lost(&self) -> bool {
        is_lost(&self.device)
    }

    /// Makes calls, and returns the first fault that wgpu reports, where it would otherwise panic.
    pub(super) fn call<T>(&self, action: &'static str, calls: impl FnOnce() -> T) -> Result<T> {
        caught(&self.device, calls).map_err(|fault| self.error(action, fault.reason()))
    }

    pub(super) fn error(&self, action: &'static str, reason: String) -> Error {
        Error::Driver { device: self.space.device, action, reason }
    }

    /// A new buffer of zeros, in whole words.
    pub(super) fn buffer(&self, bytes: usize, usage: wgpu::BufferUsages) -> Result<wgpu::Buffer> {
        const ACTION: &str = "allocate memory";
        let size = (bytes as u64).max(1).next_multiple_of(wgpu::COPY_BUFFER_ALIGNMENT);
        let limit = self.device.limits().max_buffer_size;
        if size > limit {
            let reason =
                format!("{bytes} bytes are past its max_buffer_size of {limit}; use several tensors");
            return Err(self.error(ACTION, reason));
        }
        let descriptor =
            wgpu::BufferDescriptor { label: Some("skudo"), size, usage, mapped_at_creation: false };
        caught(&self.device, || self.device.create_buffer(&descriptor)).map_err(|fault| match fault {
            Fault::Reported(wgpu::Error::OutOfMemory { .. }) => {
                Error::OutOfMemory { device: self.space.device, bytes }
            }
            fault => self.error(ACTION, fault.reason()),
        })
    }

    pub(super) fn submit(
        &self,
        action: &'static str,
        encode: impl FnOnce(&mut CommandEncoder),
    ) -> Result<()> {
        self.call(action, || {
            let mut encoder = self.device.create_command_encoder(&Default::default());
            encode(&mut encoder);
            self.queue.submit([encoder.finish()]);
        })
    }

    /// Waits for all submitted work.
    pub(super) fn wait(&self, action: &'static str) -> Result<()> {
        // `Device::poll` panics if the device is lost meanwhile, and the core's does not.
        let outcome = self.call(action, || match self.device.as_core() {
            Some(core) => {
                core.poll(wgpu::wgt::PollType::wait_indefinitely()).map_err(|error| error.to_string())
            }
            None => self.device.poll(wgpu::PollType::wait_indefinitely()).map_err(|error| error.to_string()),
        })?;
        outcome.map(drop).map_err(|reason| self.error(action, reason))
    }
}

enum Fault {
    Lost,
    Reported(wgpu::Error),
}

impl Fault {
    fn reason(&self) -> String {
        match self {
            Self::Lost => "the device is lost; open it again, and make its tensors and plans anew".to_owned(),
            Self::Reported(error) => error.to_string().split_whitespace().collect::<Vec<_>>().join(" "),
        }
    }
}

fn caught<T>(device: &wgpu::Device, calls: impl FnOnce() -> T) -> Result<T, Fault> {
    let [first, second, third] = [ErrorFilter::Validation, ErrorFilter::Internal, ErrorFilter::OutOfMemory]
        .map(|filter| device.push_error_scope(filter));
    let value = calls();
    let reported = [third, second, first].map(|scope| block_on(scope.pop())).into_iter().flatten().next();
    if is_lost(device) { Err(Fault::Lost) } else { reported.map(Fault::Reported).map_or(Ok(value), Err) }
}

/// Error scopes never report a loss, and its one callback belongs to the host.
fn is_lost(device: &wgpu::Device) -> bool {
    device.as_core().is_some_and(|core| !core.is_valid())
}

fn check_limits(limits: &wgpu::Limits) -> Result<(), String> {
    let threads = BLOCK_THREADS as u32;
    let needs = [
        ("max_storage_buffers_per_shader_stage", limits.max_storage_buffers_per_shader_stage, SKU_BINDINGS),
        ("max_compute_invocations_per_workgroup", limits.max_compute_invocations_per_workgroup, threads),
        ("max_compute_workgroup_size_x", limits.max_compute_workgroup_size_x, threads),
        ("max_compute_workgroup_storage_size", limits.max_compute_workgroup_storage_size, SHARED_BYTES),
    ];
    match needs.into_iter().find(|(_, has, needs)| has < needs) {
        Some((name, has, needs)) => Err(format!("its {name} is {has}, but skudo needs {needs}")),
        None => Ok(()),
    }
}
