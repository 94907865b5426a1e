//! What `run` accepts. These types are rarely named: views, tensors, slices and numbers convert into them.

use std::mem::MaybeUninit;

use half::{bf16, f16};
use skudo_sku::{Bool, Element, Layout, MemorySpace, Result, Scalar};

use crate::{DynTensor, DynTensorMut, DynTensorRef, Tensor, TensorMut, TensorRef, tensor::Access};

/// An operand that is the output's own elements. `plan.run(InPlace, b, a)` is `a op= b`.
#[derive(Clone, Copy, Debug)]
pub struct InPlace;

/// An input of a region that is the elements of one of its outputs, counted from 0. [`InPlace`] means the first.
#[derive(Clone, Copy, Debug)]
pub struct InPlaceOf(pub usize);

/// Any [`DynOperand`] as one type, for lists that are made at run time.
#[derive(Clone, Copy, Debug)]
pub enum AnyOperand<'a> {
    /// A view.
    Tensor(DynTensorRef<'a>),
    /// A number.
    Number(Scalar),
    /// As [`InPlaceOf`].
    InPlaceOf(usize),
}

#[derive(Clone, Copy, Debug)]
// A tag of its own lets the compiler keep a view in registers, where one hidden in the view would not.
#[repr(u64)]
pub enum Source<View> {
    Tensor(View),
    Scalar(Scalar),
    InPlace(usize),
}

impl<View> Source<View> {
    #[inline]
    pub fn map<'a, Other>(&'a self, convert: impl FnOnce(&'a View) -> Other) -> Source<Other> {
        match self {
            Self::Tensor(view) => Source::Tensor(convert(view)),
            Self::Scalar(scalar) => Source::Scalar(*scalar),
            Self::InPlace(output) => Source::InPlace(*output),
        }
    }
}

/// An input of a typed plan: a [`TensorRef`], a `&`[`Tensor`], a number, [`InPlace`], or at rank 1 a slice.
#[derive(Clone, Copy, Debug)]
pub struct Operand<'a, T, const N: usize>(pub(crate) Source<TensorRef<'a, T, N>>);

/// An input of an untyped plan: a tensor or a view of either kind, a number, [`InPlace`], or a reference to one.
pub trait DynOperand: sealed::Readable {}

impl<T: sealed::Readable + ?Sized> DynOperand for T {}

/// Where an untyped plan writes: a mutable view of either kind, or a mutable reference to one or to a tensor.
pub trait DynOutput: sealed::Writable {}

impl<T: sealed::Writable> DynOutput for T {}

// Untyped views are too large to move on every run, so plans borrow them through these.
pub(crate) mod sealed {
    use super::*;

    pub trait Readable {
        fn source(&self) -> Source<Access<'_>>;
    }

    /// Only types that borrow their elements mutably have this.
    pub trait Writable {
        fn target(&self) -> Access<'_>;
    }

    impl<T: Readable + ?Sized> Readable for &T {
        #[inline]
        fn source(&self) -> Source<Access<'_>> {
            T::source(self)
        }
    }

    macro_rules! readable {
        ($([$($generics:tt)*] $operand:ty: |$value:ident| $source:expr;)*) => {$(
            impl<$($generics)*> Readable for $operand {
                #[inline]
                fn source(&self) -> Source<Access<'_>> {
                    let $value = self;
                    $source
                }
            }
        )*};
    }

    readable! {
        [] DynTensorRef<'_>: |view| Source::Tensor(view.access());
        [] DynTensor: |tensor| Source::Tensor(tensor.access());
        [T: Element, const N: usize] TensorRef<'_, T, N>: |view| Source::Tensor(view.access());
        [T: Element, const N: usize] Tensor<T, N>: |tensor| Source::Tensor(tensor.access());
        [] InPlace: |_marker| Source::InPlace(0);
        [] InPlaceOf: |marker| Source::InPlace(marker.0);
        [] AnyOperand<'_>: |any| match any {
            AnyOperand::Tensor(view) => view.source(),
            AnyOperand::Number(number) => Source::Scalar(*number),
            AnyOperand::InPlaceOf(output) => Source::InPlace(*output),
        };
    }

    macro_rules! writable {
        ($([$($generics:tt)*] $output:ty;)*) => {$(
            impl<$($generics)*> Writable for $output {
                #[inline]
                fn target(&self) -> Access<'_> {
                    self.access()
                }
            }
        )*};
    }

    writable! {
        [] DynTensorMut<'_>;
        [] &mut DynTensorMut<'_>;
        [] &mut DynTensor;
        [T: Element, const N: usize] TensorMut<'_, T, N>;
        [T: Element, const N: usize] &mut TensorMut<'_, T, N>;
        [T: Element, const N: usize] &mut Tensor<T, N>;
    }
}

