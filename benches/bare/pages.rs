//! Memory at its fastest.

use std::ops::{Deref, DerefMut, Range};

const PAGE: usize = 4 << 10;
const HUGE_PAGE: usize = 2 << 20;

/// Bytes that start on a page, and lie in huge pages if they are many and the system has those.
pub struct Pages {
    block: Vec<u8>,
    used: Range<usize>,
}

impl Pages {
    pub fn new(bytes: usize) -> Self {
        let page = if bytes < HUGE_PAGE { PAGE } else { HUGE_PAGE };
        let mut block = vec![0u8; bytes.next_multiple_of(page) + page];
        let start = block.as_ptr().align_offset(page);
        #[cfg(target_os = "linux")]
        if page == HUGE_PAGE {
            let (address, len) = (block[start..].as_mut_ptr().cast(), bytes.next_multiple_of(page));
            // SAFETY: the range lies inside `block`, and this advice changes no byte.
            unsafe { libc::madvise(address, len, libc::MADV_HUGEPAGE) };
        }
        // Pages that were never written are all one page of zeros, which never leaves the cache.
        block[start..start + bytes].fill(1);
        Self { block, used: start..start + bytes }
    }
}

impl Deref for Pages {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.block[self.used.clone()]
    }
}

impl DerefMut for Pages {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.block[self.used.clone()]
    }
}
