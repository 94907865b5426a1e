//! Tensors that own row-major memory on a device.

use std::{borrow::Cow, fmt, marker::PhantomData, slice};

use skudo_graph::backend::{AsBackend, Buffer};
use skudo_sku::{
    AnyLayout, DType, DeviceId, DeviceKind, DynLayout, Element, Error, Layout, MemorySpace, Result,
    fallible::out_of_memory,
};

use super::{
    DynTensorMut, DynTensorRef, View, ViewMut,
    place::{Access, AnyDType, ElementKind, Memory, expect_len},
};

/// Row-major elements that a device owns. On the CPU, plain slices serve as well.
pub struct Owned<T, L> {
    buffer: Box<dyn Buffer>,
    memory: Memory,
    layout: L,
    element: PhantomData<T>,
}

/// An [`Owned`] tensor of elements of type `T`, with `N` axes.
pub type Tensor<T, const N: usize> = Owned<T, Layout<N>>;
/// An [`Owned`] tensor whose dtype and rank are values.
pub type DynTensor = Owned<AnyDType, DynLayout>;

impl<T: ElementKind, L: AnyLayout> Owned<T, L> {
    /// Where the elements are.
    pub fn device(&self) -> DeviceId {
        self.memory.space.device
    }

    /// The elements' type.
    pub fn dtype(&self) -> DType {
        self.memory.dtype
    }

    /// The shape and strides, as a plan's `select` takes them.
    #[inline]
    pub fn layout(&self) -> L {
        self.layout
    }

    /// Lends the elements for reading.
    #[inline]
    pub fn view(&self) -> View<'_, T, L> {
        View::at(self.memory.start(), self.layout)
    }

    /// Lends the elements for writing.
    #[inline]
    pub fn view_mut(&mut self) -> ViewMut<'_, T, L> {
        ViewMut::of(self.view())
    }

    /// Views the same memory through another layout, of any rank, with index 0 at element `offset`.
    pub fn strided<M: AnyLayout>(&self, layout: M, offset: usize) -> Result<View<'_, T, M>> {
        View::within(self.memory, layout, offset)
    }

    /// As [`strided`](Self::strided), for writing.
    pub fn strided_mut<M: AnyLayout>(&mut self, layout: M, offset: usize) -> Result<ViewMut<'_, T, M>> {
        self.strided(layout, offset)?.writable()
    }

    /// As [`strided`](Self::strided), with the same bytes read as another type. `offset` counts those.
    pub fn reinterpret<U: Element, M: AnyLayout>(&self, layout: M, offset: usize) -> Result<View<'_, U, M>> {
        View::within(self.memory_as(U::DTYPE), layout, offset)
    }

    /// As [`reinterpret`](Self::reinterpret), for writing.
    pub fn reinterpret_mut<U: Element, M: AnyLayout>(
        &mut self,
        layout: M,
        offset: usize,
    ) -> Result<ViewMut<'_, U, M>> {
        self.reinterpret(layout, offset)?.writable()
    }

    /// As [`reinterpret`](Self::reinterpret), with the dtype as a value.
    pub fn reinterpret_as(&self, dtype: DType, layout: DynLayout, offset: usize) -> Result<DynTensorRef<'_>> {
        View::within(self.memory_as(dtype), layout, offset)
    }

    /// As [`reinterpret_as`](Self::reinterpret_as), for writing.
    pub fn reinterpret_as_mut(
        &mut self,
        dtype: DType,
        layout: DynLayout,
        offset: usize,
    ) -> Result<DynTensorMut<'_>> {
        self.reinterpret_as(dtype, layout, offset)?.writable()
    }

    /// Where the elements start, in the host's memory or a CUDA or HIP device's. wgpu has no pointers.
    pub fn as_ptr(&self) -> Option<*const T::Unit> {
        (self.device().kind != DeviceKind::Wgpu).then_some(self.memory.base.cast_const().cast())
    }

    /// As [`as_ptr`](Self::as_ptr), for writing.
    pub fn as_mut_ptr(&mut self) -> Option<*mut T::Unit> {
        self.as_ptr().map(<*const _>::cast_mut)
    }

    /// The elements, or an untyped tensor's bytes, if they are on the CPU.
    pub fn as_slice(&self) -> Option<&[T::Unit]> {
        let Memory { base, len, space, .. } = self.memory_as(T::Unit::DTYPE);
        // SAFETY: a host's buffer is initialised and aligned, and `&self` rules out a mutable view of it.
        (space == MemorySpace::HOST).then(|| unsafe { slice::from_raw_parts(base.cast(), len) })
    }

    /// As [`as_slice`](Self::as_slice), for writing.
    pub fn as_mut_slice(&mut self) -> Option<&mut [T::Unit]> {
        let Memory { base, len, space, .. } = self.memory_as(T::Unit::DTYPE);
        // SAFETY: as above, and `&mut self` rules out any view.
        (space == MemorySpace::HOST).then(|| unsafe { slice::from_raw_parts_mut(base.cast(), len) })
    }

    /// The row-major, little-endian elements, once the device has finished with them. The CPU lends them without a copy.
    pub fn to_bytes(&self) -> Result<Cow<'_, [u8]>> {
        self.buffer.read()
    }

    /// Replaces every element, from row-major, little-endian bytes.
    pub fn copy_from_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        expect_len(self.layout.axes(), "bytes", self.memory.len * self.dtype().size(), bytes.len())?;
        self.buffer.write(bytes)
    }

    /// A buffer is aligned for any dtype.
    fn memory_as(&self, dtype: DType) -> Memory {
        Memory { dtype, len: self.memory.len * self.dtype().size() / dtype.size(), ..self.memory }
    }

    fn allocate(device: &impl AsBackend, dtype: DType, layout: L) -> Result<Self> {
        let (backend, len) = (device.backend(), layout.axes().checked_len(dtype)?);
        let buffer = backend.allocate(len * dtype.size())?;
        let memory = Memory { space: backend.space(), base: buffer.base(), dtype, len };
        Ok(Self { buffer, memory, layout, element: PhantomData })
    }

    #[inline(always)]
    pub(crate) fn access(&self) -> Access<'_> {
        self.memory.start().access::<T>(Some(self.layout.axes()))
    }
}

