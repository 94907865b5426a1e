//! A graph with no reduction, in any layout.

use std::{ops::Range, sync::Arc};

use skudo_graph::{
    Graph,
    backend::{Job, Kernel, Launch},
};
use skudo_sku::{Result, fallible};

use super::{Calls, Generated};
use crate::{
    cache,
    catalog::Catalog,
    loops::{Form, Geometry, Source, Tiling},
    pool,
    simd::finish_streaming,
};

/// Points in the parts of a row that threads claim. It is a whole number of blocks and of cache lines. Starting on a
/// member of a batch takes about as long too.
const PART: usize = 512;

/// It has at most `N` operands.
pub struct Elementwise<const N: usize> {
    graph: Arc<Graph>,
    pub(super) calls: Arc<Calls>,
    generated: Option<Arc<Generated>>,
    /// A flat space has none.
    tiling: Option<Tiling<N>>,
    pub(super) forms: [Form; N],
    planned_len: usize,
    threads: usize,
}

/// Launches, for threads that work on disjoint parts of their outputs.
struct Members<'a>(&'a [Launch<'a>]);

// SAFETY: threads only read the addresses, and each writes its own part of the outputs.
unsafe impl Sync for Members<'_> {}

impl<'a> Members<'a> {
    fn iter(&self) -> std::slice::Iter<'a, Launch<'a>> {
        self.0.iter()
    }
}

impl<const N: usize> Elementwise<N> {
    #[inline]
    pub fn new(
        &Job { graph, space, .. }: &Job<'_>,
        calls: Arc<Calls>,
        catalog: &Catalog,
        threads: usize,
    ) -> Self {
        let geometry = Geometry::new(&calls.sizes, calls.inputs, calls.block, catalog.copier);
        let tiling = (!space.is_flat()).then(|| Tiling::new(geometry, &space.parallel));
        let flat_form = |operand: usize| Form::of(space.parallel[0].strides[operand]);
        let forms: [_; N] = std::array::from_fn(|operand| {
            tiling.as_ref().map_or(flat_form(operand), |own| own.form(operand))
        });
        let generated = Generated::of(graph, catalog.isa, |input| forms[input]);
        Self { graph: graph.clone(), calls, generated, tiling, forms, planned_len: space.elements(), threads }
    }

    #[inline(always)]
    fn sources(&self, launch: &Launch<'_>) -> [Source; N] {
        Source::all(launch.operands, |operand| self.forms[operand], self.calls.widens_scalars)
    }

    /// Lays flat launches end to end, and shares them out as one row. `starts` are multiples of a part, so threads
    /// part on whole cache lines.
    unsafe fn launch_flat(&self, members: &[Launch<'_>], starts: &[usize], total: usize) {
        let (calls, members) = (&*self.calls, &Members(members));
        let dense = calls.sizes.iter().zip(self.forms).filter(|&(_, form)| form == Form::Dense);
        let stream = cache::outgrown_by(total.saturating_mul(dense.map(|(size, _)| size).sum()));
        let (parts, cost) = ((total / PART).max(1), total.saturating_mul(calls.cost));
        let threads = if members.0[0].serial { 1 } else { pool::threads_for(cost, self.threads) };
        pool::share(parts, cost, threads, &|claim| {
            let Range { start: first, end } =
                claim.start * PART..if claim.end == parts { total } else { claim.end * PART };
            let skipped = starts.partition_point(|&start| start <= first).saturating_sub(1);
            for (member, &start) in
                members.iter().zip(starts).skip(skipped).take_while(|(_, start)| **start < end)
            {
                let columns = first.saturating_sub(start)..member.len.min(end - start);
                if !columns.is_empty() {
                    let mut sources = self.sources(member);
                    let context =
                        calls.context(self.generated.as_deref(), &sources, member.numbers, |_| stream);
                    for (source, &size) in sources.iter_mut().zip(&calls.sizes) {
                        *source = source.column(columns.start, size);
                    }
                    // SAFETY: the caller's promise, and claims are disjoint.
                    unsafe { calls.run([1, columns.len()], &sources, &context) };
                }
            }
            if stream {
                finish_streaming();
            }
        });
    }
}

impl<const N: usize> Kernel for Elementwise<N> {
    #[inline(never)]
    unsafe fn launch(&self, launch: &Launch<'_>) -> Result<()> {
        let Some(tiling) = &self.tiling else {
            // SAFETY: the launch's promise.
            unsafe {
                if launch.len.saturating_mul(self.calls.cost) < pool::COST_A_CLAIM {
                    let sources = self.sources(launch);
                    self.calls.run(
                        [1, launch.len],
                        &sources,
                        &self.calls.context(self.generated.as_deref(), &sources, launch.numbers, |_| false),
                    );
                } else {
                    self.launch_flat(std::slice::from_ref(launch), &[0], launch.len);
                }
            }
            return Ok(());
        };
        let (calls, sources) = (&*self.calls, self.sources(launch));
        let context = calls
            .context(self.generated.as_deref(), &sources, launch.numbers, |output| tiling.streams(output));
        let work = |claim: Range<usize>| {
            // SAFETY: the launch's promise, and each tile is claimed once.
            unsafe { tiling.run(&sources, claim, |view| calls.run(view.extents, &view.operands, &context)) };
            if context.streamed != 0 {
                finish_streaming();
            }
        };
        if tiling.tiles == 1 {
            work(0..1);
        } else {
            let cost = launch.len.saturating_mul(calls.cost);
            pool::share(
                tiling.tiles,
                cost,
                if launch.serial { 1 } else { pool::threads_for(cost, self.threads) },
                &work,
            );
        }
        Ok(())
    }

    unsafe fn launch_batch(&self, members: &[Launch<'_>]) -> Result<()> {
        let (mut starts, mut total) = (fallible::with_capacity(members.len())?, 0);
        for member in members {
            starts.push(total + PART);
            total += PART + member.len.next_multiple_of(PART);
        }
        if !members.is_empty() {
            // SAFETY: the caller's promise.
            unsafe { self.launch_flat(members, &starts, total) };
        }
        Ok(())
    }

    fn loop_shape(&self) -> String {
        let flat = || {
            let scalars = (0..self.calls.inputs).filter(|&input| self.forms[input] != Form::Dense);
            let names = scalars
                .map(|input| format!(", scalar {}", skudo_sku::operand_name(input, self.calls.inputs)));
            format!("contiguous{}", names.collect::<String>())
        };
        let shape = self.tiling.as_ref().map_or_else(flat, Tiling::describe);
        let threads = pool::threads_for(self.planned_len.saturating_mul(self.calls.cost), self.threads);
        match self.graph.steps.len() {
            1 => format!("{shape}; threads: {threads}"),
            steps if self.generated.is_some() => {
                format!("{shape}; steps: {steps}, in one loop; threads: {threads}")
            }
            steps => format!("{shape}; steps: {steps}; threads: {threads}"),
        }
    }

    fn source(&self) -> String {
        self.graph.program().to_string()
    }
}
