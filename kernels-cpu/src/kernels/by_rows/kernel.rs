//! Runs a [`Layout`]'s instructions on each tile.

use std::{mem::MaybeUninit, ops::Range, sync::Arc};

use skudo_graph::{
    Graph,
    backend::{Job, Kernel, Launch, RowFit},
};
use skudo_sku::{DType, IterationSpace, Result};

use super::{
    call::{Bases, CONSTANTS, Call, NUMBERS, SCRATCH, Strip},
    layout::{Layout, SCRATCH_BYTES},
    lower::{Lowered, lower},
    program::{Mode, ROWS, TERMS, Ways},
};
use crate::{
    catalog::Catalog,
    kernels::calls::cost_of,
    loops::{Form, Source},
    pool,
    simd::finish_streaming,
};

/// From this cost, a few rows gain more from being shared among threads than they lose by going in passes.
const COST_TO_SPLIT_ROWS: usize = 2 << 20;

/// Starting on a tile of fewer terms is a large part of its time.
const SMALL_TILE: usize = 8 << 10;

/// Each further page of stack is touched on entry, which a short row would notice.
const SMALL_FRAME: usize = 3 << 10;

#[repr(C, align(64))]
struct Scratch<const BYTES: usize>([u8; BYTES]);

pub struct ByRows {
    graph: Arc<Graph>,
    space: IterationSpace,
    sizes: Vec<usize>,
    mode: Mode,
    tile: Ways<usize>,
    lowered: Lowered,
    scratch_bytes: usize,
    widens_scalars: bool,
    /// Whether any call does.
    streams: bool,
    tiles: usize,
    /// As [`tiled`] gives it.
    in_turn: usize,
    cost: usize,
    threads: usize,
}

/// Tiles lie along the first parallel axis, so that should not be a short one. It also gives how many tiles in turn have
/// the same rows of that axis: an axis that has lost its place is still walked first, while what it repeats is in the cache.
fn tiled(space: &IterationSpace) -> (IterationSpace, usize) {
    let (mut space, first) = (space.clone(), space.parallel[0].extent);
    let longest = (0..space.parallel.len()).max_by_key(|&axis| space.parallel[axis].extent).unwrap_or(0);
    if longest == 0 || first * space.terms() >= SMALL_TILE {
        return (space, 1);
    }
    space.parallel[..=longest].rotate_right(1);
    (space, first)
}

fn cost(job: &Job<'_>) -> usize {
    let arithmetic = job.graph.steps.iter().filter_map(|step| step.op()).map(cost_of).sum::<usize>() / 4;
    job.space.elements().saturating_mul(
        job.graph.inputs.iter().map(|dtype| dtype.size()).sum::<usize>().max(arithmetic).max(1),
    )
}

impl ByRows {
    pub fn fit(job: &Job<'_>, catalog: &'static Catalog, threads: usize) -> RowFit {
        let Some(layout) = Layout::new(job.graph, &tiled(job.space).0, &catalog.fusions) else {
            return RowFit::Never;
        };
        let is_too_few =
            job.space.elements() / job.space.terms() < threads && cost(job) >= COST_TO_SPLIT_ROWS;
        let is_best = (layout.mode == Mode::Down || job.space.has_adjacent_terms()) && !is_too_few;
        if is_best { RowFit::Best } else { RowFit::Slower }
    }

    /// It is `None` if the job does not [`fit`](Self::fit).
    pub fn new(job: &Job<'_>, catalog: &'static Catalog, threads: usize) -> Option<Self> {
        let (graph, (space, in_turn)) = (job.graph.clone(), tiled(job.space));
        let layout = Layout::new(&graph, &space, &catalog.fusions)?;
        let outer: usize = space.parallel[1..].iter().map(|axis| axis.extent).product();
        let lowered = lower(&graph, &space, &layout, catalog);
        Some(Self {
            sizes: graph.tensors().map(DType::size).collect(),
            mode: layout.mode,
            tile: layout.tile,
            scratch_bytes: layout.scratch_bytes,
            widens_scalars: graph.widens_scalars(),
            streams: lowered.segments.iter().flatten().any(|call| call.streams),
            tiles: space.parallel[0].extent.div_ceil(layout.tile[ROWS]) * outer,
            cost: cost(job),
            threads: pool::threads_for(cost(job), threads),
            in_turn,
            lowered,
            graph,
            space,
        })
    }

