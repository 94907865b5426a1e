use std::{ptr::null_mut, slice};

use skudo::{DType, DynLayout, DynTensorMut, DynTensorRef, Result};

pub const UNWRITTEN: u8 = 0xaa;

/// Pages with a protected one on either side. They are never unmapped.
pub struct Fenced(&'static mut [u8]);

impl Fenced {
    /// At least this many bytes, each of them `byte`.
    pub fn new(least: usize, byte: u8) -> Self {
        // SAFETY: the mapping is new and stays, and the slice is the part of it that is opened.
        unsafe {
            let page = libc::sysconf(libc::_SC_PAGESIZE) as usize;
            let (len, private) = (least.next_multiple_of(page), libc::MAP_PRIVATE | libc::MAP_ANON);
            let mapping = libc::mmap(null_mut(), len + 2 * page, libc::PROT_NONE, private, -1, 0);
            assert_ne!(mapping, libc::MAP_FAILED);
            let start = mapping.byte_add(page);
            assert_eq!(libc::mprotect(start, len, libc::PROT_READ | libc::PROT_WRITE), 0);
            start.write_bytes(byte, len);
            Self(slice::from_raw_parts_mut(start.cast(), len))
        }
    }

    /// Bytes that lie against one fence or the other.
    pub fn bytes(&mut self, len: usize, at_end: bool) -> &mut [u8] {
        let start = if at_end { self.0.len() - len } else { 0 };
        &mut self.0[start..][..len]
    }

    /// Exactly the bytes that a layout spans, and where its index 0 is.
    fn place(&mut self, layout: DynLayout, dtype: DType, at_end: bool) -> (&mut [u8], usize) {
        let reaches = || layout.axes().iter().map(|(extent, stride)| (extent as isize - 1) * stride);
        let len = (1 + reaches().map(isize::unsigned_abs).sum::<usize>()) * dtype.size();
        (self.bytes(len, at_end), reaches().map(|reach| reach.min(0).unsigned_abs()).sum())
    }

    pub fn input(&mut self, layout: DynLayout, dtype: DType, at_end: bool) -> Result<DynTensorRef<'_>> {
        let (bytes, offset) = self.place(layout, dtype, at_end);
        DynTensorRef::strided(bytes, dtype, layout, offset)
    }

    /// It starts out filled with [`UNWRITTEN`].
    pub fn output(&mut self, layout: DynLayout, dtype: DType, at_end: bool) -> Result<DynTensorMut<'_>> {
        let (bytes, offset) = self.place(layout, dtype, at_end);
        bytes.fill(UNWRITTEN);
        DynTensorMut::strided(bytes, dtype, layout, offset)
    }

    /// The bits of the lowest element and of the highest.
    pub fn ends(&mut self, layout: DynLayout, dtype: DType, at_end: bool) -> [u64; 2] {
        let (bytes, _) = self.place(layout, dtype, at_end);
        [&bytes[..dtype.size()], &bytes[bytes.len() - dtype.size()..]].map(|end| dtype.unpack(end).sum())
    }
}

/// Every family of layouts that an operand may have. The first [`WRITABLE`] also suit an output.
pub fn families([rows, columns]: [usize; 2]) -> [DynLayout; 10] {
    let (r, c) = (rows as isize, columns as isize);
    let strides =
        [[c, 1], [c + 3, 1], [1, r], [-c, -1], [2 * c, 2], [-1, r + 1], [0, 1], [1, 0], [0, -1], [0, 0]];
    strides.map(|strides| DynLayout::new(&[rows, columns], &strides).unwrap())
}

pub const WRITABLE: usize = 6;

pub const SHAPES: [[usize; 2]; 10] =
    [[1, 1], [2, 3], [301, 2], [3, 301], [43, 5], [7, 15], [16, 16], [17, 33], [64, 64], [131, 67]];

/// An element whose every byte is the same.
pub fn repeated(byte: u8, dtype: DType) -> u64 {
    dtype.truncate(u64::from_le_bytes([byte; 8]))
}
