//! Fused regions: many steps, described once and run as one kernel.

mod builder;
mod typing;
mod value;

pub use builder::{RegionBuilder, Value};
pub use value::IntoValue;
