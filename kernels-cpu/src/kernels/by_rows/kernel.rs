//! Runs a [`Layout`]'s instructions on each tile.

use std::{mem::MaybeUninit, ops::Range, slice, sync::Arc};

use arrayvec::ArrayVec;
use skudo_graph::{
    Action, Combine, Graph, Reduction,
    backend::{Job, Kernel, Launch, RowFit},
};
use skudo_ops::fusions::OPERANDS;
use skudo_sku::{DType, IterationSpace, MAX_RANK, Result, limits::MAX_OPERANDS};

use super::{
    layout::{Layout, SCRATCH_BYTES, SPARE_ROWS},
    program::{Home, Instruction, Mode, ROWS, TERMS, Value, Ways, Work},
};
use crate::{
    cache,
    catalog::{Catalog, Compiled},
    combine::{Combiner, RowLoop, Sweep, Terms},
    copy::{Copier, Span},
    kernels::calls::cost_of,
    loops::{Form, MOST_SOURCES, Rows, Source},
    pool,
    simd::finish_streaming,
};

/// From this cost, a few rows gain more from being shared among threads than they lose by going in passes.
const COST_TO_SPLIT_ROWS: usize = 2 << 20;

// What a place counts from, besides the operands.
const NUMBERS: usize = MAX_OPERANDS;
const CONSTANTS: usize = NUMBERS + 1;
const SCRATCH: usize = CONSTANTS + 1;
type Bases = [Source; SCRATCH + 1];

#[repr(C, align(64))]
struct Scratch([u8; SCRATCH_BYTES]);

/// Where a call finds one of its operands or results.
#[derive(Clone, Copy)]
struct Place {
    base: usize,
    offset: usize,
    /// Bytes from one of the call's rows to the next.
    step: isize,
    form: Form,
}

enum Routine {
    Apply(Compiled),
    /// A loop along rows, the call's operand for each of its own, and any reduction's loops.
    Along(RowLoop, [usize; OPERANDS], Option<Totalling>),
    Down(Combiner),
    /// The size of an element, and the spans: the rows, and then each reduced axis.
    Copy(usize, Vec<Span>),
}

struct Totalling {
    combiner: Combiner,
    /// Bytes in a result.
    size: usize,
    /// For a search, the bits that mean that it has found nothing yet.
    none: Option<u64>,
}

struct Call {
    routine: Routine,
    /// The operands, and then the results.
    places: Vec<Place>,
    operands: usize,
    varies: Ways<bool>,
    /// The way in which its elements are adjacent.
    inner: usize,
    /// The length at which its rows follow each other with no gap, and so can run as one.
    joins_at: usize,
    /// The bytes to the next tile of its first operand, and an output that is laid out alike, if it fetches those.
    fetches: Option<(isize, usize)>,
    /// Whether it writes an output that is too large for the cache, and that nothing reads.
    streams: bool,
    /// Its length is rounded up to this, since its values have spare room.
    rounds_to: usize,
}

pub struct ByRows {
    graph: Arc<Graph>,
    space: IterationSpace,
    sizes: Vec<usize>,
    mode: Mode,
    tile: Ways<usize>,
    /// The calls that serve every tile, and then each stretch and sweep in turn.
    segments: Vec<Vec<Call>>,
    constants: Vec<u64>,
    /// The start and the bytes of each temporary with spare room, which is read before it is written.
    cleared: Vec<(usize, usize)>,
    widens_scalars: bool,
    /// Whether any call does.
    streams: bool,
    copier: Copier,
    tiles: usize,
    cost: usize,
    threads: usize,
}

/// Tiles lie along the first parallel axis, so that should not be a short one.
fn tiled(space: &IterationSpace) -> IterationSpace {
    let mut space = space.clone();
    let longest = (0..space.parallel.len()).max_by_key(|&axis| space.parallel[axis].extent).unwrap_or(0);
    if space.parallel[0].extent * space.terms() < Reduction::BLOCK {
        space.parallel.swap(0, longest);
    }
    space
}

fn cost(job: &Job<'_>) -> usize {
    let arithmetic = job.graph.steps.iter().filter_map(|step| step.op()).map(cost_of).sum::<usize>() / 4;
    job.space.elements().saturating_mul(
        job.graph.inputs.iter().map(|dtype| dtype.size()).sum::<usize>().max(arithmetic).max(1),
    )
}

