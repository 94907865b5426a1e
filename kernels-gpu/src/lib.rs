//! What the GPU backends share: the loop [`shapes`] and their [`schedule`]s, printing and packing every kernel while
//! `skudo` is built, and [`stream`], the whole of a backend for drivers that work like CUDA's.

mod archive;
mod code;
#[cfg(feature = "driver")]
pub mod library;
mod origin;
mod precompile;
mod renumber;
pub mod schedule;
pub mod shapes;
pub mod stream;
mod toolchain;

pub use archive::Archive;
pub use code::{Code, KEPT_REGIONS};
pub use origin::Origin;
pub use precompile::{every_kernel, precompile, write_sources};
pub use toolchain::{Toolchain, run_tool};
