//! Precompiles every GPU kernel, for `src/` to embed.

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    #[cfg(feature = "cuda")]
    cuda()?;
    Ok(())
}

#[cfg(feature = "cuda")]
fn cuda() -> std::io::Result<()> {
    use std::{env, fs, path::PathBuf};

    println!("cargo::rerun-if-env-changed=SKUDO_CUDA_ARCHS");
    let out = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets this"));
    let archs = env::var("SKUDO_CUDA_ARCHS").unwrap_or_default();
    let archive = skudo_kernels_cuda::precompile(&archs, &out);
    fs::write(
        out.join("cuda-kernels"),
        archive.inspect_err(|error| println!("cargo::error=SKUDO_CUDA_ARCHS: {error}"))?,
    )
}
