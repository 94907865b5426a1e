//! Working inside a host that uses wgpu: on its device, on its buffers, and in its encoder.
//!
//! A [`Context`] makes a [`Device`] from the host's. [`Context::lend`] turns its buffers into views, and
//! [`Context::record`] keeps runs, with their bind groups, for its encoder.

use std::{ops::Range, sync::Arc};

use skudo_kernels_gpu::Archive;
pub use skudo_kernels_wgsl::Recording;
/// The version of wgpu that these functions take.
pub use skudo_kernels_wgsl::wgpu;
use skudo_kernels_wgsl::{Gpu, Memory, WgpuBackend};
pub(crate) use skudo_kernels_wgsl::{adapter_count, is_hardware};

use crate::{Device, Element, Layout, Result, TensorMut, TensorRef};

static KERNELS: Archive = Archive::new(include_bytes!(concat!(env!("OUT_DIR"), "/wgsl-kernels")));

/// A wgpu device, and the skudo [`Device`] that works on it. Make one and clone it: two that are made separately
/// share neither tensors nor pipelines.
#[derive(Clone, Debug)]
pub struct Context {
    gpu: Arc<Gpu>,
    device: Device,
}

impl Context {
    /// Works on the host's device, under its limits, with the SKUs that its features allow.
    pub fn new(device: &wgpu::Device, queue: &wgpu::Queue) -> Result<Self> {
        Gpu::new(device.clone(), queue.clone()).map(Self::on)
    }

    /// The context of the device that skudo itself opens as `wgpu:ordinal`.
    pub fn open(ordinal: u16) -> Result<Self> {
        Gpu::open(ordinal).map(Self::on)
    }

    fn on(gpu: Arc<Gpu>) -> Self {
        // SAFETY: the build script wrote the archive with WGSL's toolchain.
        Self { device: Device::from_backend(unsafe { WgpuBackend::new(gpu.clone(), &KERNELS) }), gpu }
    }

    /// The device to select plans on.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// wgpu's own device and queue.
    pub fn handles(&self) -> (&wgpu::Device, &wgpu::Queue) {
        self.gpu.handles()
    }

    /// Lends a buffer of this device to plans. It needs `BufferUsages::STORAGE`.
    pub fn lend(&self, buffer: &wgpu::Buffer) -> Result<Lent> {
        Memory::lent(&self.gpu, buffer).map(Lent)
    }

    /// Keeps the runs that `runs` makes on this thread and device, instead of submitting them. Meanwhile, copies
    /// to and from the host are refused, since they would overtake those runs.
    pub fn record(&self, runs: impl FnOnce() -> Result<()>) -> Result<Recording> {
        self.gpu.record(runs)
    }
}

/// A host's buffer, up to its last whole 4 bytes.
///
/// wgpu's buffers are shared handles, so views of one may overlap. A run then reads its inputs as they were before
/// it. An input that is exactly the output costs nothing. Any other whose range meets the output's is copied first,
/// which needs `BufferUsages::COPY_SRC`.
#[derive(Debug)]
pub struct Lent(Memory);

impl Lent {
    /// Views the buffer through any layout, with index 0 at element `offset`.
    pub fn view<T: Element, const N: usize>(
        &self,
        layout: Layout<N>,
        offset: usize,
    ) -> Result<TensorRef<'_, T, N>> {
        let (space, bytes) = self.0.extent();
        // SAFETY: this is the handle of a buffer in that space, and the view borrows it.
        unsafe {
            TensorRef::from_raw_parts(space, self.0.base().cast(), bytes / size_of::<T>(), layout, offset)
        }
    }

    /// As [`view`](Self::view), for writing. The layout may not overlap itself.
    pub fn view_mut<T: Element, const N: usize>(
        &self,
        layout: Layout<N>,
        offset: usize,
    ) -> Result<TensorMut<'_, T, N>> {
        let (space, bytes) = self.0.extent();
        // SAFETY: as in `view`.
        unsafe {
            TensorMut::from_raw_parts(space, self.0.base().cast(), bytes / size_of::<T>(), layout, offset)
        }
    }

    /// Copies any range of bytes to the host, once all submitted work is done. It needs `BufferUsages::COPY_SRC`.
    pub fn read(&self, bytes: Range<usize>) -> Result<Vec<u8>> {
        self.0.read_range(bytes)
    }
}
