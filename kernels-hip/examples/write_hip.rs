//! Writes every kernel's HIP source into the folder that is named, one file each. It needs no GPU.

fn main() -> std::io::Result<()> {
    let folder = std::env::args_os().nth(1).ok_or_else(|| std::io::Error::other("name a folder"))?;
    skudo_kernels_gpu::write_sources(&skudo_kernels_hip::TOOLCHAIN, folder.as_ref())
}
