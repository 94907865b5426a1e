//! The CUDA backend.
//!
//! [`ptx`] prints recorded kernels, and [`precompile`] packs all of them into an [`Archive`] while `skudo` is
//! built. The `driver` feature adds the glue that loads and launches them.

mod archive;
#[cfg(feature = "driver")]
mod driver;
mod precompile;
pub mod ptx;

pub use archive::Archive;
#[cfg(feature = "driver")]
pub use cudarc;
#[cfg(feature = "driver")]
pub use driver::{CudaBackend, space_of};
pub use precompile::precompile;
