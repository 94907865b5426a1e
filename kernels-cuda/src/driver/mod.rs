//! Glue for the CUDA driver.
//!
//! Contexts and streams are cudarc's, so that a host can hand over its own. Everything else calls the driver
//! directly: cudarc's launch allocates, and its buffers record events that a graph cannot capture.

mod calls;
mod library;
mod modules;
mod open;

use cudarc::driver::{DriverError, sys::CUresult};
pub use open::{Cuda, space_of};
use skudo_kernels_gpu::stream::Status;

/// The driver's words for an error, and its name.
#[cold]
fn describe(error: DriverError) -> String {
    format!(
        "{} ({:?})",
        error.error_string().map_or("unknown error".into(), |text| text.to_string_lossy()),
        error.0
    )
}

#[inline]
fn check(status: CUresult) -> Status {
    status.result().map_err(describe)
}
