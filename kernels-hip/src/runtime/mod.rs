//! Glue for the HIP runtime, which is loaded when first asked for.

mod api;
mod calls;
mod compiler;
mod open;

pub use compiler::compile;
pub use open::Hip;
