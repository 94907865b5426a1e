use std::{borrow::Cow, ptr};

use cudarc::driver::sys::{self, CUdeviceptr};
use skudo_sku::{DeviceId, Error, Result, backend::Buffer};

use super::queue::Queue;

/// Device memory whose every use, and whose release, is ordered on one stream.
pub struct DeviceBuffer {
    queue: Queue,
    address: CUdeviceptr,
    len: usize,
}

impl DeviceBuffer {
    pub fn zeroed(queue: &Queue, len: usize) -> Result<Self> {
        const ACTION: &str = "allocate memory";
        // The driver refuses to allocate nothing.
        let address = queue.call_outside_capture(ACTION, || queue.allocate(len.max(1)))?;
        let address = address.ok_or(Error::OutOfMemory { device: queue.space.device, bytes: len })?;
        let buffer = Self { queue: queue.clone(), address, len };
        queue.call(ACTION, || {
            // SAFETY: these bytes were just allocated on this stream.
            unsafe { sys::cuMemsetD8Async(address, 0, len.max(1), queue.stream.cu_stream()) }.result()
        })?;
        Ok(buffer)
    }

    /// Queues a copy and waits for it, since one from or to pinned memory would outlast the borrow.
    fn copy(
        &self,
        action: &'static str,
        queue_copy: impl FnOnce(sys::CUstream) -> sys::CUresult,
    ) -> Result<()> {
        self.queue.call_outside_capture(action, || {
            if self.len != 0 {
                queue_copy(self.queue.stream.cu_stream()).result()?;
            }
            self.queue.wait()
        })
    }
}

impl Buffer for DeviceBuffer {
    fn base(&self) -> *mut u8 {
        ptr::without_provenance_mut(self.address as usize)
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let bytes = &bytes[..self.len];
        // SAFETY: both sides hold `len` bytes until the copy is done.
        self.copy("copy from the host", |stream| unsafe {
            sys::cuMemcpyHtoDAsync_v2(self.address, bytes.as_ptr().cast(), self.len, stream)
        })
    }

    fn read(&self) -> Result<Cow<'_, [u8]>> {
        let mut bytes: Vec<u8> = bytemuck::try_zeroed_vec(self.len)
            .or(Err(Error::OutOfMemory { device: DeviceId::CPU, bytes: self.len }))?;
        // SAFETY: both sides hold `len` bytes until the copy is done.
        self.copy("copy to the host", |stream| unsafe {
            sys::cuMemcpyDtoHAsync_v2(bytes.as_mut_ptr().cast(), self.address, self.len, stream)
        })?;
        Ok(Cow::Owned(bytes))
    }
}

impl Drop for DeviceBuffer {
    fn drop(&mut self) {
        // SAFETY: views borrow the tensor that owns this, so none is left.
        unsafe { self.queue.free(self.address) }
    }
}
