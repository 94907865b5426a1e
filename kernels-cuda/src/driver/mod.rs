//! Glue for the CUDA driver.

mod api;
mod calls;
mod modules;
mod open;
mod pool;

pub use open::{Cuda, HostContext, Owner};
