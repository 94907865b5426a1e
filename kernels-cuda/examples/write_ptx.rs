//! Writes every kernel's PTX into a folder, one file each. It needs no GPU.

use std::{env, fs, io, path::PathBuf};

use skudo_kernels_cuda::ptx;
use skudo_ops::{
    gpu::{Kernel, Shape},
    record::Recipe,
};

fn main() -> io::Result<()> {
    let folder =
        PathBuf::from(env::args_os().nth(1).ok_or_else(|| io::Error::other("usage: write_ptx FOLDER"))?);
    fs::create_dir_all(&folder)?;
    for recipe in Recipe::all() {
        for shape in Shape::ALL {
            let name = ptx::entry_name(&recipe.variant, shape);
            fs::write(folder.join(format!("{name}.ptx")), ptx::print(&Kernel::record(recipe, shape), &name))?;
        }
    }
    Ok(())
}
