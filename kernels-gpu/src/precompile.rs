//! Prints every kernel, and compiles it for any GPUs that were asked for.

use std::{fs, io, num::NonZeroUsize, path::Path, process::Command, thread};

use skudo_ops::{
    gpu::{Dialect, Kernel, Shape},
    record::Recipe,
};
use skudo_sku::SkuIndex;

use crate::Archive;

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
    fn source(&self, sku: SkuIndex, shape: Shape) -> String {
        (self.print)(&Kernel::record(&Recipe::all()[sku], shape, self.dialect), &entry_name(sku, shape))
    }

    fn images(&self, sku: SkuIndex, targets: &[&str], file: &Path) -> io::Result<Vec<Vec<u8>>> {
        let (source, binary, mut images) =
            (file.with_extension(self.extension), file.with_extension("bin"), Vec::new());
        for shape in Shape::ALL {
            let text = self.source(sku, shape);
            images.push(Archive::compress_source(&text));
            for target in targets {
                fs::write(&source, &text)?;
                (self.compile)(target, &source, &binary)?;
                images.push(Archive::compress(&fs::read(&binary)?));
            }
        }
        Ok(images)
    }
}

/// What a kernel is called, in its module and in a profiler.
pub fn entry_name(sku: SkuIndex, shape: Shape) -> String {
    let variant = &Recipe::all()[sku].variant;
    format!("skudo_{}_{}_{shape}", variant.op, variant.dtype).replace(' ', "_")
}

/// The bytes of an [`Archive`]. `archs` is a list such as `sm_80,sm_90`, and `scratch` a folder for the compiler's files.
pub fn precompile(toolchain: &Toolchain, archs: &str, scratch: &Path) -> io::Result<Vec<u8>> {
    let targets = &archs.split([',', ';', ' ']).filter(|arch| !arch.is_empty()).collect::<Vec<_>>();
    let (skus, workers) = (Recipe::all().len(), thread::available_parallelism().map_or(1, NonZeroUsize::get));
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
    let in_order: Vec<_> = (0..skus).flat_map(|sku| shares[sku % workers][sku / workers].clone()).collect();
    Ok(Archive::pack(targets, &in_order))
}

/// Writes every kernel's source into a folder, one file each.
pub fn write_sources(toolchain: &Toolchain, folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    for (sku, shape) in (0..Recipe::all().len()).flat_map(|sku| Shape::ALL.map(|shape| (sku, shape))) {
        fs::write(
            folder.join(entry_name(sku, shape)).with_extension(toolchain.extension),
            toolchain.source(sku, shape),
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
