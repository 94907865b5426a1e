use std::ops::Range;

use skudo_sku::{Axes, DType, Error, Layout, MemorySpace, Result, backend::Address};

/// A whole buffer, before a layout is put on it.
#[derive(Clone, Copy, Debug)]
pub struct Memory {
    pub space: MemorySpace,
    pub base: *mut u8,
    pub dtype: DType,
    /// In elements.
    pub len: usize,
}

// SAFETY: this only names memory. The tensor or view that holds it owns or borrows that memory, and lends
// it under Rust's usual rules. Elements are plain data.
unsafe impl Send for Memory {}
// SAFETY: as for `Send`.
unsafe impl Sync for Memory {}

impl Memory {
    #[inline]
    pub fn host(base: *const u8, dtype: DType, len: usize) -> Self {
        Self { space: MemorySpace::HOST, base: base.cast_mut(), dtype, len }
    }

    /// Host bytes, of which any past the last whole element are ignored.
    pub fn host_bytes(base: *const u8, dtype: DType, bytes: usize) -> Result<Self> {
        Self::aligned(MemorySpace::HOST, base, dtype, bytes / dtype.size())
    }

    #[inline]
    pub fn aligned(space: MemorySpace, base: *const u8, dtype: DType, len: usize) -> Result<Self> {
        if len != 0 && !base.addr().is_multiple_of(dtype.size()) {
            return Err(Error::Misaligned { dtype });
        }
        Ok(Self { space, base: base.cast_mut(), dtype, len })
    }

    /// The first element, for a layout that is known to fit.
    #[inline]
    pub fn start(self) -> Place {
        Place { memory: self, offset: 0 }
    }

    /// The first element, once dense `axes` are seen to fill this memory exactly.
    #[inline]
    pub fn filled_by(self, axes: Axes<'_>) -> Result<Place> {
        expect_len(axes, "elements", axes.checked_len(self.dtype)?, self.len).map(|()| self.start())
    }

    /// The element at `offset`, once `axes` are seen to stay inside from there.
    #[inline]
    pub fn readable(self, axes: Axes<'_>, offset: usize) -> Result<Place> {
        axes.check_inside(self.dtype, offset, self.len).map(|()| Place { memory: self, offset })
    }

    /// As [`readable`](Self::readable), and `axes` must not overlap themselves.
    #[inline]
    pub fn writable(self, axes: Axes<'_>, offset: usize) -> Result<Place> {
        let place = self.readable(axes, offset)?;
        axes.check_no_overlap().map(|()| place)
    }
}

#[inline]
pub fn expect_len(axes: Axes<'_>, unit: &'static str, expected: usize, given: usize) -> Result<()> {
    if expected == given {
        return Ok(());
    }
    Err(Error::DataLength { shape: axes.shape().to_vec(), unit, expected, given })
}

/// Where a view's index 0 is.
#[derive(Clone, Copy, Debug)]
pub struct Place {
    pub memory: Memory,
    /// In elements. It means nothing in an empty view.
    offset: usize,
}

impl Place {
    /// The same place, with its bytes read as another type of the same size.
    #[inline]
    pub fn as_dtype(self, dtype: DType) -> Self {
        debug_assert_eq!(dtype.size(), self.memory.dtype.size());
        Self { memory: Memory { dtype, ..self.memory }, ..self }
    }

    /// The part of a view that has these indices along one axis.
    pub fn narrow<const N: usize>(
        self,
        layout: Layout<N>,
        axis: usize,
        Range { start, end }: Range<usize>,
    ) -> Result<(Self, Layout<N>)> {
        let (mut shape, strides) = (layout.shape(), layout.strides());
        let extent = shape.get_mut(axis).ok_or(Error::NoSuchAxis { axis, rank: N })?;
        if start > end || end > *extent {
            return Err(Error::IndexRange { axis, start, end, extent: *extent });
        }
        *extent = end - start;
        let offset = self.offset.wrapping_add_signed(strides[axis].wrapping_mul(start as isize));
        Ok((Self { offset, ..self }, Layout::new(shape, strides)))
    }
}

/// A view of any kind, as a plan checks it.
#[derive(Clone, Copy)]
pub struct Access<'a> {
    pub place: &'a Place,
    /// That of `place`. A typed view gives it as a constant, which saves a run some arithmetic.
    pub dtype: DType,
    pub axes: Axes<'a>,
}

impl Access<'_> {
    /// The element that lies `distance` elements from index 0.
    #[inline]
    pub fn address(self, distance: isize) -> Address {
        let offset = self.place.offset.wrapping_add_signed(distance).wrapping_mul(self.dtype.size());
        Address { base: self.place.memory.base, offset }
    }
}
