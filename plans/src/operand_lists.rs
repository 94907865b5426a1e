//! The lists of operands that a [`Plan`](crate::Plan)'s `run` accepts.

use skudo_sku::AnyLayout;

use crate::{
    operand::{AnyOperand, DynOperand, DynOutput, InPlaceOf, Readable, Source, Writable},
    tensor::{Access, ElementKind, Owned, View, ViewMut},
};

/// A plan's inputs, in order: one [`DynOperand`], or a tuple of up to 16, an array or a vector of them. A slice of
/// elements is one tensor, and a slice of tensors, views or [`AnyOperand`]s is a list.
pub trait Inputs: Sources {}

impl<T: Sources> Inputs for T {}

/// A plan's outputs: one [`DynOutput`], or a tuple of up to 16, an array or a vector of them, or a mutable slice of
/// tensors or views.
pub trait Outputs: Targets {}

impl<T: Targets> Outputs for T {}

/// Lends inputs to a plan.
pub trait Sources {
    /// Each one.
    fn sources(&self) -> impl ExactSizeIterator<Item = Source<Access<'_>>>;
}

/// Lends outputs to a plan.
pub trait Targets {
    /// Each one.
    fn targets(&mut self) -> impl ExactSizeIterator<Item = Access<'_>>;
}

macro_rules! sources {
    ($([$($generics:tt)*] $list:ty: |$value:pat_param| $items:expr;)*) => {$(
        impl<$($generics)*> Sources for $list {
            fn sources(&self) -> impl ExactSizeIterator<Item = Source<Access<'_>>> {
                let $value = self;
                $items
            }
        }
    )*};
}

macro_rules! targets {
    ($([$($generics:tt)*] $list:ty: |$value:pat_param| $items:expr;)*) => {$(
        impl<$($generics)*> Targets for $list {
            fn targets(&mut self) -> impl ExactSizeIterator<Item = Access<'_>> {
                let $value = self;
                $items
            }
        }
    )*};
}

sources! {
    [T: DynOperand] T: |one| [one.source()].into_iter();
    [T: DynOperand, const N: usize] [T; N]: |list| list.iter().map(T::source);
    [T: DynOperand] Vec<T>: |list| list.iter().map(T::source);
    [] &[AnyOperand<'_>]: |list| list.iter().map(Readable::source);
    [] &[InPlaceOf]: |list| list.iter().map(Readable::source);
    [T: ElementKind, L: AnyLayout] &[View<'_, T, L>]: |list| list.iter().map(Readable::source);
    [T: ElementKind, L: AnyLayout] &[Owned<T, L>]: |list| list.iter().map(Readable::source);
    [T: ElementKind, L: AnyLayout] &[&Owned<T, L>]: |list| list.iter().map(Readable::source);
}

targets! {
    [T: DynOutput] T: |one| [one.target()].into_iter();
    [T: DynOutput, const N: usize] [T; N]: |list| list.iter_mut().map(T::target);
    [T: DynOutput] Vec<T>: |list| list.iter_mut().map(T::target);
    [T: ElementKind, L: AnyLayout] &mut [ViewMut<'_, T, L>]: |list| list.iter_mut().map(Writable::target);
    [T: ElementKind, L: AnyLayout] &mut [Owned<T, L>]: |list| list.iter().map(Owned::access);
    [T: ElementKind, L: AnyLayout] &mut [&mut Owned<T, L>]: |list| list.iter_mut().map(Writable::target);
}

macro_rules! tuples {
    () => {};
    ($($type:ident $item:ident),+) => {
        sources!([$($type: DynOperand),+] ($($type,)+): |($($item,)+)| [$($item.source()),+].into_iter(););
        targets!([$($type: DynOutput),+] ($($type,)+): |($($item,)+)| [$($item.target()),+].into_iter(););
        tuples!(@rest $($type $item),+);
    };
    (@rest $first:ident $item:ident $(, $($rest:tt)+)?) => {
        tuples!($($($rest)+)?);
    };
}

tuples!(A a, B b, C c, D d, E e, F f, G g, H h, I i, J j, K k, L l, M m, N n, O o, P p);