impl DynTensor {
    /// Allocates zeros on a device.
    pub fn zeros(device: &impl AsBackend, dtype: DType, shape: &[usize]) -> Result<Self> {
        Self::allocate(device, dtype, DynLayout::contiguous(shape)?)
    }

    /// Copies row-major, little-endian elements to a device.
    pub fn from_bytes(device: &impl AsBackend, dtype: DType, shape: &[usize], bytes: &[u8]) -> Result<Self> {
        let layout = DynLayout::contiguous(shape)?;
        expect_len(layout.axes(), "bytes", layout.axes().checked_len(dtype)? * dtype.size(), bytes.len())?;
        let mut tensor = Self::allocate(device, dtype, layout)?;
        tensor.buffer.write(bytes).map(|()| tensor)
    }
}

impl<T: Element, const N: usize> Tensor<T, N> {
    /// Allocates zeros on a device.
    pub fn zeros(device: &impl AsBackend, shape: [usize; N]) -> Result<Self> {
        Self::allocate(device, T::DTYPE, Layout::contiguous(shape))
    }

    /// Copies row-major elements to a device.
    pub fn from_slice(device: &impl AsBackend, shape: [usize; N], data: &[T]) -> Result<Self> {
        let mut tensor = Self::allocate(device, T::DTYPE, View::new(data, shape)?.layout())?;
        tensor.copy_from_slice(data).map(|()| tensor)
    }

    /// Replaces every element.
    pub fn copy_from_slice(&mut self, data: &[T]) -> Result<()> {
        expect_len(self.layout.axes(), "elements", self.memory.len, data.len())?;
        self.buffer.write(bytemuck::cast_slice(data))
    }

    /// Copies the elements to the host, once the device has finished with them.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let (bytes, len) = (self.to_bytes()?, self.memory.len);
        let mut elements = bytemuck::try_zeroed_vec(len).map_err(|()| out_of_memory::<T>(len))?;
        bytemuck::cast_slice_mut(&mut elements).copy_from_slice(&bytes);
        Ok(elements)
    }
}

impl<T: Element, const N: usize> From<Tensor<T, N>> for DynTensor {
    fn from(Owned { buffer, memory, layout, .. }: Tensor<T, N>) -> Self {
        Self { buffer, memory, layout: layout.into(), element: PhantomData }
    }
}

impl<T: Element, const N: usize> TryFrom<DynTensor> for Tensor<T, N> {
    type Error = Error;

    fn try_from(tensor: DynTensor) -> Result<Self> {
        let Some(shape) = tensor.layout.shape().try_into().ok().filter(|_| tensor.dtype() == T::DTYPE) else {
            return Err(Error::TensorType {
                tensor: format!("{tensor:?}"),
                wanted: format!("{} with {N} axes", T::DTYPE),
            });
        };
        Ok(Self {
            buffer: tensor.buffer,
            memory: tensor.memory,
            layout: Layout::contiguous(shape),
            element: PhantomData,
        })
    }
}

impl<T: ElementKind, L: AnyLayout> fmt::Debug for Owned<T, L> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?} on {}", self.dtype(), self.layout.axes().shape(), self.device())
    }
}
