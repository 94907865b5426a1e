//! Views whose dtype and rank are values.

use std::marker::PhantomData;

use skudo_sku::{DType, DynLayout, Element, Result};

use super::{
    TensorMut, TensorRef,
    place::{Access, Memory, Place},
};

/// A [`TensorRef`] whose dtype and rank are values.
#[derive(Clone, Copy, Debug)]
pub struct DynTensorRef<'a> {
    place: Place,
    layout: DynLayout,
    borrow: PhantomData<&'a [u8]>,
}

impl<'a> DynTensorRef<'a> {
    /// Views host bytes, which must be aligned for `dtype`. Strides and `offset` count elements.
    pub fn strided(bytes: &'a [u8], dtype: DType, layout: DynLayout, offset: usize) -> Result<Self> {
        let memory = Memory::host_bytes(bytes.as_ptr(), dtype, bytes.len())?;
        Ok(Self::at(memory.readable(layout.axes(), offset)?, layout))
    }

    /// Views a slice through any layout, with index 0 at `data[offset]`.
    pub fn from_slice<T: Element>(data: &'a [T], layout: DynLayout, offset: usize) -> Result<Self> {
        Self::strided(bytemuck::cast_slice(data), T::DTYPE, layout, offset)
    }

    /// The elements' type.
    #[inline]
    pub fn dtype(&self) -> DType {
        self.place.memory.dtype
    }

    /// The shape and strides, as a plan's `select` takes them.
    pub fn layout(&self) -> DynLayout {
        self.layout
    }

    #[inline]
    pub(super) fn at(place: Place, layout: DynLayout) -> Self {
        Self { place, layout, borrow: PhantomData }
    }

    #[inline]
    pub(crate) fn access(&self) -> Access<'_> {
        Access { place: &self.place, dtype: self.dtype(), axes: self.layout.axes() }
    }
}

impl<'a, T: Element, const N: usize> From<TensorRef<'a, T, N>> for DynTensorRef<'a> {
    #[inline]
    fn from(view: TensorRef<'a, T, N>) -> Self {
        Self::at(view.place, view.layout.into())
    }
}

/// A [`TensorMut`] whose dtype and rank are values.
#[derive(Debug)]
pub struct DynTensorMut<'a> {
    view: DynTensorRef<'a>,
    borrow: PhantomData<&'a mut [u8]>,
}

impl<'a> DynTensorMut<'a> {
    /// Views host bytes, which must be aligned for `dtype`. Strides and `offset` count elements.
    pub fn strided(bytes: &'a mut [u8], dtype: DType, layout: DynLayout, offset: usize) -> Result<Self> {
        let memory = Memory::host_bytes(bytes.as_mut_ptr(), dtype, bytes.len())?;
        Ok(Self::at(memory.writable(layout.axes(), offset)?, layout))
    }

    /// Views a slice through any layout that does not overlap itself, with index 0 at `data[offset]`.
    pub fn from_slice<T: Element>(data: &'a mut [T], layout: DynLayout, offset: usize) -> Result<Self> {
        Self::strided(bytemuck::cast_slice_mut(data), T::DTYPE, layout, offset)
    }

    /// Lends the elements for reading, and so their dtype and layout.
    #[inline]
    pub fn view(&self) -> DynTensorRef<'_> {
        self.view
    }

    /// Lends the elements for writing, so that this view outlasts a run.
    #[inline]
    pub fn view_mut(&mut self) -> DynTensorMut<'_> {
        DynTensorMut { view: self.view, borrow: PhantomData }
    }

    #[inline]
    pub(super) fn at(place: Place, layout: DynLayout) -> Self {
        Self { view: DynTensorRef::at(place, layout), borrow: PhantomData }
    }

    #[inline]
    pub(crate) fn access(&self) -> Access<'_> {
        self.view.access()
    }
}

impl<'a, T: Element, const N: usize> From<TensorMut<'a, T, N>> for DynTensorMut<'a> {
    #[inline]
    fn from(view: TensorMut<'a, T, N>) -> Self {
        Self::at(view.place, view.layout.into())
    }
}
