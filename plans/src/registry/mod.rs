//! The registry, and the definitions that it holds. A SKU is a region with a name, so every plan and every step of a
//! region comes from here.

mod definition;
mod table;

pub use definition::{Definition, ElementwiseRegion, Number, Parameter, Usage, definition};
pub use table::{check_features, find, find_on, is_listed, listed_from};
