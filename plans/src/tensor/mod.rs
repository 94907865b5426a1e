//! Memory that a device owns, and views that borrow it or a host's slices.
//!
//! Every view keeps two promises: all its elements lie in memory that it borrows, and if it is mutable, no
//! two of them are the same element. The typed and the untyped forms are one generic type, so they offer the same.

mod owned;
mod place;
mod view;

pub use owned::{DynTensor, Owned, Tensor};
pub use place::{Access, AnyDType, ElementKind};
pub(crate) use place::{Memory, Place};
pub use view::{DynTensorMut, DynTensorRef, IntoShape, TensorMut, TensorRef, View, ViewMut};
