//! Prints every kernel, and assembles it for any GPUs that were asked for.

use std::{fs, io, num::NonZeroUsize, path::Path, process::Command, thread};

use skudo_ops::{
    gpu::{Kernel, Shape},
    record::Recipe,
};

use crate::{Archive, archive::PTX, ptx};

/// The bytes of an [`Archive`]. `archs` is a list such as `sm_80,sm_90`; unless it is empty, `ptxas` must be on
/// the path. `scratch` is a folder for its files.
pub fn precompile(archs: &str, scratch: &Path) -> io::Result<Vec<u8>> {
    let versions = archs.split([',', ';', ' ']).filter(|arch| !arch.is_empty()).map(|arch| {
        let version = arch.trim_start_matches("sm_").parse().ok().filter(|&version| version >= 50);
        version.ok_or_else(|| io::Error::other(format!("`{arch}` is not an architecture such as sm_90")))
    });
    let targets: Vec<u32> = [Ok(PTX)].into_iter().chain(versions).collect::<io::Result<_>>()?;

    let (recipes, targets) = (Recipe::all(), &targets);
    let workers = thread::available_parallelism().map_or(1, NonZeroUsize::get);
    let work = |worker: usize| -> io::Result<Vec<_>> {
        let file = scratch.join(format!("kernel-{worker}"));
        recipes.iter().skip(worker).step_by(workers).map(|recipe| images(recipe, targets, &file)).collect()
    };
    let shares = thread::scope(|scope| {
        let running: Vec<_> = (0..workers).map(|worker| scope.spawn(move || work(worker))).collect();
        running
            .into_iter()
            .map(|worker| worker.join().expect("recording does not panic"))
            .collect::<io::Result<Vec<_>>>()
    })?;
    let in_order: Vec<_> =
        (0..recipes.len()).flat_map(|sku| shares[sku % workers][sku / workers].clone()).collect();
    Ok(Archive::pack(targets, &in_order))
}

fn images(recipe: &Recipe, targets: &[u32], file: &Path) -> io::Result<Vec<Vec<u8>>> {
    let mut images = Vec::new();
    for shape in Shape::ALL {
        let text = ptx::print(&Kernel::record(recipe, shape), &ptx::entry_name(&recipe.variant, shape));
        for &target in targets {
            let image =
                if target == PTX { text.clone().into_bytes() } else { assemble(&text, target, file)? };
            images.push(Archive::compress(&image));
        }
    }
    Ok(images)
}

fn assemble(text: &str, sm: u32, file: &Path) -> io::Result<Vec<u8>> {
    let (source, cubin) = (file.with_extension("ptx"), file.with_extension("cubin"));
    fs::write(&source, text)?;
    let run =
        Command::new("ptxas").arg(format!("--gpu-name=sm_{sm}")).arg("-o").args([&cubin, &source]).output();
    let run = run.map_err(|error| io::Error::other(format!("cubins need ptxas on the path: {error}")))?;
    if !run.status.success() {
        return Err(io::Error::other(format!("ptxas failed: {}", String::from_utf8_lossy(&run.stderr))));
    }
    fs::read(cubin)
}
