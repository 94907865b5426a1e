use std::{borrow::Cow, slice};

use bytemuck::Zeroable;
use memmap2::MmapMut;
use skudo_graph::backend::Buffer;
use skudo_sku::{DeviceId, Error, Result};

/// From this size memory is mapped: the system zeroes it lazily, and huge pages spare the TLB.
const MAPPED_FROM: usize = 4 << 20;

/// Host memory that starts on a cache line.
pub struct HostBuffer {
    start: *mut u8,
    len: usize,
    _owner: Box<dyn Send + Sync>,
}

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct CacheLine([u8; 64]);

// SAFETY: it is only bytes.
unsafe impl Zeroable for CacheLine {}

// SAFETY: `start` points into `_owner`, which is `Send`.
unsafe impl Send for HostBuffer {}
// SAFETY: shared access only reads. Kernels write through views that borrow the tensor mutably.
unsafe impl Sync for HostBuffer {}

impl HostBuffer {
    pub fn zeroed(len: usize) -> Result<Self> {
        let out_of_memory = Error::OutOfMemory { device: DeviceId::CPU, bytes: len };
        if len < MAPPED_FROM {
            let mut lines = bytemuck::try_zeroed_vec::<CacheLine>(len.div_ceil(64)).or(Err(out_of_memory))?;
            return Ok(Self { start: lines.as_mut_ptr().cast(), len, _owner: Box::new(lines) });
        }
        let mut pages = MmapMut::map_anon(len).or(Err(out_of_memory))?;
        #[cfg(target_os = "linux")]
        let _ = pages.advise(memmap2::Advice::HugePage);
        Ok(Self { start: pages.as_mut_ptr(), len, _owner: Box::new(pages) })
    }
}

impl Buffer for HostBuffer {
    fn base(&self) -> *mut u8 {
        self.start
    }

    fn write(&mut self, bytes: &[u8]) -> Result<()> {
        // SAFETY: these are the owner's initialised bytes, and `&mut self` rules out any view of them.
        unsafe { slice::from_raw_parts_mut(self.start, self.len) }.copy_from_slice(bytes);
        Ok(())
    }

    fn read(&self) -> Result<Cow<'_, [u8]>> {
        // SAFETY: these are the owner's initialised bytes, and `&self` rules out a mutable view of them.
        Ok(Cow::Borrowed(unsafe { slice::from_raw_parts(self.start, self.len) }))
    }
}
