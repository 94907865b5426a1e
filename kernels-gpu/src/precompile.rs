//! Prints every kernel, and compiles it for any GPUs that were asked for.

use std::{fs, io, num::NonZeroUsize, path::Path, sync::Arc, thread};

use skudo_graph::{
    gradient::{Wanted, gradient},
    passes::{Limits, Passes},
    reduction::padded,
    shapes::Settled,
};
use skudo_ops::{BASIC_OPS, OpKind, gradient_source, skus};

use crate::{Archive, Origin, Toolchain, archive::Images, shapes::LoopShape};

impl Toolchain {
    /// The same count for every SKU, with empty ones for the shapes that it lacks.
    fn images(&self, sku: usize, targets: &[&str], file: &Path) -> io::Result<Vec<Images>> {
        let (source, binary, mut images) =
            (file.with_extension(self.extension), file.with_extension("bin"), Vec::new());
        for &shape in LoopShape::precompiled(&skus()[sku].1) {
            let text = self.source(&Origin::Sku(sku), shape);
            let compile = |target: &&str| {
                fs::write(&source, &text)?;
                (self.compile)(target, &source, &binary)?;
                fs::read(&binary)
            };
            images.push(Images::new(&text, &targets.iter().map(compile).collect::<io::Result<Vec<_>>>()?));
        }
        images.resize(LoopShape::MOST, Images::default());
        Ok(images)
    }
}

/// For checks of a compiler: every kernel that is precompiled, and a sum for each gradient and reduction. Each has a name of its own.
pub fn every_kernel() -> impl Iterator<Item = (String, Origin, LoopShape)> {
    skus().iter().enumerate().flat_map(|(index, (op, sku))| {
        let summed = || {
            let (graph, shapes): (_, &[&[usize]]) = match *op {
                OpKind::Gradient(kind) => {
                    let (shapes, wanted): (&[&[usize]], _) =
                        (&[&[1], &[2], &[2], &[1]], [Wanted { input: 0, accumulates: false }]);
                    (
                        gradient(&gradient_source(kind, sku.spec.dtype)?, &shapes[..3], &wanted, BASIC_OPS)
                            .ok()?,
                        shapes,
                    )
                }
                OpKind::Reduce(_) => {
                    (Settled::new("", &sku.graph, &[&[2]], BASIC_OPS).ok()?.graph, &[&[2], &[1]])
                }
                _ => return None,
            };
            let shapes: Vec<_> = shapes.iter().map(|shape| padded(shape)).collect();
            let passes =
                Passes::of(&graph, &shapes, Limits { tensors: usize::MAX, stores_last: false }, BASIC_OPS)
                    .passes;
            let pass = passes.into_iter().rfind(|pass| pass.reduced != 0)?;
            Some((Origin::Region(Arc::new(pass.graph)), LoopShape::Sums))
        };
        let kernels =
            LoopShape::precompiled(sku).iter().map(move |&shape| (Origin::Sku(index), shape)).chain(summed());
        kernels.map(move |(origin, shape)| (Origin::Sku(index).name(shape), origin, shape))
    })
}

/// The bytes of an [`Archive`]. `archs` is a list such as `sm_80,sm_90`, and `scratch` a folder for the compiler's files.
pub fn precompile(toolchain: &Toolchain, archs: &str, scratch: &Path) -> io::Result<Vec<u8>> {
    let targets = &archs.split([',', ';', ' ']).filter(|arch| !arch.is_empty()).collect::<Vec<_>>();
    let (skus, workers) = (skus().len(), thread::available_parallelism().map_or(1, NonZeroUsize::get));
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

/// Writes the source of [`every_kernel`] into a folder, one file each.
pub fn write_sources(toolchain: &Toolchain, folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    every_kernel().try_for_each(|(name, origin, shape)| {
        let source = (toolchain.print)(&origin.record(shape, toolchain.dialect), &name);
        fs::write(folder.join(name).with_extension(toolchain.extension), source)
    })
}
