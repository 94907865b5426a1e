//! What the GPU backends share: printing and packing every kernel while `skudo` is built, and [`stream`], the
//! whole of a backend for drivers that work like CUDA's.

mod archive;
mod code;
#[cfg(feature = "driver")]
pub mod library;
mod precompile;
mod renumber;
mod staged;
pub mod stream;

pub use archive::Archive;
pub use code::{Code, KEPT_REGIONS, Origin};
pub use precompile::{Toolchain, every_kernel, precompile, run_tool, write_sources};
pub use staged::Staged;
