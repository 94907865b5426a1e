//! What the GPU backends share: printing and packing every kernel while `skudo` is built, and [`stream`], the
//! whole of a backend for drivers that work like CUDA's.

mod archive;
mod precompile;
mod renumber;
pub mod stream;

pub use archive::Archive;
pub use precompile::{Toolchain, entry_name, precompile, run_tool, write_sources};
