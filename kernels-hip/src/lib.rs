//! The HIP backend: a printer of HIP C++ and, with the `driver` feature, the calls that compile, load and launch it.

#[cfg(feature = "driver")]
mod runtime;
mod source;

use std::{env, io, path::Path, process::Command};

#[cfg(feature = "driver")]
pub use runtime::{Hip, compile};
use skudo_kernels_gpu::{Toolchain, run_tool, shapes::Dialect};

/// HIP C++, and code objects from the clang that [`CLANG_VARIABLE`] names, or else from `amdclang++`.
pub const TOOLCHAIN: Toolchain =
    Toolchain { extension: "hip", dialect: Dialect::Native, print: source::print, compile: run_clang };

/// The environment variable that names a compiler.
pub const CLANG_VARIABLE: &str = "SKUDO_HIP_CLANG";

/// What both clang and hiprtc are told. Without these, the bits would differ from the CPU's.
const OPTIONS: [&str; 5] = [
    "-O3",
    "-std=c++17",
    "-ffp-contract=off",
    "-fno-gpu-flush-denormals-to-zero",
    "-fhip-fp32-correctly-rounded-divide-sqrt",
];

fn run_clang(arch: &str, source: &Path, code_object: &Path) -> io::Result<()> {
    let mut clang = Command::new(env::var_os(CLANG_VARIABLE).unwrap_or("amdclang++".into()));
    clang.args(["-x", "hip", "--offload-device-only", "--no-gpu-bundle-output", "-nogpuinc", "-nogpulib"]);
    run_tool(clang.args(OPTIONS).arg(format!("--offload-arch={arch}")).arg("-o").args([code_object, source]))
}
