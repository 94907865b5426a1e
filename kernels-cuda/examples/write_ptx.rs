//! Writes every kernel's PTX into a folder, one file each, as a GPU of one architecture gets it. It needs no GPU.

use std::{env, error::Error, fs};

use skudo_kernels_cuda::{TOOLCHAIN, lower};

fn main() -> Result<(), Box<dyn Error>> {
    let [_, folder, arch] = &env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: write_ptx FOLDER ARCH".into());
    };
    skudo_kernels_gpu::write_sources(&TOOLCHAIN, folder.as_ref())?;
    fs::read_dir(folder)?.try_for_each(|file| lower(arch, &file?.path()))?;
    Ok(())
}
