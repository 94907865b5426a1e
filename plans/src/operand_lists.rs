//! The lists of operands that a region's `run` accepts.

use crate::{DynOperand, DynOutput, operand::Source, tensor::Access};

/// A region's inputs, in the order that it declared them: one [`DynOperand`], a tuple of up to 16, or an array, a
/// slice or a vector of them.
pub trait Inputs: sealed::Sources {}

impl<T: sealed::Sources> Inputs for T {}

/// A region's outputs: one [`DynOutput`], a tuple of up to 16, or an array, a mutable slice or a vector of them.
pub trait Outputs: sealed::Targets {}

impl<T: sealed::Targets> Outputs for T {}

pub(crate) mod sealed {
    use super::*;

    pub trait Sources {
        fn sources(&self) -> impl ExactSizeIterator<Item = Source<Access<'_>>>;
    }

    pub trait Targets {
        fn targets(&self) -> impl ExactSizeIterator<Item = Access<'_>>;
    }

    macro_rules! lists {
        ($list:ident $method:ident: $item:ident $access:ident -> $result:ty; $slice:ty) => {
            impl<T: $item> $list for T {
                fn $method(&self) -> impl ExactSizeIterator<Item = $result> {
                    [self.$access()].into_iter()
                }
            }

            impl<T: $item, const N: usize> $list for [T; N] {
                fn $method(&self) -> impl ExactSizeIterator<Item = $result> {
                    self.iter().map(|item| item.$access())
                }
            }

            impl<T: $item> $list for $slice {
                fn $method(&self) -> impl ExactSizeIterator<Item = $result> {
                    self.iter().map(|item| item.$access())
                }
            }

            impl<T: $item> $list for Vec<T> {
                fn $method(&self) -> impl ExactSizeIterator<Item = $result> {
                    self.iter().map(|item| item.$access())
                }
            }
        };
    }

    lists!(Sources sources: DynOperand source -> Source<Access<'_>>; &[T]);
    lists!(Targets targets: DynOutput target -> Access<'_>; &mut [T]);

    macro_rules! tuples {
        () => {};
        ($first:ident $($rest:ident)*) => {
            #[allow(non_snake_case, reason = "each field takes its type's name")]
            impl<$first: DynOperand, $($rest: DynOperand),*> Sources for ($first, $($rest),*) {
                fn sources(&self) -> impl ExactSizeIterator<Item = Source<Access<'_>>> {
                    let ($first, $($rest),*) = self;
                    [$first.source(), $($rest.source()),*].into_iter()
                }
            }

            #[allow(non_snake_case, reason = "each field takes its type's name")]
            impl<$first: DynOutput, $($rest: DynOutput),*> Targets for ($first, $($rest),*) {
                fn targets(&self) -> impl ExactSizeIterator<Item = Access<'_>> {
                    let ($first, $($rest),*) = self;
                    [$first.target(), $($rest.target()),*].into_iter()
                }
            }

            tuples!($($rest)*);
        };
    }

    tuples!(A B C D E F G H I J K L M N O P);
}
