use std::{marker::PhantomData, ops::Range};

use skudo_sku::{AnyLayout, Bool, DType, DynLayout, Element, Error, Layout, MemorySpace, Result, edit};

use super::place::{Access, AnyDType, ElementKind, Memory, Place};

/// Borrowed elements, with a shape, strides and an offset. Making one copies nothing.
#[derive(Clone, Copy, Debug)]
pub struct View<'a, T, L> {
    pub(crate) place: Place,
    layout: L,
    borrow: PhantomData<&'a [T]>,
}

/// Mutably borrowed elements, with a shape, strides and an offset. It never overlaps itself.
#[derive(Debug)]
pub struct ViewMut<'a, T, L>(pub(crate) View<'a, T, L>, PhantomData<&'a mut [T]>);

/// A [`View`] of elements of type `T`, with `N` axes.
pub type TensorRef<'a, T, const N: usize> = View<'a, T, Layout<N>>;
/// A [`ViewMut`] of elements of type `T`, with `N` axes.
pub type TensorMut<'a, T, const N: usize> = ViewMut<'a, T, Layout<N>>;
/// A [`View`] whose dtype and rank are values.
pub type DynTensorRef<'a> = View<'a, AnyDType, DynLayout>;
/// A [`ViewMut`] whose dtype and rank are values.
pub type DynTensorMut<'a> = ViewMut<'a, AnyDType, DynLayout>;

/// A shape: an array, whose rank is a type, or a slice, whose rank is a value.
pub trait IntoShape {
    /// The layout of that kind.
    type Layout: AnyLayout;

    /// The row-major layout of this shape.
    fn row_major(self) -> Result<Self::Layout>;
}

impl<const N: usize> IntoShape for [usize; N] {
    type Layout = Layout<N>;

    fn row_major(self) -> Result<Layout<N>> {
        Ok(Layout::contiguous(self))
    }
}

impl IntoShape for &[usize] {
    type Layout = DynLayout;

    fn row_major(self) -> Result<DynLayout> {
        DynLayout::contiguous(self)
    }
}

impl<'a, T: ElementKind, L: AnyLayout> View<'a, T, L> {
    /// The elements' type.
    #[inline]
    pub fn dtype(&self) -> DType {
        self.place.memory.dtype
    }

    /// The shape and strides, as a plan's `select` takes them.
    #[inline]
    pub fn layout(&self) -> L {
        self.layout
    }

    /// The same elements with two axes swapped.
    pub fn transpose(self, first: usize, second: usize) -> Result<Self> {
        Ok(Self { layout: skudo_sku::transposed(self.layout, first, second)?, ..self })
    }

    /// The part that has these indices along one axis.
    pub fn narrow(mut self, axis: usize, Range { start, end }: Range<usize>) -> Result<Self> {
        let (shape, strides) = edit(&mut self.layout);
        let extent = shape.get_mut(axis).ok_or(Error::NoSuchAxis { axis, rank: strides.len() })?;
        if start > end || end > *extent {
            return Err(Error::IndexRange { axis, start, end, extent: *extent });
        }
        *extent = end - start;
        self.place.offset = self.place.offset.wrapping_add_signed(strides[axis].wrapping_mul(start as isize));
        Ok(self)
    }

    /// The parts before and from `index` along one axis.
    pub fn split_at(self, axis: usize, index: usize) -> Result<(Self, Self)> {
        Ok((self.narrow(axis, 0..index)?, self.narrow(axis, index..self.layout.axes().shape()[axis])?))
    }

    /// The same elements in another shape. Any axis can be split, but two can be joined only if no gap is between them.
    pub fn reshape<S: IntoShape>(self, shape: S) -> Result<View<'a, T, S::Layout>> {
        let (mut layout, own) = (shape.row_major()?, self.layout.axes());
        let len = layout.axes().checked_len(self.dtype())?;
        if len != own.checked_len(self.dtype())? || (len > 0 && !skudo_sku::restride(&mut layout, own)) {
            return Err(Error::Reshape { layout: own.to_string(), shape: layout.axes().shape().to_vec() });
        }
        Ok(View::at(self.place, layout))
    }

    #[inline]
    pub(crate) fn at(place: Place, layout: L) -> Self {
        Self { place, layout, borrow: PhantomData }
    }

    #[inline(always)]
    pub(super) fn within(memory: Memory, layout: L, offset: usize) -> Result<Self> {
        Ok(Self::at(memory.at(layout.axes(), offset)?, layout))
    }

    /// The caller has borrowed the elements mutably.
    #[inline(always)]
    pub(super) fn writable(self) -> Result<ViewMut<'a, T, L>> {
        self.layout.axes().check_no_overlap().map(|()| ViewMut::of(self))
    }

    #[inline(always)]
    pub(crate) fn access(&self) -> Access<'_> {
        self.place.access::<T>(Some(self.layout.axes()))
    }
}

