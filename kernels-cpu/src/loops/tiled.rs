//! One op on any layout that is not flat.

use skudo_sku::{
    LoopNest, OUT, Result,
    backend::{Kernel, Launch},
};

use super::{Geometry, InnerLoop, Patch, Tiling};
use crate::{copy::Copier, crew, simd::finish_streaming};

pub struct Tiled {
    inner: &'static InnerLoop,
    tiling: Tiling<3>,
    effort: usize,
    threads: usize,
}

impl Tiled {
    pub fn new(inner: &'static InnerLoop, nest: &LoopNest, copier: Copier, threads: usize) -> Self {
        let effort = nest.elements().saturating_mul(inner.effort);
        let tiling =
            Tiling::new(Geometry { sizes: inner.sizes, block: inner.block, summed: None, copier }, nest);
        Self { inner, tiling, effort, threads: crew::threads_for(effort, threads) }
    }
}

impl Kernel for Tiled {
    unsafe fn launch(&self, launch: &Launch<'_>) -> Result<()> {
        let (tiling, weight) = (&self.tiling, &launch.numbers[0]);
        let whole = Patch::of(launch, self.inner, [tiling.form(0), tiling.form(1)]);
        let stream = tiling.streams(OUT) && !whole.rows(weight, false).in_place();
        let work = |claim: std::ops::Range<usize>| {
            // SAFETY: the launch's promise, and each tile is claimed once.
            unsafe {
                tiling.run(&whole.operands, claim.map(|index| tiling.tile(index)), |patch, _| {
                    self.inner.run_or_stream(&mut patch.rows(weight, stream));
                });
            }
            if stream {
                finish_streaming();
            }
        };
        if tiling.tiles == 1 {
            work(0..1);
        } else {
            crew::share(tiling.tiles, self.effort, if launch.serial { 1 } else { self.threads }, &work);
        }
        Ok(())
    }

    fn loop_shape(&self) -> String {
        let inputs = self.inner.variant.map_or(2, |variant| variant.op.operands());
        let names = [(0, "a"), (1, "b")].into_iter().take(inputs).chain([(OUT, "out")]);
        format!("{}; threads: {}", self.tiling.describe(names), self.threads.min(self.tiling.tiles))
    }

    fn source(&self) -> String {
        self.inner.source()
    }
}
