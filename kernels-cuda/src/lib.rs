//! The CUDA backend: a printer of PTX and, with the `driver` feature, the calls that load and launch it.

#[cfg(feature = "driver")]
mod driver;
mod ptx;

use std::{fs, io, path::Path, process::Command};

#[cfg(feature = "driver")]
pub use driver::{Cuda, HostContext, Owner};
use skudo_kernels_gpu::{Toolchain, run_tool, shapes::Dialect};

/// PTX, and cubins from a `ptxas` on the path.
pub const TOOLCHAIN: Toolchain =
    Toolchain { extension: "ptx", dialect: Dialect::Native, print: ptx::print, compile: assemble };

/// Rewrites a file of PTX with the instructions that an architecture has.
pub fn lower(arch: &str, source: &Path) -> io::Result<()> {
    let sm = sm_version(arch)
        .ok_or_else(|| io::Error::other(format!("`{arch}` is not an architecture such as sm_90")))?;
    let module = fs::read_to_string(source)?;
    fs::write(source, ptx::for_newer_gpu(&module, sm).unwrap_or_else(|| ptx::for_gpu(module, sm)))
}

fn assemble(arch: &str, source: &Path, cubin: &Path) -> io::Result<()> {
    lower(arch, source)?;
    run_tool(Command::new("ptxas").args(["--gpu-name", arch, "-o"]).args([cubin, source]))
}

fn sm_version(arch: &str) -> Option<u32> {
    arch.strip_prefix("sm_")?.parse().ok()
}