impl<'a, T: ElementKind, L: AnyLayout> ViewMut<'a, T, L> {
    /// The elements' type.
    pub fn dtype(&self) -> DType {
        self.0.dtype()
    }

    /// The shape and strides, as a plan's `select` takes them.
    #[inline]
    pub fn layout(&self) -> L {
        self.0.layout
    }

    /// Lends the elements for reading.
    #[inline]
    pub fn view(&self) -> View<'_, T, L> {
        self.0
    }

    /// Lends the elements for writing, so that this view outlasts a run.
    #[inline]
    pub fn view_mut(&mut self) -> ViewMut<'_, T, L> {
        ViewMut::of(self.0)
    }

    /// The same elements with two axes swapped.
    pub fn transpose(self, first: usize, second: usize) -> Result<Self> {
        self.0.transpose(first, second).map(Self::of)
    }

    /// The part that has these indices along one axis.
    pub fn narrow(self, axis: usize, indices: Range<usize>) -> Result<Self> {
        self.0.narrow(axis, indices).map(Self::of)
    }

    /// The parts before and from `index` along one axis. A run may read one and write the other.
    pub fn split_at(self, axis: usize, index: usize) -> Result<(Self, Self)> {
        self.0.split_at(axis, index).map(|(before, after)| (Self::of(before), Self::of(after)))
    }

    /// The same elements in another shape. Any axis can be split, but two can be joined only if no gap is between them.
    pub fn reshape<S: IntoShape>(self, shape: S) -> Result<ViewMut<'a, T, S::Layout>> {
        self.0.reshape(shape).map(ViewMut::of)
    }

    /// The caller has borrowed the elements mutably, and they do not overlap.
    #[inline]
    pub(crate) fn of(view: View<'a, T, L>) -> Self {
        Self(view, PhantomData)
    }
}

impl<'a, T: Element, const N: usize> TensorRef<'a, T, N> {
    /// Views a whole slice, in row-major order.
    #[inline]
    pub fn new(data: &'a [T], shape: [usize; N]) -> Result<Self> {
        let layout = Layout::contiguous(shape);
        Ok(Self::at(Memory::host(data.as_ptr(), data.len()).filled_by(layout.axes())?, layout))
    }

    /// Views a slice through any layout, with index 0 at `data[offset]`.
    #[inline]
    pub fn strided(data: &'a [T], layout: Layout<N>, offset: usize) -> Result<Self> {
        Self::within(Memory::host(data.as_ptr(), data.len()), layout, offset)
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
        Self::within(Memory::aligned(space, data.cast(), T::DTYPE, len)?, layout, offset)
    }
}

impl<'a, T: Element, const N: usize> TensorMut<'a, T, N> {
    /// Views a whole slice, in row-major order.
    #[inline]
    pub fn new(data: &'a mut [T], shape: [usize; N]) -> Result<Self> {
        let layout = Layout::contiguous(shape);
        Ok(Self::of(View::at(Memory::host(data.as_mut_ptr(), data.len()).filled_by(layout.axes())?, layout)))
    }

    /// Views a slice through any layout that does not overlap itself, with index 0 at `data[offset]`.
    #[inline]
    pub fn strided(data: &'a mut [T], layout: Layout<N>, offset: usize) -> Result<Self> {
        View::within(Memory::host(data.as_mut_ptr(), data.len()), layout, offset)?.writable()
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
        View::within(Memory::aligned(space, data.cast(), T::DTYPE, len)?, layout, offset)?.writable()
    }
}

