//! What `run` accepts. These types are rarely named: views, tensors, slices and numbers convert into them.

use std::mem::MaybeUninit;

use half::{bf16, f16};
use skudo_sku::{AnyLayout, Bool, Element, Layout, MemorySpace, OutputElement, Result, Scalar};

use crate::tensor::{
    Access, DynTensorRef, ElementKind, Memory, Owned, Tensor, TensorMut, TensorRef, View, ViewMut,
};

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

/// An input, as a plan checks it.
#[derive(Clone, Copy, Debug)]
// A tag of its own lets the compiler keep a view in registers, where one hidden in the view would not.
#[repr(u64)]
#[expect(missing_docs, reason = "each is as in `AnyOperand`")]
pub enum Source<View> {
    Tensor(View),
    Scalar(Scalar),
    InPlace(usize),
}

impl<View> Source<View> {
    /// The same, with another form of view.
    #[inline(always)]
    pub fn map<'a, Other>(&'a self, convert: impl FnOnce(&'a View) -> Other) -> Source<Other> {
        match self {
            Self::Tensor(view) => Source::Tensor(convert(view)),
            Self::Scalar(scalar) => Source::Scalar(*scalar),
            Self::InPlace(output) => Source::InPlace(*output),
        }
    }
}

/// An input of a typed plan: a [`TensorRef`], a `&`[`Tensor`], a slice, a number or [`InPlace`]. It may have
/// fewer axes than the plan.
#[derive(Clone, Copy, Debug)]
pub struct Operand<'a, T, const N: usize>(Source<TensorRef<'a, T, N>>);

/// Where a typed plan writes: a [`TensorMut`], a `&mut `[`Tensor`], or at rank 1 a mutable slice, which may
/// be of `MaybeUninit`.
#[derive(Debug)]
pub struct Output<'a, T, const N: usize> {
    view: TensorMut<'a, T, N>,
    is_initialised: bool,
}

impl<'a, T: Element, const N: usize> Output<'a, T, N> {
    /// Uninitialised host memory, with index 0 at `data[offset]`. A run that succeeds initialises every
    /// element that the layout reaches.
    pub fn uninit(data: &'a mut [MaybeUninit<T>], layout: Layout<N>, offset: usize) -> Result<Self> {
        // SAFETY: the slice is mutably borrowed for `'a`, and plans do not read an output that is marked so.
        let view = unsafe {
            TensorMut::from_raw_parts(MemorySpace::HOST, data.as_mut_ptr().cast(), data.len(), layout, offset)
        }?;
        Ok(Self { view, is_initialised: false })
    }
}

/// An input of an untyped plan: any [`Operand`], a tensor or a view of either kind, [`InPlaceOf`], or a reference to one.
pub trait DynOperand: Readable {}

impl<T: Readable> DynOperand for T {}

/// Where an untyped plan writes: any [`Output`], a mutable view of either kind, or a mutable reference to one or to a
/// tensor.
pub trait DynOutput: Writable {}

impl<T: Writable> DynOutput for T {}

/// Lends an input to a plan. Untyped views are too large to move on every run.
pub trait Readable {
    /// The input.
    fn source(&self) -> Source<Access<'_>>;
}

/// Lends an output to a plan. Only types that borrow their elements mutably have this.
pub trait Writable {
    /// The output.
    fn target(&mut self) -> Access<'_>;
}

macro_rules! implement {
    ($trait:ident::$method:ident($($receiver:tt)*) -> $result:ty { $([$($generics:tt)*] $type:ty: |$value:ident| $body:expr;)* }) => {
        implement!(@each $trait $method [$($receiver)*] $result { $([$($generics)*] $type: |$value| $body;)* });
    };
    (@each $trait:ident $method:ident $receiver:tt $result:ty { $([$($generics:tt)*] $type:ty: |$value:ident| $body:expr;)* }) => {$(
        impl<$($generics)*> $trait for $type {
            implement!(@method $method $receiver $result, |$value| $body);
        }
    )*};
    (@method $method:ident [$($receiver:tt)*] $result:ty, |$value:ident| $body:expr) => {
        #[inline(always)]
        fn $method(self: $($receiver)*) -> $result {
            let $value = self;
            $body
        }
    };
}

#[inline(always)]
fn slice<'a, T: Element>(data: *const T, len: usize) -> Access<'a> {
    Memory::host(data, len).start().access::<T>(None)
}

