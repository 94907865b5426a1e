//! Precompiles every GPU kernel, for `src/` to embed.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "cuda")]
    embed("cuda-kernels", &skudo_kernels_cuda::TOOLCHAIN, Some("SKUDO_CUDA_ARCHS"));
    #[cfg(feature = "hip")]
    {
        println!("cargo::rerun-if-env-changed={}", skudo_kernels_hip::CLANG_VARIABLE);
        embed("hip-kernels", &skudo_kernels_hip::TOOLCHAIN, Some("SKUDO_HIP_ARCHS"));
    }
    #[cfg(feature = "wgpu")]
    embed("wgsl-kernels", &skudo_kernels_wgsl::TOOLCHAIN, None);
}

/// Writes one backend's archive, with binaries for the architectures that `variable` lists.
#[cfg(feature = "gpu")]
fn embed(name: &str, toolchain: &skudo_kernels_gpu::Toolchain, variable: Option<&str>) {
    use std::{env, fs, path::PathBuf};

    let archs = variable.and_then(|variable| {
        println!("cargo::rerun-if-env-changed={variable}");
        env::var(variable).ok()
    });
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets this"));
    let archive = skudo_kernels_gpu::precompile(toolchain, &archs.unwrap_or_default(), &out);
    if let Err(error) = archive.and_then(|archive| fs::write(out.join(name), archive)) {
        let variable = variable.unwrap_or(name);
        println!("cargo::error=cannot precompile for {variable}: {}", error.to_string().replace('\n', " "));
    }
}