/// Where a typed plan writes: a [`TensorMut`], a `&mut `[`Tensor`], or at rank 1 a mutable slice, which may
/// be of `MaybeUninit`.
#[derive(Debug)]
pub struct Output<'a, T, const N: usize> {
    pub(crate) view: TensorMut<'a, T, N>,
    pub(crate) initialised: bool,
}

impl<'a, T: Element, const N: usize> Output<'a, T, N> {
    /// Uninitialised host memory, with index 0 at `data[offset]`. A run that succeeds initialises every
    /// element that the layout reaches.
    pub fn uninit(data: &'a mut [MaybeUninit<T>], layout: Layout<N>, offset: usize) -> Result<Self> {
        // SAFETY: the slice is mutably borrowed for `'a`, and plans do not read an output that is marked so.
        let view = unsafe {
            TensorMut::from_raw_parts(MemorySpace::HOST, data.as_mut_ptr().cast(), data.len(), layout, offset)
        }?;
        Ok(Self { view, initialised: false })
    }
}

macro_rules! conversions {
    ($([$($generics:tt)*] $value:ident: $from:ty => $to:ty = $body:expr;)*) => {$(
        impl<'a, $($generics)*> From<$from> for $to {
            #[inline]
            fn from($value: $from) -> Self {
                $body
            }
        }
    )*};
}

conversions! {
    [T: Element, const N: usize] view: TensorRef<'a, T, N> => Operand<'a, T, N> = Self(Source::Tensor(view));
    [T: Element, const N: usize] tensor: &'a Tensor<T, N> => Operand<'a, T, N> = tensor.view().into();
    [T: Element, const N: usize] _marker: InPlace => Operand<'a, T, N> = Self(Source::InPlace(0));
    [T: Element] data: &'a [T] => Operand<'a, T, 1> = TensorRef::from(data).into();
    [T: Element] data: &'a Vec<T> => Operand<'a, T, 1> = data.as_slice().into();
    [T: Element, const LEN: usize] data: &'a [T; LEN] => Operand<'a, T, 1> = data.as_slice().into();

    [T: Element, const N: usize] view: TensorMut<'a, T, N> => Output<'a, T, N> = Self { view, initialised: true };
    [T: Element, const N: usize] tensor: &'a mut Tensor<T, N> => Output<'a, T, N> = tensor.view_mut().into();
    [T: Element] data: &'a mut [T] => Output<'a, T, 1> = TensorMut::from(data).into();
    [T: Element] data: &'a mut Vec<T> => Output<'a, T, 1> = data.as_mut_slice().into();
    [T: Element, const LEN: usize] data: &'a mut [T; LEN] => Output<'a, T, 1> = data.as_mut_slice().into();
    [T: Element] data: &'a mut [MaybeUninit<T>] => Output<'a, T, 1> =
        Self { view: TensorMut::write_only(data), initialised: false };
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        impl<T: Element, const N: usize> From<$number> for Operand<'_, T, N> {
            #[inline]
            fn from(number: $number) -> Self {
                Self(Source::Scalar(number.into()))
            }
        }

        impl sealed::Readable for $number {
            #[inline]
            fn source(&self) -> Source<Access<'_>> {
                Source::Scalar((*self).into())
            }
        }
    )*};
}

numbers!(f16, bf16, f32, f64, i8, i16, i32, i64, u8, u16, u32, u64, bool, Bool, Scalar);