implement!(Readable::source(&Self) -> Source<Access<'_>> {
    [T: Readable] &T: |operand| T::source(operand);
    [T: ElementKind, L: AnyLayout] View<'_, T, L>: |view| Source::Tensor(view.access());
    [T: ElementKind, L: AnyLayout] Owned<T, L>: |tensor| Source::Tensor(tensor.access());
    [T: Element] &[T]: |data| Source::Tensor(slice(data.as_ptr(), data.len()));
    [T: Element] &Vec<T>: |data| Source::Tensor(slice(data.as_ptr(), data.len()));
    [T: Element, const LEN: usize] &[T; LEN]: |data| Source::Tensor(slice(data.as_ptr(), LEN));
    [T: Element, const N: usize] Operand<'_, T, N>: |operand| operand.0.map(View::access);
    [] InPlace: |_marker| Source::InPlace(0);
    [] InPlaceOf: |marker| Source::InPlace(marker.0);
    [] AnyOperand<'_>: |any| match any {
        AnyOperand::Tensor(view) => view.source(),
        AnyOperand::Number(number) => Source::Scalar(*number),
        AnyOperand::InPlaceOf(output) => Source::InPlace(*output),
    };
});

implement!(Writable::target(&mut Self) -> Access<'_> {
    [T: ElementKind, L: AnyLayout] ViewMut<'_, T, L>: |view| view.0.access();
    [T: ElementKind, L: AnyLayout] &mut ViewMut<'_, T, L>: |view| view.0.access();
    [T: ElementKind, L: AnyLayout] &mut Owned<T, L>: |tensor| tensor.access();
    [T: OutputElement] &mut [T]: |data| Access {
        is_initialised: T::IS_INITIALISED,
        ..slice(data.as_mut_ptr().cast::<T::Written>(), data.len())
    };
    [T: Element] &mut Vec<T>: |data| slice(data.as_mut_ptr(), data.len());
    [T: Element, const LEN: usize] &mut [T; LEN]: |data| slice(data.as_mut_ptr(), LEN);
    [T: Element, const N: usize] Output<'_, T, N>: |output| Access { is_initialised: output.is_initialised, ..output.view.0.access() };
});

macro_rules! conversions {
    ($([$($generics:tt)*] $value:ident: $from:ty => $to:ty = $body:expr;)*) => {$(
        impl<'a, T: Element, $($generics)*> From<$from> for $to {
            #[inline]
            fn from($value: $from) -> Self {
                $body
            }
        }
    )*};
}

conversions! {
    [const M: usize, const N: usize] view: TensorRef<'a, T, M> => Operand<'a, T, N> =
        Self(Source::Tensor(View::at(view.place, view.layout().expand())));
    [const M: usize, const N: usize] tensor: &'a Tensor<T, M> => Operand<'a, T, N> = tensor.view().into();
    [const N: usize] _marker: InPlace => Operand<'a, T, N> = Self(Source::InPlace(0));
    [const N: usize] marker: InPlaceOf => Operand<'a, T, N> = Self(Source::InPlace(marker.0));
    [const N: usize] data: &'a [T] => Operand<'a, T, N> = TensorRef::from(data).into();
    [const N: usize] data: &'a Vec<T> => Operand<'a, T, N> = data.as_slice().into();
    [const LEN: usize, const N: usize] data: &'a [T; LEN] => Operand<'a, T, N> = data.as_slice().into();

    [const N: usize] view: TensorMut<'a, T, N> => Output<'a, T, N> = Self { view, is_initialised: true };
    [const N: usize] tensor: &'a mut Tensor<T, N> => Output<'a, T, N> = tensor.view_mut().into();
    [] data: &'a mut [T] => Output<'a, T, 1> = TensorMut::from(data).into();
    [] data: &'a mut Vec<T> => Output<'a, T, 1> = data.as_mut_slice().into();
    [const LEN: usize] data: &'a mut [T; LEN] => Output<'a, T, 1> = data.as_mut_slice().into();
    [] data: &'a mut [MaybeUninit<T>] => Output<'a, T, 1> = {
        let place = Memory::host::<T>(data.as_mut_ptr().cast(), data.len()).start();
        Self { view: ViewMut::of(View::at(place, Layout::contiguous([data.len()]))), is_initialised: false }
    };
}

macro_rules! numbers {
    ($($number:ty),*) => {$(
        conversions!([const N: usize] number: $number => Operand<'a, T, N> = Self(Source::Scalar(number.into())););
        implement!(Readable::source(&Self) -> Source<Access<'_>> { [] $number: |number| Source::Scalar((*number).into()); });
    )*};
}

numbers!(f16, bf16, f32, f64, i8, i16, i32, i64, u8, u16, u32, u64, bool, Bool, Scalar);
