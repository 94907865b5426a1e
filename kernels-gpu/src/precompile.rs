//! Prints every kernel, and compiles it for any GPUs that were asked for.

use std::{fs, io, num::NonZeroUsize, path::Path, process::Command, thread};

use skudo_ops::{
    gpu::{Dialect, Kernel, Shape},
    table::variants,
};
use skudo_sku::SkuIndex;

use crate::{Archive, Origin, archive::Images};

/// How one backend turns recorded kernels into what its driver loads.
#[derive(Clone, Copy, Debug)]
pub struct Toolchain {
    /// The extension of its source files.
    pub extension: &'static str,
    /// What its kernels may expect.
    pub dialect: Dialect,
    /// Prints a kernel, under a name.
    pub print: fn(&Kernel, &str) -> String,
    /// Compiles for an architecture, from a source file to a binary one.
    pub compile: fn(&str, &Path, &Path) -> io::Result<()>,
}

impl Toolchain {
    /// The same count for every SKU, with empty ones for the shapes that it lacks.
    fn images(&self, sku: SkuIndex, targets: &[&str], file: &Path) -> io::Result<Vec<Images>> {
        let (source, binary, mut images) =
            (file.with_extension(self.extension), file.with_extension("bin"), Vec::new());
        for &shape in Shape::of(variants()[sku].op) {
            let text = Origin::Sku(sku).print(shape, self);
            let compile = |target: &&str| {
                fs::write(&source, &text)?;
                (self.compile)(target, &source, &binary)?;
                fs::read(&binary)
            };
            images.push(Images::new(&text, &targets.iter().map(compile).collect::<io::Result<Vec<_>>>()?));
        }
        images.resize(Shape::MOST, Images::default());
        Ok(images)
    }
}

/// Every kernel that is precompiled.
pub fn every_kernel() -> impl Iterator<Item = (SkuIndex, Shape)> {
    variants()
        .iter()
        .enumerate()
        .flat_map(|(sku, variant)| Shape::of(variant.op).iter().map(move |&shape| (sku, shape)))
}

/// The bytes of an [`Archive`]. `archs` is a list such as `sm_80,sm_90`, and `scratch` a folder for the compiler's files.
pub fn precompile(toolchain: &Toolchain, archs: &str, scratch: &Path) -> io::Result<Vec<u8>> {
    let targets = &archs.split([',', ';', ' ']).filter(|arch| !arch.is_empty()).collect::<Vec<_>>();
    let (skus, workers) = (variants().len(), thread::available_parallelism().map_or(1, NonZeroUsize::get));
    let work = |worker: usize| -> io::Result<Vec<_>> {
        let file = scratch.join(format!("kernel-{worker}"));
        (worker..skus).step_by(workers).map(|sku| toolchain.images(sku, targets, &file)).collect()
    };
    let shares = thread::scope(|scope| {
        let running: Vec<_> = (0..workers).map(|worker| scope.spawn(move || work(worker))).collect();
        running
            .into_iter()
            .map(|worker| worker.join().expect("recording does not panic"))
            .collect::<io::Result<Vec<_>>>()
    })?;
    Ok(Archive::pack(targets, (0..skus).flat_map(|sku| &shares[sku % workers][sku / workers])))
}

/// Writes every kernel's source into a folder, one file each.
pub fn write_sources(toolchain: &Toolchain, folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    for (sku, shape) in every_kernel() {
        let origin = Origin::Sku(sku);
        fs::write(
            folder.join(origin.name(shape)).with_extension(toolchain.extension),
            origin.print(shape, toolchain),
        )?;
    }
    Ok(())
}

/// Runs a compiler, and turns its failure into an error with its messages.
pub fn run_tool(command: &mut Command) -> io::Result<()> {
    let tool = command.get_program().to_string_lossy().into_owned();
    let run = command.output().map_err(|error| io::Error::other(format!("cannot run {tool}: {error}")))?;
    if !run.status.success() {
        return Err(io::Error::other(format!("{tool} failed: {}", String::from_utf8_lossy(&run.stderr))));
    }
    Ok(())
}
