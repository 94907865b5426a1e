//! Glue for the CUDA driver.
//!
//! Contexts and streams are cudarc's, so that a host can hand over its own. Everything else calls the driver
//! directly: cudarc's launch allocates, and its buffers record events that a graph cannot capture.

mod backend;
mod buffer;
mod kernel;
mod library;
mod modules;
mod queue;

pub use backend::CudaBackend;
pub use queue::space_of;
