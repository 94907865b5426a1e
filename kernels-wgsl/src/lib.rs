//! The wgpu backend: a printer of WGSL and, with the `driver` feature, the calls that bind and dispatch it.

#[cfg(feature = "driver")]
mod driver;
mod wgsl;

use std::{io, path::Path};

#[cfg(feature = "driver")]
pub use driver::{Gpu, Memory, Recording, WgpuBackend, adapter_count, is_hardware};
use skudo_kernels_gpu::{Toolchain, shapes::Dialect};
#[cfg(feature = "driver")]
pub use wgpu;
pub use wgsl::complete;

/// The most workgroup memory that a kernel uses.
pub const SHARED_BYTES: u32 = 8704;

/// WGSL, which the adapter's driver compiles on first use.
pub const TOOLCHAIN: Toolchain =
    Toolchain { extension: "wgsl", dialect: Dialect::Portable, print: wgsl::print, compile: refuse };

fn refuse(arch: &str, _source: &Path, _binary: &Path) -> io::Result<()> {
    Err(io::Error::other(format!("wgpu takes no machine code, for `{arch}` or any other architecture")))
}
