//! Tensors that own row-major memory on a device.

use std::{borrow::Cow, fmt, marker::PhantomData};

use skudo_sku::{
    DType, DeviceId, DynLayout, Element, Layout, Result,
    backend::{AsBackend, Buffer},
    fallible::out_of_memory,
};

use super::{
    DynTensorMut, DynTensorRef, TensorMut, TensorRef,
    place::{Access, Memory, Place, expect_len},
};

/// A [`Tensor`] whose dtype and rank are values.
pub struct DynTensor {
    buffer: Box<dyn Buffer>,
    start: Place,
    layout: DynLayout,
}

impl DynTensor {
    /// Allocates zeros on a device.
    pub fn zeros(device: &impl AsBackend, dtype: DType, shape: &[usize]) -> Result<Self> {
        let (backend, layout) = (device.backend(), DynLayout::contiguous(shape)?);
        let len = layout.axes().checked_len(dtype)?;
        let buffer = backend.allocate(len * dtype.size())?;
        let start = Memory { space: backend.space(), base: buffer.base(), dtype, len }.start();
        Ok(Self { buffer, start, layout })
    }

    /// Copies row-major, little-endian elements to a device.
    pub fn from_bytes(device: &impl AsBackend, dtype: DType, shape: &[usize], bytes: &[u8]) -> Result<Self> {
        let layout = DynLayout::contiguous(shape)?;
        expect_len(layout.axes(), "bytes", layout.axes().checked_len(dtype)? * dtype.size(), bytes.len())?;
        let mut tensor = Self::zeros(device, dtype, shape)?;
        tensor.buffer.write(bytes).map(|()| tensor)
    }

    /// The row-major elements, once the device has finished with them. The CPU lends them without a copy.
    pub fn to_bytes(&self) -> Result<Cow<'_, [u8]>> {
        self.buffer.read()
    }

    /// Where the elements are.
    pub fn device(&self) -> DeviceId {
        self.start.memory.space.device
    }

    /// The elements' type.
    pub fn dtype(&self) -> DType {
        self.start.memory.dtype
    }

    /// The shape and strides, as a plan's `select` takes them.
    pub fn layout(&self) -> DynLayout {
        self.layout
    }

    /// Lends the elements for reading.
    #[inline]
    pub fn view(&self) -> DynTensorRef<'_> {
        DynTensorRef::at(self.start, self.layout)
    }

    /// Lends the elements for writing.
    #[inline]
    pub fn view_mut(&mut self) -> DynTensorMut<'_> {
        DynTensorMut::at(self.start, self.layout)
    }

    /// Views the same memory through another layout, with index 0 at element `offset`.
    pub fn strided(&self, layout: DynLayout, offset: usize) -> Result<DynTensorRef<'_>> {
        Ok(DynTensorRef::at(self.start.memory.readable(layout.axes(), offset)?, layout))
    }

    /// As [`strided`](Self::strided), for writing.
    pub fn strided_mut(&mut self, layout: DynLayout, offset: usize) -> Result<DynTensorMut<'_>> {
        Ok(DynTensorMut::at(self.start.memory.writable(layout.axes(), offset)?, layout))
    }

    #[inline]
    pub(crate) fn access(&self) -> Access<'_> {
        Access { place: &self.start, dtype: self.start.memory.dtype, axes: self.layout.axes() }
    }
}

impl fmt::Debug for DynTensor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?} on {}", self.dtype(), self.layout.shape(), self.device())
    }
}

/// Row-major elements that a device owns. On the CPU, plain slices serve as well.
#[derive(Debug)]
pub struct Tensor<T, const N: usize> {
    untyped: DynTensor,
    layout: Layout<N>,
    element: PhantomData<T>,
}

impl<T: Element, const N: usize> Tensor<T, N> {
    /// Allocates zeros on a device.
    pub fn zeros(device: &impl AsBackend, shape: [usize; N]) -> Result<Self> {
        let untyped = DynTensor::zeros(device, T::DTYPE, &shape)?;
        Ok(Self { untyped, layout: Layout::contiguous(shape), element: PhantomData })
    }

    /// Copies row-major elements to a device.
    pub fn from_slice(device: &impl AsBackend, shape: [usize; N], data: &[T]) -> Result<Self> {
        TensorRef::new(data, shape)?;
        let mut tensor = Self::zeros(device, shape)?;
        tensor.copy_from_slice(data).map(|()| tensor)
    }

    /// Replaces every element.
    pub fn copy_from_slice(&mut self, data: &[T]) -> Result<()> {
        expect_len(self.layout.axes(), "elements", self.untyped.start.memory.len, data.len())?;
        self.untyped.buffer.write(bytemuck::cast_slice(data))
    }

    /// Copies the elements to the host, once the device has finished with them.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let (bytes, len) = (self.untyped.to_bytes()?, self.untyped.start.memory.len);
        let mut elements = bytemuck::try_zeroed_vec(len).map_err(|()| out_of_memory::<T>(len))?;
        bytemuck::cast_slice_mut(&mut elements).copy_from_slice(&bytes);
        Ok(elements)
    }

    /// Where the elements are.
    pub fn device(&self) -> DeviceId {
        self.untyped.device()
    }

    /// The shape and strides, as a plan's `select` takes them.
    #[inline]
    pub fn layout(&self) -> Layout<N> {
        self.layout
    }

    /// Lends the elements for reading.
    #[inline]
    pub fn view(&self) -> TensorRef<'_, T, N> {
        TensorRef::at(self.untyped.start, self.layout)
    }

    /// Lends the elements for writing.
    #[inline]
    pub fn view_mut(&mut self) -> TensorMut<'_, T, N> {
        TensorMut::at(self.untyped.start, self.layout)
    }

    /// Views the same memory through another layout, of any rank, with index 0 at element `offset`.
    pub fn strided<const M: usize>(&self, layout: Layout<M>, offset: usize) -> Result<TensorRef<'_, T, M>> {
        Ok(TensorRef::at(self.untyped.start.memory.readable(layout.axes(), offset)?, layout))
    }

    /// As [`strided`](Self::strided), for writing.
    pub fn strided_mut<const M: usize>(
        &mut self,
        layout: Layout<M>,
        offset: usize,
    ) -> Result<TensorMut<'_, T, M>> {
        Ok(TensorMut::at(self.untyped.start.memory.writable(layout.axes(), offset)?, layout))
    }

    #[inline]
    pub(crate) fn access(&self) -> Access<'_> {
        Access { place: &self.untyped.start, dtype: T::DTYPE, axes: self.layout.axes() }
    }
}

impl<T, const N: usize> From<Tensor<T, N>> for DynTensor {
    fn from(tensor: Tensor<T, N>) -> Self {
        tensor.untyped
    }
}