impl<'a> DynTensorRef<'a> {
    /// Views `len` elements at a pointer.
    ///
    /// # Safety
    ///
    /// As [`TensorRef::from_raw_parts`].
    #[inline]
    pub unsafe fn from_raw_parts(
        space: MemorySpace,
        data: *const u8,
        dtype: DType,
        len: usize,
        layout: DynLayout,
        offset: usize,
    ) -> Result<Self> {
        Self::within(Memory::aligned(space, data, dtype, len)?, layout, offset)
    }

    /// Views host bytes, which must be aligned for `dtype`. Strides and `offset` count elements.
    pub fn strided(bytes: &'a [u8], dtype: DType, layout: DynLayout, offset: usize) -> Result<Self> {
        Self::within(
            Memory::aligned(MemorySpace::HOST, bytes.as_ptr(), dtype, bytes.len() / dtype.size())?,
            layout,
            offset,
        )
    }

    /// Views a slice through any layout, with index 0 at `data[offset]`.
    pub fn from_slice<T: Element>(data: &'a [T], layout: DynLayout, offset: usize) -> Result<Self> {
        Self::strided(bytemuck::cast_slice(data), T::DTYPE, layout, offset)
    }
}

impl<'a> DynTensorMut<'a> {
    /// Views `len` elements at a pointer.
    ///
    /// # Safety
    ///
    /// As [`TensorMut::from_raw_parts`].
    #[inline]
    pub unsafe fn from_raw_parts(
        space: MemorySpace,
        data: *mut u8,
        dtype: DType,
        len: usize,
        layout: DynLayout,
        offset: usize,
    ) -> Result<Self> {
        View::within(Memory::aligned(space, data, dtype, len)?, layout, offset)?.writable()
    }

    /// Views host bytes, which must be aligned for `dtype`. Strides and `offset` count elements.
    pub fn strided(bytes: &'a mut [u8], dtype: DType, layout: DynLayout, offset: usize) -> Result<Self> {
        let memory =
            Memory::aligned(MemorySpace::HOST, bytes.as_mut_ptr(), dtype, bytes.len() / dtype.size())?;
        View::within(memory, layout, offset)?.writable()
    }

    /// Views a slice through any layout that does not overlap itself, with index 0 at `data[offset]`.
    pub fn from_slice<T: Element>(data: &'a mut [T], layout: DynLayout, offset: usize) -> Result<Self> {
        Self::strided(bytemuck::cast_slice_mut(data), T::DTYPE, layout, offset)
    }
}

impl<'a, const N: usize> TensorRef<'a, u8, N> {
    /// A comparison's mask, as the operand of a logical op.
    #[inline]
    pub fn as_bool(self) -> TensorRef<'a, Bool, N> {
        View::at(self.place.as_dtype(DType::Bool), self.layout)
    }
}

impl<'a, const N: usize> TensorMut<'a, u8, N> {
    /// A comparison's mask, as the output of a logical op.
    #[inline]
    pub fn into_bool(self) -> TensorMut<'a, Bool, N> {
        ViewMut::of(self.0.as_bool())
    }
}

impl<'a, T: Element> From<&'a [T]> for TensorRef<'a, T, 1> {
    #[inline]
    fn from(data: &'a [T]) -> Self {
        Self::at(Memory::host(data.as_ptr(), data.len()).start(), Layout::contiguous([data.len()]))
    }
}

impl<'a, T: Element> From<&'a mut [T]> for TensorMut<'a, T, 1> {
    #[inline]
    fn from(data: &'a mut [T]) -> Self {
        Self::of(View::at(
            Memory::host(data.as_mut_ptr(), data.len()).start(),
            Layout::contiguous([data.len()]),
        ))
    }
}

impl<'a, T: Element, const N: usize> From<TensorRef<'a, T, N>> for DynTensorRef<'a> {
    #[inline]
    fn from(view: TensorRef<'a, T, N>) -> Self {
        Self::at(view.place, view.layout.into())
    }
}

impl<'a, T: Element, const N: usize> From<TensorMut<'a, T, N>> for DynTensorMut<'a> {
    #[inline]
    fn from(view: TensorMut<'a, T, N>) -> Self {
        Self::of(view.0.into())
    }
}
