use std::{marker::PhantomData, mem::MaybeUninit, ops::Range};

use skudo_sku::{Bool, DType, Element, Layout, MemorySpace, Result};

use super::{
    TensorRef,
    place::{Access, Memory, Place},
    view::memory,
};

/// Mutably borrowed elements, with a shape, strides and an offset. It never overlaps itself.
#[derive(Debug)]
pub struct TensorMut<'a, T, const N: usize> {
    pub(super) place: Place,
    pub(super) layout: Layout<N>,
    borrow: PhantomData<&'a mut [T]>,
}

impl<'a, T: Element, const N: usize> TensorMut<'a, T, N> {
    /// Views a whole slice, in row-major order.
    #[inline]
    pub fn new(data: &'a mut [T], shape: [usize; N]) -> Result<Self> {
        let layout = Layout::contiguous(shape);
        Ok(Self::at(memory(data.as_mut_ptr(), data.len()).filled_by(layout.axes())?, layout))
    }

    /// Views a slice through any layout that does not overlap itself, with index 0 at `data[offset]`.
    #[inline]
    pub fn strided(data: &'a mut [T], layout: Layout<N>, offset: usize) -> Result<Self> {
        // SAFETY: the slice is mutably borrowed for `'a`.
        unsafe { Self::from_raw_parts(MemorySpace::HOST, data.as_mut_ptr(), data.len(), layout, offset) }
    }

    /// As [`strided`](Self::strided), over `len` elements at a pointer: into the host, or into a CUDA or HIP device.
    ///
    /// # Safety
    ///
    /// `data` points into `space`. For `'a`, and on a GPU until the work queued meanwhile is done, nothing else reads
    /// or writes the elements that the layout reaches. Any that are read through this view are initialised. The gaps
    /// between them are never touched.
    ///
    /// On wgpu, the rule of [`TensorRef::from_raw_parts`] applies instead, and views may overlap.
    #[inline]
    pub unsafe fn from_raw_parts(
        space: MemorySpace,
        data: *mut T,
        len: usize,
        layout: Layout<N>,
        offset: usize,
    ) -> Result<Self> {
        Ok(Self::at(
            Memory::aligned(space, data.cast(), T::DTYPE, len)?.writable(layout.axes(), offset)?,
            layout,
        ))
    }

    /// The shape and strides, as a plan's `select` takes them.
    #[inline]
    pub fn layout(&self) -> Layout<N> {
        self.layout
    }

    /// Lends the elements for reading.
    #[inline]
    pub fn view(&self) -> TensorRef<'_, T, N> {
        TensorRef::at(self.place, self.layout)
    }

    /// Lends the elements for writing, so that this view outlasts a run.
    #[inline]
    pub fn view_mut(&mut self) -> TensorMut<'_, T, N> {
        TensorMut::at(self.place, self.layout)
    }

    /// The same elements with two axes swapped.
    pub fn transpose(self, first: usize, second: usize) -> Result<Self> {
        Ok(Self::at(self.place, self.layout.transpose(first, second)?))
    }

    /// The part that has these indices along one axis.
    pub fn narrow(self, axis: usize, indices: Range<usize>) -> Result<Self> {
        self.part(axis, indices)
    }

    /// The parts before and from `index` along one axis. A run may read one and write the other.
    pub fn split_at(self, axis: usize, index: usize) -> Result<(Self, Self)> {
        let before = self.part(axis, 0..index)?;
        Ok((before, self.part(axis, index..self.layout.shape()[axis])?))
    }

    /// Callers give up `self`, and keep their parts disjoint.
    fn part(&self, axis: usize, indices: Range<usize>) -> Result<Self> {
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

impl<'a, const N: usize> TensorMut<'a, u8, N> {
    /// A comparison's mask, as the output of a logical op.
    #[inline]
    pub fn into_bool(self) -> TensorMut<'a, Bool, N> {
        TensorMut::at(self.place.as_dtype(DType::Bool), self.layout)
    }
}

impl<'a, T: Element> TensorMut<'a, T, 1> {
    /// The caller sees to it that this is never read.
    #[inline]
    pub(crate) fn write_only(data: &'a mut [MaybeUninit<T>]) -> Self {
        Self::at(memory::<T>(data.as_mut_ptr().cast(), data.len()).start(), Layout::contiguous([data.len()]))
    }
}

impl<'a, T: Element> From<&'a mut [T]> for TensorMut<'a, T, 1> {
    #[inline]
    fn from(data: &'a mut [T]) -> Self {
        Self::at(memory(data.as_mut_ptr(), data.len()).start(), Layout::contiguous([data.len()]))
    }
}
