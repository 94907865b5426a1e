//! The lists of layouts that `select` accepts.

use skudo_sku::{DynLayout, Layout, Result, fallible};

/// Layouts for a [`Plan`](crate::Plan): an array or any other iterator of them, or a tuple of up to 16 whose ranks may
/// differ. `Form` only tells the two apart, and is always inferred.
pub trait Layouts<Form> {
    /// Each one.
    fn into_list(self) -> Result<Vec<DynLayout>>;
}

impl<T: IntoIterator<Item: Into<DynLayout>>> Layouts<[(); 0]> for T {
    fn into_list(self) -> Result<Vec<DynLayout>> {
        fallible::collect(self.into_iter().map(Into::into))
    }
}

macro_rules! tuples {
    () => {};
    ($first:ident $head:ident $(, $type:ident $item:ident)*) => {
        impl<$first: Into<DynLayout>, $($type: Into<DynLayout>),*> Layouts<()> for ($first, $($type),*) {
            fn into_list(self) -> Result<Vec<DynLayout>> {
                let ($head, $($item),*) = self;
                Ok(vec![$head.into(), $($item.into()),*])
            }
        }

        tuples!($($type $item),*);
    };
}

tuples!(A a, B b, C c, D d, E e, F f, G g, H h, I i, J j, K k, L l, M m, N n, O o, P p);

/// `COUNT` layouts for a typed plan of rank `N`: an array, or a tuple in which all but the last may have a lower rank.
pub trait TypedLayouts<const N: usize, const COUNT: usize> {
    /// Each one, at the plan's rank.
    fn into_array(self) -> [Layout<N>; COUNT];
}

impl<const N: usize, const COUNT: usize> TypedLayouts<N, COUNT> for [Layout<N>; COUNT] {
    #[inline]
    fn into_array(self) -> Self {
        self
    }
}

impl<const A: usize, const N: usize> TypedLayouts<N, 2> for (Layout<A>, Layout<N>) {
    fn into_array(self) -> [Layout<N>; 2] {
        [self.0.expand(), self.1]
    }
}

impl<const A: usize, const B: usize, const N: usize> TypedLayouts<N, 3>
    for (Layout<A>, Layout<B>, Layout<N>)
{
    fn into_array(self) -> [Layout<N>; 3] {
        [self.0.expand(), self.1.expand(), self.2]
    }
}
