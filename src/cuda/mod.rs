//! Working inside a host that uses CUDA: on its stream, and on its memory.
//!
//! [`device_from_raw`] makes a [`Device`] from the host's stream, and
//! [`TensorRef::from_raw_parts`](crate::TensorRef::from_raw_parts) views its memory. The `cudarc` feature adds safe
//! forms of both for that crate's types: `device`, `CudaRef` and `CudaMut`.

#[cfg(feature = "cudarc")]
mod slices;

use std::ffi::c_void;

/// The version of cudarc that these functions take.
#[cfg(feature = "cudarc")]
pub use cudarc;
use skudo_kernels_cuda::Cuda;
use skudo_kernels_gpu::{Archive, stream::StreamBackend};
#[cfg(feature = "cudarc")]
pub use slices::{CudaMemory, CudaMut, CudaRef, device};

use crate::{Device, Result};

/// A device whose work, allocations and frees are all ordered on the host's stream. It is cheap to make, and
/// kernels that are already loaded on that GPU are reused.
///
/// # Safety
///
/// `stream` is a `CUstream` or `cudaStream_t` in the primary context of the GPU with this ordinal, which is where
/// CUDA's runtime makes them. It outlives the device, and every tensor and plan that is made from it.
pub unsafe fn device_from_raw(ordinal: u16, stream: *mut c_void) -> Result<Device> {
    // SAFETY: the caller's promise.
    unsafe { Cuda::on(ordinal, None, stream, None) }.map(with_kernels)
}

/// A device that works on the default stream of whichever thread calls it, as candle's does by default.
///
/// # Safety
///
/// Nothing orders one thread's stream after another's. So before memory is used or freed on another thread, the caller
/// waits for the work on it.
pub unsafe fn per_thread_device(ordinal: u16) -> Result<Device> {
    // SAFETY: the caller's promise.
    unsafe { Cuda::per_thread(ordinal) }.map(with_kernels)
}

pub(crate) fn open(ordinal: u16) -> Result<Device> {
    Cuda::open(ordinal).map(with_kernels)
}

pub(crate) fn count() -> u16 {
    Cuda::count().unwrap_or(0)
}

fn with_kernels(stream: Cuda) -> Device {
    static KERNELS: Archive = Archive::new(include_bytes!(concat!(env!("OUT_DIR"), "/cuda-kernels")));
    // SAFETY: the build script wrote the archive with CUDA's toolchain.
    Device::from_backend(unsafe { StreamBackend::new(stream, &KERNELS) })
}
