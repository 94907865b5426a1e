use std::{ops::Range, sync::Arc};

use skudo_ops::record::record_graph;
use skudo_sku::{
    MAX_TENSORS, Result, WideNest,
    backend::{Kernel, Launch},
    graph::Graph,
};

use super::steps::Steps;
use crate::{
    cache,
    catalog::Catalog,
    crew,
    loops::{Form, Patch, Source, Tiling, share_row},
    simd::finish_streaming,
};

/// A graph, ready for one nest.
pub struct Region {
    graph: Arc<Graph>,
    pub(super) steps: Steps,
    nest: WideNest,
    /// A flat nest has none.
    tiling: Option<Tiling<MAX_TENSORS>>,
    pub(super) threads: usize,
}

impl Region {
    pub fn new(graph: &Arc<Graph>, nest: &WideNest, catalog: &'static Catalog, threads: usize) -> Self {
        let steps = Steps::new(graph, catalog);
        let tiling = nest.flat_strides().is_none().then(|| Tiling::new(steps.geometry, nest));
        Self { graph: graph.clone(), steps, nest: *nest, tiling, threads }
    }

    /// Runs a part of a flat launch. With `stream`, call `finish_streaming` afterwards.
    ///
    /// # Safety
    ///
    /// As [`Kernel::launch`], and no other thread works on these columns.
    #[inline]
    pub(super) unsafe fn run_columns(&self, launch: &Launch<'_>, columns: Range<usize>, stream: bool) {
        let steps = &self.steps;
        let mut operands = self.sources(launch, |operand| Form::of(self.nest.axes()[0].strides[operand]));
        let context = steps.context(&operands, launch.numbers, |_| stream);
        for (source, size) in operands[..steps.operands].iter_mut().zip(steps.geometry.sizes) {
            *source = source.column(columns.start, size);
        }
        // SAFETY: the caller's promise.
        unsafe { steps.run(&Patch { count: 1, len: columns.len(), operands }, &context) }
    }

    /// Only a gradient's inputs may be numbers, and those all have one dtype.
    #[inline]
    fn sources(&self, launch: &Launch<'_>, form: impl Fn(usize) -> Form) -> [Source; MAX_TENSORS] {
        Source::all(launch.operands, form, self.steps.geometry.sizes[0] == 2)
    }

    /// Whether flat runs of this many results outgrow the cache.
    pub(super) fn streams(&self, len: usize) -> bool {
        let sizes = self.steps.geometry.sizes.iter().zip(self.nest.axes()[0].strides);
        cache::outgrown_by(len.saturating_mul(sizes.map(|(size, stride)| size * stride as usize).sum()))
    }
}

/// A launch, for threads that work on disjoint parts of its outputs.
pub(super) struct Shared<T>(T);

// SAFETY: threads only read the addresses, and each writes its own part of the outputs.
unsafe impl Sync for Shared<&[Launch<'_>]> {}

impl<'a, 'b> Shared<&'a [Launch<'b>]> {
    pub fn new(launches: &'a [Launch<'b>]) -> Self {
        Self(launches)
    }

    pub fn get(&self, index: usize) -> &'a Launch<'b> {
        &self.0[index]
    }
}

impl Kernel for Region {
    unsafe fn launch(&self, launch: &Launch<'_>) -> Result<()> {
        let (steps, threads) = (&self.steps, if launch.serial { 1 } else { self.threads });
        let effort = launch.len.saturating_mul(steps.effort);
        let Some(tiling) = &self.tiling else {
            let (stream, shared) = (self.streams(launch.len), Shared::new(std::slice::from_ref(launch)));
            share_row(launch.len, effort, threads, &|columns| {
                // SAFETY: the launch's promise, and the ranges are disjoint.
                unsafe { self.run_columns(shared.get(0), columns, stream) };
                if stream {
                    finish_streaming();
                }
            });
            return Ok(());
        };
        let sources = self.sources(launch, |operand| tiling.form(operand));
        let context = steps.context(&sources, launch.numbers, |output| tiling.streams(output));
        crew::share(tiling.tiles, effort, crew::threads_for(effort, threads), &|claim| {
            // SAFETY: the launch's promise, and each tile is claimed once.
            unsafe {
                tiling.run(&sources, claim.map(|index| tiling.tile(index)), |patch, _| {
                    steps.run(patch, &context)
                })
            };
            if context.streamed != 0 {
                finish_streaming();
            }
        });
        Ok(())
    }

    fn loop_shape(&self) -> String {
        let names = (0..self.nest.operands()).map(|operand| (operand, self.nest.name(operand)));
        let shape = self.tiling.as_ref().map_or("contiguous".to_owned(), |tiling| tiling.describe(names));
        let threads = crew::threads_for(self.nest.elements().saturating_mul(self.steps.effort), self.threads);
        format!("{shape}; steps: {}; threads: {threads}", self.graph.steps.len())
    }

    fn source(&self) -> String {
        record_graph(&self.graph).to_string()
    }
}