impl ByRows {
    pub fn fit(job: &Job<'_>, catalog: &'static Catalog, threads: usize) -> RowFit {
        let Some(layout) = Layout::new(job.graph, &tiled(job.space), &catalog.fusions) else {
            return RowFit::Never;
        };
        let is_too_few =
            job.space.elements() / job.space.terms() < threads && cost(job) >= COST_TO_SPLIT_ROWS;
        let is_best = (layout.mode == Mode::Down || job.space.has_adjacent_terms()) && !is_too_few;
        if is_best { RowFit::Best } else { RowFit::Slower }
    }

    /// It is `None` if the job does not [`fit`](Self::fit).
    pub fn new(job: &Job<'_>, catalog: &'static Catalog, threads: usize) -> Option<Self> {
        let (graph, space) = (job.graph.clone(), tiled(job.space));
        let layout = Layout::new(&graph, &space, &catalog.fusions)?;
        let outer: usize = space.parallel[1..].iter().map(|axis| axis.extent).product();
        let mut kernel = Self {
            sizes: graph.tensors().map(DType::size).collect(),
            mode: layout.mode,
            tile: layout.tile,
            segments: Vec::new(),
            constants: Vec::new(),
            cleared: Vec::new(),
            widens_scalars: graph.widens_scalars(),
            streams: false,
            copier: catalog.copier,
            tiles: space.parallel[0].extent.div_ceil(layout.tile[ROWS]) * outer,
            cost: cost(job),
            threads: pool::threads_for(cost(job), threads),
            graph,
            space,
        };
        kernel.segments.resize_with(layout.instructions.last().map_or(1, |last| last.segment + 1), Vec::new);
        for instruction in &layout.instructions {
            let call = kernel.call(&layout, instruction, catalog);
            kernel.streams |= call.streams;
            kernel.segments[instruction.segment].push(call);
        }
        // Memory would idle after the first loop has read a tile, so the second fetches the next tile, and the output.
        let (inputs, sizes) = (kernel.space.inputs, &kernel.sizes);
        let reads_memory =
            |call: &&mut Call| matches!(call.routine, Routine::Along(..)) && call.places[0].base < inputs;
        if let Some(call) = kernel.segments.iter_mut().flatten().filter(reads_memory).nth(1) {
            let Place { base, step, .. } = call.places[0];
            let is_alike = |&output: &usize| {
                kernel.space.reduced[0].strides[output] == 1 && sizes[output] == sizes[base]
            };
            call.fetches = Some((
                step * layout.tile[ROWS] as isize,
                (inputs..sizes.len()).find(is_alike).unwrap_or(base),
            ));
        }
        Some(kernel)
    }

    fn call(&mut self, layout: &Layout, instruction: &Instruction, catalog: &'static Catalog) -> Call {
        let Instruction { work, operands, results, .. } = instruction;
        let (result, size) = (&results[0], results[0].dtype.size());
        let totalling = work.reduction().map(|reduction| {
            let none = (reduction.combine == Combine::First).then(|| reduction.identity());
            Totalling { combiner: (catalog.combiner)(reduction), size, none }
        });
        let varies = if totalling.is_some() { [true; 2] } else { result.varies };
        let routine = match (*work, totalling) {
            (Work::Fused(fusion, places), totalling) => Routine::Along(fusion.compiled, places, totalling),
            (_, Some(totalling)) if self.mode == Mode::Down => Routine::Down(totalling.combiner),
            (_, Some(totalling)) => {
                let places = std::array::from_fn(|place| if place == 0 { 0 } else { usize::MAX });
                Routine::Along(totalling.combiner.rows, places, Some(totalling))
            }
            (Work::Step(Action::Apply(op)), _) => Routine::Apply(catalog.compiled(op)),
            _ => Routine::Copy(size, self.spans(layout, [&operands[0], result])),
        };
        let (inner, values) = (self.mode.inner(varies), || operands.iter().chain(results));
        let place = |value: &Value| {
            let (base, offset) = match value.home {
                Home::Tensor(operand) => (operand, 0),
                Home::Number(number) => (NUMBERS, 8 * number),
                Home::Temporary(temporary) => (SCRATCH, layout.offset(temporary)),
                Home::Constant(bits) => {
                    self.constants.push(bits);
                    (CONSTANTS, 8 * (self.constants.len() - 1))
                }
            };
            let steps = layout.steps(value, &self.space);
            let is_widened = matches!(*work, Work::Step(Action::Apply(op)) if op.dtype.is_narrow_float() && value.dtype == op.dtype.compute());
            Place {
                base,
                offset,
                step: steps[1 - inner],
                form: if is_widened { Form::Widened } else { Form::of(steps[inner]) },
            }
        };
        let places: Vec<_> = values().map(place).collect();
        let joins_at = places[operands.len()].step.unsigned_abs() / size;
        let joins = |(place, value): (&Place, &Value)| {
            place.step == if place.form == Form::Dense { (joins_at * value.dtype.size()) as isize } else { 0 }
        };
        let is_read =
            layout.instructions.iter().flat_map(|all| &all.operands).any(|own| own.home == result.home);
        // A costly loop has fetched the output already.
        let is_light = self.graph.steps.iter().all(|step| step.op().is_none_or(|op| op.cost <= 2));
        let is_large = cache::outgrown_by(self.space.elements().saturating_mul(2 * size));
        let has_room = |(place, value): (&Place, &Value)| {
            place.form != Form::Dense || matches!(value.home, Home::Temporary(_))
        };
        let rounds_to = match routine {
            Routine::Apply(Compiled::Inner(inner))
                if !varies[TERMS]
                    && inner.block <= SPARE_ROWS
                    && matches!(result.home, Home::Temporary(_))
                    && places.iter().zip(values()).all(has_room) =>
            {
                inner.block
            }
            _ => 1,
        };
        for result in results.iter().filter(|result| !result.varies[TERMS]) {
            if let Home::Temporary(temporary) = result.home {
                self.cleared.push((layout.offset(temporary), layout.bytes(result)));
            }
        }
        Call {
            rounds_to,
            fetches: None,
            streams: matches!(result.home, Home::Tensor(_))
                && result.varies[TERMS]
                && !is_read
                && is_light
                && is_large,
            joins_at: if places.iter().zip(values()).all(joins) { joins_at } else { 0 },
            routine,
            places,
            operands: operands.len(),
            varies,
            inner,
        }
    }