    /// # Safety
    ///
    /// As [`Kernel::launch`], no other thread has these tiles, and `BYTES` hold the temporaries.
    #[inline(never)]
    unsafe fn run_with<const BYTES: usize>(&self, whole: &Bases, tiles: Range<usize>) {
        // SAFETY: the caller's promise.
        unsafe { self.run(whole, tiles, MaybeUninit::<Scratch<BYTES>>::uninit().as_mut_ptr().cast()) }
    }

    #[inline(never)]
    unsafe fn run(&self, whole: &Bases, tiles: Range<usize>, scratch: *mut u8) {
        let mut bases = *whole;
        bases[SCRATCH].start = scratch;
        // SAFETY: the layout fits the scratch memory.
        self.lowered
            .cleared
            .iter()
            .for_each(|&(start, bytes)| unsafe { scratch.add(start).write_bytes(0, bytes) });
        let (IterationSpace { parallel, reduced, .. }, len) = (&self.space, self.space.terms());
        let (across, strips) = (parallel[0].extent.div_ceil(self.tile[ROWS]), len.div_ceil(self.tile[TERMS]));
        let shift = |bases: &mut Bases, strides: &[isize], steps: isize| {
            for ((base, stride), &size) in bases.iter_mut().zip(strides).zip(&self.sizes) {
                base.start = base.start.wrapping_offset(steps * stride * size as isize);
            }
        };
        // SAFETY: each call gets a part of the tile, and its temporaries are laid out for the largest.
        let run = |calls: &[Call], bases: &Bases, extents, index| unsafe {
            let strip = Strip { index, count: strips, first: index * self.tile[TERMS] };
            calls.iter().fold(false, |_, call| call.run(bases, self.space.inputs, extents, strip))
        };
        run(&self.lowered.segments[0], &bases, [len, 1], 0);
        for tile in tiles {
            bases[..self.sizes.len()].copy_from_slice(&whole[..self.sizes.len()]);
            let (first, mut outer) = match parallel.len() {
                1 => (tile, 0),
                _ => {
                    let (turn, rest) = (tile % self.in_turn, tile / self.in_turn);
                    (rest % across, rest / across * self.in_turn + turn)
                }
            };
            let first = first * self.tile[ROWS];
            shift(&mut bases, &parallel[0].strides, first as isize);
            for axis in &parallel[1..] {
                shift(&mut bases, &axis.strides, (outer % axis.extent) as isize);
                outer /= axis.extent;
            }
            let rows = self.tile[ROWS].min(parallel[0].extent - first);
            for (segment, calls) in self.lowered.segments.iter().enumerate().skip(1) {
                if strips == 1 || segment % 2 == 0 {
                    run(calls, &bases, [len, rows], 0);
                    continue;
                }
                let mut swept = bases;
                let is_per_row = calls.iter().all(|call| !call.varies[TERMS]);
                for strip in 0..if is_per_row { 1 } else { strips } {
                    let terms = self.tile[TERMS].min(len - strip * self.tile[TERMS]);
                    if run(calls, &swept, [terms, rows], strip) {
                        break;
                    }
                    shift(&mut swept, &reduced[0].strides, terms as isize);
                }
            }
        }
    }
}

impl Kernel for ByRows {
    unsafe fn launch(&self, launch: &Launch<'_>) -> Result<()> {
        let mut bases: Bases = Source::all(launch.operands, |_| Form::Dense, self.widens_scalars);
        (bases[NUMBERS].start, bases[CONSTANTS].start) =
            (launch.numbers.as_ptr().cast(), self.lowered.constants.as_ptr().cast());
        let (bases, threads) = (&bases, if launch.serial { 1 } else { self.threads });
        // SAFETY: the launch's promise, and each tile is claimed once.
        pool::share(self.tiles, self.cost, threads, &|tiles| unsafe {
            match self.scratch_bytes {
                ..=SMALL_FRAME => self.run_with::<SMALL_FRAME>(bases, tiles),
                _ => self.run_with::<SCRATCH_BYTES>(bases, tiles),
            }
            if self.streams {
                finish_streaming()
            }
        });
        Ok(())
    }

    fn loop_shape(&self) -> String {
        let [terms, rows] = self.tile;
        let shape = match self.mode {
            Mode::Across => format!("whole rows, {rows} at a time"),
            Mode::Down => format!("short rows side by side, {rows} at a time"),
            Mode::Swept => format!("long rows, in strips of {terms}"),
        };
        format!("{shape}; steps: {}; threads: {}", self.graph.steps.len(), self.threads)
    }

    fn source(&self) -> String {
        self.graph.program().to_string()
    }
}
