use std::{marker::PhantomData, ops::Range};

use skudo_sku::{Bool, DType, Element, Layout, MemorySpace, Result};

use super::place::{Access, Memory, Place};

/// Borrowed elements, with a shape, strides and an offset. Making one copies nothing.
#[derive(Clone, Copy, Debug)]
pub struct TensorRef<'a, T, const N: usize> {
    pub(super) place: Place,
    pub(super) layout: Layout<N>,
    borrow: PhantomData<&'a [T]>,
}

impl<'a, T: Element, const N: usize> TensorRef<'a, T, N> {
    /// Views a whole slice, in row-major order.
    #[inline]
    pub fn new(data: &'a [T], shape: [usize; N]) -> Result<Self> {
        let layout = Layout::contiguous(shape);
        Ok(Self::at(memory(data.as_ptr(), data.len()).filled_by(layout.axes())?, layout))
    }

    /// Views a slice through any layout, with index 0 at `data[offset]`.
    #[inline]
    pub fn strided(data: &'a [T], layout: Layout<N>, offset: usize) -> Result<Self> {
        // SAFETY: the slice is borrowed for `'a`.
        unsafe { Self::from_raw_parts(MemorySpace::HOST, data.as_ptr(), data.len(), layout, offset) }
    }

    /// As [`strided`](Self::strided), over `len` elements at a pointer: into the host, or into a CUDA or HIP device.
    ///
    /// # Safety
    ///
    /// `data` points into `space`. For `'a`, and on a GPU until the work queued meanwhile is done, the elements that
    /// the layout reaches are initialised and not written. The gaps between them are never touched.
    ///
    /// wgpu has no pointers. There `data` is a handle that only `skudo::wgpu::Lent` can supply, and it must stay
    /// borrowed for `'a`. wgpu then orders all uses of the elements.
    #[inline]
    pub unsafe fn from_raw_parts(
        space: MemorySpace,
        data: *const T,
        len: usize,
        layout: Layout<N>,
        offset: usize,
    ) -> Result<Self> {
        Ok(Self::at(
            Memory::aligned(space, data.cast(), T::DTYPE, len)?.readable(layout.axes(), offset)?,
            layout,
        ))
    }

    /// The shape and strides, as a plan's `select` takes them.
    #[inline]
    pub fn layout(&self) -> Layout<N> {
        self.layout
    }

    /// The same elements with two axes swapped.
    pub fn transpose(self, first: usize, second: usize) -> Result<Self> {
        Ok(Self::at(self.place, self.layout.transpose(first, second)?))
    }

    /// The part that has these indices along one axis.
    pub fn narrow(self, axis: usize, indices: Range<usize>) -> Result<Self> {
        self.place.narrow(self.layout, axis, indices).map(|(place, layout)| Self::at(place, layout))
    }

    #[inline]
    pub(super) fn at(place: Place, layout: Layout<N>) -> Self {
        Self { place, layout, borrow: PhantomData }
    }

    #[inline]
    pub(crate) fn access(&self) -> Access<'_> {
        Access { place: &self.place, dtype: T::DTYPE, axes: self.layout.axes() }
    }
}

impl<'a, const N: usize> TensorRef<'a, u8, N> {
    /// A comparison's mask, as the operand of a logical op.
    #[inline]
    pub fn as_bool(self) -> TensorRef<'a, Bool, N> {
        TensorRef::at(self.place.as_dtype(DType::Bool), self.layout)
    }
}

impl<'a, T: Element> From<&'a [T]> for TensorRef<'a, T, 1> {
    #[inline]
    fn from(data: &'a [T]) -> Self {
        Self::at(memory(data.as_ptr(), data.len()).start(), Layout::contiguous([data.len()]))
    }
}

#[inline]
pub(super) fn memory<T: Element>(data: *const T, len: usize) -> Memory {
    Memory::host(data.cast(), T::DTYPE, len)
}