    fn spans(&self, layout: &Layout, [from, to]: [&Value; 2]) -> Vec<Span> {
        let [from_steps, to_steps] = [from, to].map(|value| layout.steps(value, &self.space));
        let (mut spans, mut inner) =
            (vec![Span { extent: 1, from: from_steps[ROWS], to: to_steps[ROWS] }], 1);
        for axis in self.space.reduced.iter().take(if to.varies[TERMS] { MAX_RANK } else { 1 }) {
            let step = |value: &Value, steps: Ways<isize>| match value.home {
                Home::Tensor(operand) => axis.strides[operand] * value.dtype.size() as isize,
                _ => steps[TERMS] * inner,
            };
            spans.push(Span { extent: axis.extent, from: step(from, from_steps), to: step(to, to_steps) });
            inner *= axis.extent as isize;
        }
        spans
    }

    /// # Safety
    ///
    /// As [`Kernel::launch`], and no other thread has these tiles.
    unsafe fn run(&self, whole: &Bases, tiles: Range<usize>) {
        let (mut scratch, mut bases) = (MaybeUninit::<Scratch>::uninit(), *whole);
        let scratch = scratch.as_mut_ptr().cast::<u8>();
        bases[SCRATCH].start = scratch;
        // SAFETY: the layout fits the scratch memory.
        self.cleared.iter().for_each(|&(start, bytes)| unsafe { scratch.add(start).write_bytes(0, bytes) });
        let (IterationSpace { parallel, reduced, .. }, len) = (&self.space, self.space.terms());
        let (across, strips) = (parallel[0].extent.div_ceil(self.tile[ROWS]), len.div_ceil(self.tile[TERMS]));
        let shift = |bases: &mut Bases, strides: &[isize], steps: isize| {
            for ((base, stride), &size) in bases.iter_mut().zip(strides).zip(&self.sizes) {
                base.start = base.start.wrapping_offset(steps * stride * size as isize);
            }
        };
        // SAFETY: each call gets a part of the tile, and its temporaries are laid out for the largest.
        let run = |calls: &[Call], bases: &Bases, extents, strip| unsafe {
            calls.iter().fold(false, |_, call| self.run_call(call, bases, extents, [strip, strips]))
        };
        run(&self.segments[0], &bases, [len, 1], 0);
        for tile in tiles {
            bases[..self.sizes.len()].copy_from_slice(&whole[..self.sizes.len()]);
            let (first, mut outer) =
                if parallel.len() == 1 { (tile, 0) } else { (tile % across, tile / across) };
            let first = first * self.tile[ROWS];
            shift(&mut bases, &parallel[0].strides, first as isize);
            for axis in &parallel[1..] {
                shift(&mut bases, &axis.strides, (outer % axis.extent) as isize);
                outer /= axis.extent;
            }
            let rows = self.tile[ROWS].min(parallel[0].extent - first);
            for (segment, calls) in self.segments.iter().enumerate().skip(1) {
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

    /// Whether a call's output is no input. One that is has its lines in the cache already.
    fn is_apart(&self, bases: &Bases, call: &Call) -> bool {
        let output = bases[call.places[call.operands].base].start;
        bases[..self.space.inputs].iter().all(|input| input.start != output)
    }

    /// Says whether the sweep can stop.
    #[inline]
    unsafe fn run_call(
        &self,
        call: &Call,
        bases: &Bases,
        extents: Ways<usize>,
        [strip, strips]: [usize; 2],
    ) -> bool {
        if strip > 0 && !call.varies[TERMS] {
            return false;
        }
        let source = |place: usize| {
            let Some(&Place { base, offset, step, form }) = call.places.get(place) else {
                return Source::UNUSED;
            };
            let form = if bases[base].form == Form::Widened { Form::Widened } else { form };
            Source { start: bases[base].start.wrapping_add(offset), step, form }
        };
        let extents = [TERMS, ROWS].map(|way| if call.varies[way] { extents[way] } else { 1 });
        let (count, len, result) = (extents[1 - call.inner], extents[call.inner], source(call.operands));
        // SAFETY: the caller's promise.
        unsafe {
            match &call.routine {
                Routine::Apply(compiled) => {
                    let extents = if len == call.joins_at {
                        [1, count * len]
                    } else {
                        [count, (len + call.rounds_to - 1) & call.rounds_to.wrapping_neg()]
                    };
                    match compiled {
                        Compiled::Inner(inner) => {
                            let input =
                                |place| if place < call.operands { source(place) } else { Source::UNUSED };

                            inner.run_or_stream(&mut Rows::new(
                                extents,
                                [input(0), input(1), input(2)],
                                result,
                                call.streams && self.is_apart(bases, call),
                            ));
                        }
                        Compiled::General(general) => general.run(
                            extents,
                            &(0..call.places.len()).map(source).collect::<ArrayVec<_, MOST_SOURCES>>(),
                        ),
                    }
                }
                Routine::Copy(size, spans) => {
                    let mut spans: ArrayVec<_, { MAX_RANK + 1 }> = spans.iter().copied().collect();
                    spans[0].extent = extents[ROWS];
                    if spans.len() == 2 {
                        spans[1].extent = extents[TERMS];
                    }
                    // The destination's adjacent elements go first.
                    let first = (0..spans.len())
                        .min_by_key(|&span| (spans[span].extent == 1, spans[span].to.unsigned_abs()));
                    spans.swap(0, first.unwrap_or(0));
                    self.copier.copy_box(*size, &mut spans, source(0).start, result.start.cast_mut());
                }
                Routine::Down(combiner) => {
                    let (Source { start, step, .. }, results) = (source(0), result.start.cast_mut());
                    combiner
                        .short_columns(&Terms { start, step, count, len, results, ..Terms::NONE }, source(2));
                }
                Routine::Along(compiled, places, totalling) => {
                    let (operands, first) = (places.map(source), strip * self.tile[TERMS]);
                    let to_output = |output: usize| {
                        bases[output].start.addr().wrapping_sub(operands[0].start.addr()) as isize
                    };
                    let ahead = call.fetches.map_or(Sweep::NEAR, |(next, output)| [next, to_output(output)]);
                    let mut sweep = Sweep {
                        count,
                        len,
                        operands,
                        out: result,
                        first,
                        streams: call.streams && self.is_apart(bases, call),
                        ahead,
                    };

                    match *totalling {
                        Some(Totalling { ref combiner, size, none: None }) if strips > 1 => combiner
                            .pairwise([strip, strips], [1, size], result.start.cast_mut(), |start| {
                                sweep.out.start = start;
                                compiled.run(&sweep)
                            }),
                        _ => compiled.run(&sweep),
                    }
                    if let Some(Totalling { size, none: Some(none), .. }) = *totalling {
                        return *slice::from_raw_parts(result.start, size) != none.to_le_bytes()[..size];
                    }
                }
            }
        }
        false
    }
}

impl Kernel for ByRows {
    unsafe fn launch(&self, launch: &Launch<'_>) -> Result<()> {
        let mut bases: Bases = Source::all(launch.operands, |_| Form::Dense, self.widens_scalars);
        (bases[NUMBERS].start, bases[CONSTANTS].start) =
            (launch.numbers.as_ptr().cast(), self.constants.as_ptr().cast());
        let (bases, threads) = (&bases, if launch.serial { 1 } else { self.threads });
        // SAFETY: the launch's promise, and each tile is claimed once.
        pool::share(self.tiles, self.cost, threads, &|tiles| unsafe {
            self.run(bases, tiles);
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
