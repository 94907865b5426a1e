use std::{borrow::Cow, slice, sync::Mutex};

use bytemuck::Zeroable;
use memmap2::MmapMut;
use skudo_graph::backend::Buffer;
use skudo_sku::{DeviceId, Error, Result};

/// From this size memory is mapped: the system zeroes it lazily, and huge pages spare the TLB.
const MAPPED_FROM: usize = 4 << 20;
/// A mapping is a whole number of these, so that tensors of about one size can follow each other in it.
const HUGE_PAGE: usize = 2 << 20;
/// The most bytes in [`SPARE`].
const MOST_SPARE: usize = 32 << 20;

/// The mappings of dropped tensors, oldest first. Clearing one takes a fraction of the time of faulting in a new one.
static SPARE: Mutex<Vec<MmapMut>> = Mutex::new(Vec::new());

/// A mapping, which is kept as a spare when it is dropped. No thread waits for the list, so a fork cannot leave it stuck.
struct Pages(Option<MmapMut>);

impl Pages {
    fn zeroed(len: usize) -> Option<(*mut u8, Self)> {
        let whole = len.checked_next_multiple_of(HUGE_PAGE)?;
        let spare = SPARE.try_lock().ok().and_then(|mut spare| {
            spare.iter().rposition(|pages| pages.len() == whole).map(|place| spare.remove(place))
        });
        let mut pages = match spare {
            Some(mut pages) => {
                pages[..len].fill(0);
                pages
            }
            None => {
                let pages = MmapMut::map_anon(whole).ok()?;
                #[cfg(target_os = "linux")]
                let _ = pages.advise(memmap2::Advice::HugePage);
                pages
            }
        };
        Some((pages.as_mut_ptr(), Self(Some(pages))))
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        if let (Some(pages), Ok(mut spare)) =
            (self.0.take().filter(|pages| pages.len() <= MOST_SPARE), SPARE.try_lock())
            && spare.try_reserve(1).is_ok()
        {
            spare.push(pages);
            while spare.iter().map(|pages| pages.len()).sum::<usize>() > MOST_SPARE {
                spare.remove(0);
            }
        }
    }
}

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
        let (start, pages) = Pages::zeroed(len).ok_or(out_of_memory)?;
        Ok(Self { start, len, _owner: Box::new(pages) })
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

#[test]
fn a_reused_mapping_is_zeroed() -> Result<()> {
    for len in [5 << 20, (5 << 20) + 1, 6 << 20, 40 << 20] {
        let mut buffer = HostBuffer::zeroed(len)?;
        assert!(buffer.read()?.iter().all(|&byte| byte == 0), "{len} bytes");
        buffer.write(&vec![7; len])?;
    }
    Ok(())
}
