//! A backend for any driver that has streams, device pointers and modules. The driver supplies a [`Stream`].

mod backend;
mod batch;
mod buffer;
mod driver;
mod kernel;
mod loaded;
mod module;
mod queue;
mod tenant;

pub use backend::StreamBackend;
pub use driver::{PER_THREAD, RELAXED_CAPTURE, Status, Stream, Transfer, space_of};
pub use loaded::{Function, LoadedKernels, Module};
