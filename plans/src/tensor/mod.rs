//! Memory that a device owns, and views that borrow it or a host's slices.
//!
//! Every view keeps two promises: all its elements lie in memory that it borrows, and if it is mutable, no
//! two of them are the same element.

mod dyn_view;
mod owned;
mod place;
mod view;
mod view_mut;

pub use dyn_view::{DynTensorMut, DynTensorRef};
pub use owned::{DynTensor, Tensor};
pub(crate) use place::{Access, Memory};
pub use view::TensorRef;
pub use view_mut::TensorMut;
