//! Working inside a host that uses HIP.
//!
//! [`device`] makes a [`Device`] from the host's stream, and
//! [`TensorRef::from_raw_parts`](crate::TensorRef::from_raw_parts) views its memory.

use std::ffi::c_void;

use skudo_kernels_gpu::{Archive, stream::StreamBackend};
use skudo_kernels_hip::Hip;

use crate::{Device, Result};

/// A device whose work is all ordered on the host's stream. It is cheap to make, and kernels that are already
/// loaded on that GPU are reused.
///
/// # Safety
///
/// `stream` is a `hipStream_t` of the GPU with this ordinal. It outlives the device, and every tensor and plan
/// that is made from it.
pub unsafe fn device(ordinal: u16, stream: *mut c_void) -> Result<Device> {
    // SAFETY: the caller's promise.
    unsafe { Hip::on(ordinal, stream) }.map(with_kernels)
}

pub(crate) fn open(ordinal: u16) -> Result<Device> {
    Hip::open(ordinal).map(with_kernels)
}

pub(crate) fn count() -> u16 {
    Hip::count().unwrap_or(0)
}

fn with_kernels(stream: Hip) -> Device {
    static KERNELS: Archive = Archive::new(include_bytes!(concat!(env!("OUT_DIR"), "/hip-kernels")));
    // SAFETY: the build script wrote the archive with HIP's toolchain.
    Device::from_backend(unsafe { StreamBackend::new(stream, &KERNELS) })
}
