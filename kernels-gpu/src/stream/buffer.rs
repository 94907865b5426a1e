use std::{borrow::Cow, ptr};

use skudo_graph::backend::Buffer;
use skudo_sku::{DeviceId, Error, Result};

use super::{Stream, Transfer, queue::Queue};

/// Device memory whose every use, and whose release, is ordered on one stream.
pub struct DeviceBuffer<S: Stream> {
    queue: Queue<S>,
    address: usize,
    len: usize,
}

impl<S: Stream> DeviceBuffer<S> {
    pub fn zeroed(queue: &Queue<S>, len: usize) -> Result<Self> {
        const ACTION: &str = "allocate memory";
        // Drivers refuse to allocate nothing.
        let bytes = len.max(1);
        let address = queue.call_outside_capture(ACTION, |stream| stream.allocate(bytes))?;
        let address = address.ok_or(Error::OutOfMemory { device: queue.0.space().device, bytes })?;
        let buffer = Self { queue: queue.clone(), address, len };
        // SAFETY: these bytes were just allocated on this stream.
        queue.call(ACTION, |stream| unsafe { stream.transfer(Transfer::Zero, address, bytes) })?;
        Ok(buffer)
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// Queues a copy and waits for it, since one from or to pinned memory would outlast the borrow.
    ///
    /// # Safety
    ///
    /// The host's side has this buffer's length.
    unsafe fn copy(&self, action: &'static str, transfer: Transfer) -> Result<()> {
        self.queue.call_outside_capture(action, |stream| {
            if self.len != 0 {
                // SAFETY: the caller's promise, which lasts until the wait is over.
                unsafe { stream.transfer(transfer, self.address, self.len) }?;
            }
            stream.wait()
        })
    }
}

impl<S: Stream> Buffer for DeviceBuffer<S> {
    fn base(&self) -> *mut u8 {
        ptr::without_provenance_mut(self.address)
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        // SAFETY: the slice has that length.
        unsafe { self.copy("copy from the host", Transfer::From(bytes[..self.len].as_ptr())) }
    }

    fn read(&self) -> Result<Cow<'_, [u8]>> {
        let no_room = Error::OutOfMemory { device: DeviceId::CPU, bytes: self.len };
        let mut bytes: Vec<u8> = bytemuck::try_zeroed_vec(self.len).or(Err(no_room))?;
        // SAFETY: the vector has that length.
        unsafe { self.copy("copy to the host", Transfer::To(bytes.as_mut_ptr())) }?;
        Ok(Cow::Owned(bytes))
    }
}

impl<S: Stream> Drop for DeviceBuffer<S> {
    fn drop(&mut self) {
        // SAFETY: views borrow the tensor that owns this, so none is left.
        unsafe { self.queue.free(self.address) }
    }
}
