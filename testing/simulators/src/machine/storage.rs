//! The host bytes behind one device buffer.

use std::ops::Range;

use memmap2::{MmapMut, MmapOptions, UncheckedAdvice};

use super::{Kind, Result};

/// Buffers from this size up are reserved and not touched.
const SPARSE_BYTES: usize = 64 << 20;
/// A multiple of every host's page size.
const PAGE_BYTES: usize = 64 << 10;

/// What fresh storage holds. No byte is 0 or 1, so it passes for neither zeros nor truths.
pub fn fill_with_junk(bytes: &mut [u8]) {
    const JUNK: [u8; 16] = *b"\xa5\x3c\xd7\x6b\x92\xe1\x4d\xc8\x5a\xb3\x27\xf4\x19\x8e\x76\xcd";
    let (chunks, rest) = bytes.as_chunks_mut();
    chunks.fill(JUNK);
    rest.copy_from_slice(&JUNK[..rest.len()]);
}

pub enum Storage {
    Dense(Vec<u8>),
    Sparse(MmapMut),
}

impl Storage {
    pub fn new(len: usize) -> Result<Self> {
        if len >= SPARSE_BYTES {
            let pages = MmapOptions::new().len(len).no_reserve_swap().map_anon();
            return pages.map(Self::Sparse).map_err(|error| Kind::OutOfMemory.because(error.to_string()));
        }
        let mut bytes = vec![0; len];
        fill_with_junk(&mut bytes);
        Ok(Self::Dense(bytes))
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        match self {
            Self::Dense(bytes) => bytes,
            Self::Sparse(pages) => pages,
        }
    }

    pub fn fill(&mut self, range: Range<usize>, value: u8) {
        let whole = range.start.next_multiple_of(PAGE_BYTES)..range.end / PAGE_BYTES * PAGE_BYTES;
        if let Self::Sparse(pages) = self
            && value == 0
            && !whole.is_empty()
            // SAFETY: the pages lie within a private anonymous map that nothing else borrows.
            // Linux makes them read as zeros.
            && unsafe { pages.unchecked_advise_range(UncheckedAdvice::DontNeed, whole.start, whole.len()) }.is_ok()
        {
            pages[range.start..whole.start].fill(0);
            pages[whole.end..range.end].fill(0);
        } else {
            self.bytes()[range].fill(value);
        }
    }
}
