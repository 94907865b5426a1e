//! The registry, and the definitions that it holds. A SKU is a region with a name, so every plan and every step of a
//! region comes from here.

mod custom;
mod definition;
mod kernels;
mod table;

pub use custom::{register_ops, register_region};
pub use definition::{Definition, ElementwiseRegion, Number, Parameter, Usage, definition};
pub use kernels::{HostKernel, register_kernel};
pub(crate) use kernels::{has_own_kernel, prepare};
pub use table::{by_key, check_features, find, find_on, is_listed, listed_from};
