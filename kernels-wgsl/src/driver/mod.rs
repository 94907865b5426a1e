//! The glue. A run becomes a [`Recording`] of bound dispatches, which is submitted at once or kept by the host.

mod adapters;
mod backend;
mod gpu;
mod kernel;
mod memory;
mod pipelines;
mod product;
mod recording;

pub use adapters::{adapter_count, is_hardware};
pub use backend::WgpuBackend;
pub use gpu::Gpu;
pub use memory::Memory;
pub use recording::Recording;
