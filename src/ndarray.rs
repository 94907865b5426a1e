//! `ndarray` arrays as operands and outputs on the CPU, with any strides and without a copy.
//!
//! ```
//! use ndarray::{Array2, array, s};
//! use skudo::{BinaryKind, BinaryPlan, Device, ndarray::{view, view_mut}};
//!
//! let (x, mut y) = (array![[1, 2], [3, 4]], Array2::zeros((2, 2)));
//! let (a, b, out) = (view(x.t())?, view(x.slice(s![..;-1, ..]))?, view_mut(&mut y)?);
//!
//! let layouts = [a.layout(), b.layout(), out.layout()];
//! BinaryPlan::<i32, 2>::select(&Device::cpu(), BinaryKind::Add, layouts)?.run(a, b, out)?;
//! assert_eq!(y, array![[4, 7], [3, 6]]);
//! # Ok::<(), skudo::Error>(())
//! ```

use std::array::from_fn;

use ndarray::{Array, ArrayView, ArrayViewMut, AsArray, Dim, Dimension};
use skudo_sku::fallible;

use crate::{
    Device, DynLayout, DynTensorMut, DynTensorRef, Element, Error, Layout, MemorySpace, Result, Tensor,
    TensorMut, TensorRef,
};

/// Lends an array or a view to a typed plan, for reading.
pub fn view<'a, T: Element, const N: usize>(
    array: impl AsArray<'a, T, Dim<[usize; N]>>,
) -> Result<TensorRef<'a, T, N>>
where
    Dim<[usize; N]>: Dimension,
{
    shared(array.into())
}

/// Lends an array or a view to a typed plan, for writing.
pub fn view_mut<'a, T: Element, const N: usize>(
    array: impl Into<ArrayViewMut<'a, T, Dim<[usize; N]>>>,
) -> Result<TensorMut<'a, T, N>>
where
    Dim<[usize; N]>: Dimension,
{
    exclusive(array.into())
}

/// Calls a function whose last generic parameter is an array's rank.
macro_rules! at_its_rank {
    ($function:ident($array:ident)) => {
        at_its_rank!($function($array), 0 1 2 3 4 5 6 7 8)
    };
    ($function:ident($array:ident), $($rank:literal)*) => {
        match $array.ndim() {
            $($rank => $function::<_, _, $rank>($array).map(Into::into),)*
            rank => Err(Error::Rank { rank }),
        }
    };
}

/// Lends an array or a view to an untyped plan, for reading.
pub fn dyn_view<'a, T: Element, D: Dimension>(array: impl AsArray<'a, T, D>) -> Result<DynTensorRef<'a>> {
    let array = array.into();
    at_its_rank!(shared(array))
}

/// Lends an array or a view to an untyped plan, for writing.
pub fn dyn_view_mut<'a, T: Element, D: Dimension>(
    array: impl Into<ArrayViewMut<'a, T, D>>,
) -> Result<DynTensorMut<'a>> {
    let array = array.into();
    at_its_rank!(exclusive(array))
}

/// Copies an array or a view to any device.
pub fn to_tensor<'a, T: Element, const N: usize>(
    device: &Device,
    array: impl AsArray<'a, T, Dim<[usize; N]>>,
) -> Result<Tensor<T, N>>
where
    Dim<[usize; N]>: Dimension,
{
    let array = array.into();
    let shape = from_fn(|axis| array.shape()[axis]);
    match array.as_slice() {
        Some(rows) => Tensor::from_slice(device, shape, rows),
        None => Tensor::from_slice(device, shape, &fallible::collect(array.iter().copied())?),
    }
}

/// Copies a tensor from any device, once the device has finished with it.
pub fn to_array<T: Element, const N: usize>(tensor: &Tensor<T, N>) -> Result<Array<T, Dim<[usize; N]>>>
where
    Dim<[usize; N]>: Dimension,
{
    let (layout, mut shape) = (DynLayout::from(tensor.layout()), Dim::<[usize; N]>::zeros(N));
    shape.slice_mut().copy_from_slice(layout.shape());
    // ndarray limits the other extents of an empty array, where skudo does not.
    let too_large = |_| Error::TooLarge { layout: format!("{layout:?}"), dtype: T::DTYPE };
    Array::from_shape_vec(shape, tensor.to_vec()?).map_err(too_large)
}

fn shared<'a, T: Element, D: Dimension, const N: usize>(
    array: ArrayView<'a, T, D>,
) -> Result<TensorRef<'a, T, N>> {
    let Span { layout, len, offset } = Span::of(array.shape(), array.strides());
    // SAFETY: the array lends its elements for `'a`, and the layout reaches only those.
    unsafe {
        TensorRef::from_raw_parts(MemorySpace::HOST, array.as_ptr().wrapping_sub(offset), len, layout, offset)
    }
}

fn exclusive<'a, T: Element, D: Dimension, const N: usize>(
    mut array: ArrayViewMut<'a, T, D>,
) -> Result<TensorMut<'a, T, N>> {
    let Span { layout, len, offset } = Span::of(array.shape(), array.strides());
    let lowest = array.as_mut_ptr().wrapping_sub(offset);
    // SAFETY: the array lends its elements mutably for `'a`, and the layout reaches only those.
    unsafe { TensorMut::from_raw_parts(MemorySpace::HOST, lowest, len, layout, offset) }
}

/// The memory from an array's lowest element to its highest. It is no slice, as other views may own the gaps.
struct Span<const N: usize> {
    layout: Layout<N>,
    len: usize,
    /// Of index 0.
    offset: usize,
}

impl<const N: usize> Span<N> {
    fn of(shape: &[usize], strides: &[isize]) -> Self {
        let layout = Layout::new(from_fn(|axis| shape[axis]), from_fn(|axis| strides[axis]));
        if shape.contains(&0) {
            return Self { layout, len: 0, offset: 0 };
        }
        let reaches = || shape.iter().zip(strides).map(|(&extent, &stride)| (extent as isize - 1) * stride);
        let len = 1 + reaches().map(isize::unsigned_abs).sum::<usize>();
        Self { layout, len, offset: reaches().map(|reach| reach.min(0).unsigned_abs()).sum() }
    }
}
