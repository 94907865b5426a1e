//! A graph's steps, as calls to inner loops.

use std::{mem::MaybeUninit, ptr};

use skudo_sku::{
    MAX_TENSORS,
    graph::{Action, Graph, MAX_GRAPH_STEPS, Node},
};

use crate::{
    cache::CACHE_LINE,
    catalog::Catalog,
    loops::{Form, Geometry, InnerLoop, Patch, Rows, Source},
};

/// Stack memory for the results of steps.
const TEMPORARY_BYTES: usize = 48 << 10;
const _: () = assert!(TEMPORARY_BYTES / MAX_GRAPH_STEPS >= CACHE_LINE);
/// A few results of this size stay in the first cache, and make each call long beside its start.
const PIECE_BYTES: usize = 4 << 10;

/// A set of operands.
pub type Set = u32;

#[repr(C, align(64))]
struct Temporaries([u8; TEMPORARY_BYTES]);

pub struct Steps {
    calls: Vec<Call>,
    pub inputs: usize,
    pub operands: usize,
    pub geometry: Geometry<MAX_TENSORS>,
    /// As [`InnerLoop::effort`].
    pub effort: usize,

    /// Elements in a piece.
    piece: usize,
    /// Bytes in one temporary.
    room: usize,
}

struct Call {
    inner: &'static InnerLoop,
    /// Each operand, and whether it is an f32 beside 16-bit floats.
    operands: [Option<(Place, bool)>; 3],
    /// The temporary that holds the results, or says where they are.
    temporary: usize,
    /// The operand that gets them.
    output: Option<usize>,
    /// The inputs that later calls read. An output that is one of these is written last.
    still_needed: Set,
    is_reread: bool,
}

#[derive(Clone, Copy)]
enum Place {
    Input(usize),
    Number(usize),
    Temporary(usize),
}

/// What one launch decides.
pub struct Context<'a> {
    pub numbers: &'a [u64],
    /// The outputs whose results bypass the cache.
    pub streamed: Set,
    /// The outputs that wait in a temporary until the end of each piece.
    pub deferred: Set,
}

impl Steps {
    pub fn new(graph: &Graph, catalog: &'static Catalog) -> Self {
        let last_readers = |nodes: usize, node: fn(usize) -> Node| -> Vec<_> {
            (0..nodes).map(|index| graph.last_reader(node(index))).collect()
        };
        let (inputs, steps) = (graph.inputs.len(), graph.steps.len());
        let (input_ends, step_ends) = (last_readers(inputs, Node::Input), last_readers(steps, Node::Step));
        let (mut calls, mut free, mut temporaries) = (Vec::<Call>::with_capacity(steps), Vec::new(), 0);
        for (index, step) in graph.steps.iter().enumerate() {
            let inner = match step.action {
                Action::Apply(row) => &catalog.loops[row],
                Action::Select => &catalog.selects[step.dtype.size().ilog2() as usize],
            };
            let operand = |node| {
                let place = match node {
                    Node::Input(input) => Place::Input(input),
                    Node::Number(number) => Place::Number(number),
                    Node::Step(earlier) => Place::Temporary(calls[earlier].temporary),
                };
                (place, graph.dtype(node).size() > inner.sizes[0])
            };
            let operands = step.operands.map(|node| node.map(operand));
            let temporary = free.pop().unwrap_or(temporaries);
            temporaries = temporaries.max(temporary + 1);
            let ending = calls
                .iter()
                .zip(&step_ends)
                .filter(|(call, end)| **end == Some(index) && call.output.is_none());
            free.extend(ending.map(|(call, _)| call.temporary));
            calls.push(Call {
                inner,
                operands,
                temporary,
                output: graph
                    .outputs
                    .iter()
                    .position(|&output| output == index)
                    .map(|output| inputs + output),
                still_needed: set((0..inputs).filter(|&input| input_ends[input] > Some(index))),
                is_reread: step_ends[index].is_some(),
            });
        }

        let mut sizes = [0; MAX_TENSORS];
        sizes.iter_mut().zip(graph.tensors()).for_each(|(size, dtype)| *size = dtype.size());
        let widest = graph.steps.iter().map(|step| step.dtype.size()).fold(1, usize::max);
        let room = PIECE_BYTES.min(1 << (TEMPORARY_BYTES / temporaries).ilog2());
        // A call that stays in the first cache takes a fraction of the time of one that goes to memory.
        let arithmetic: usize = calls.iter().map(|call| call.inner.effort).sum();
        Self {
            inputs,
            operands: inputs + graph.outputs.len(),
            geometry: Geometry {
                sizes,
                block: calls.iter().map(|call| call.inner.block).fold(1, usize::max),
                summed: None,
                copier: catalog.copier,
            },
            effort: sizes.iter().sum::<usize>().max(arithmetic / if steps == 1 { 1 } else { 2 }),

            piece: room / widest,
            room,
            calls,
        }
    }

    /// `streams` says which outputs are too large for the cache.
    #[inline]
    pub fn context<'a>(
        &self,
        sources: &[Source],
        numbers: &'a [u64],
        streams: impl Fn(usize) -> bool,
    ) -> Context<'a> {
        let mut context = Context { numbers, streamed: 0, deferred: 0 };
        for (call, output) in self.calls.iter().filter_map(|call| Some((call, call.output?))) {
            let overwritten =
                set((0..self.inputs).filter(|&input| sources[input].start == sources[output].start));
            context.deferred |= Set::from(overwritten & call.still_needed != 0) << output;
            context.streamed |= Set::from(overwritten == 0 && !call.is_reread && streams(output)) << output;
        }
        context
    }

    /// # Safety
    ///
    /// As [`InnerLoop::run`], for every operand. Call `finish_streaming` afterwards if any output is streamed.
    #[inline]
    pub unsafe fn run(&self, patch: &Patch<MAX_TENSORS>, context: &Context<'_>) {
        // SAFETY: the caller's promise.
        unsafe {
            match &self.calls[..] {
                [only @ Call { output: Some(output), .. }] => {
                    let operand = |place| match place {
                        Place::Number(number) => Source::number(&context.numbers[number]),
                        Place::Input(input) | Place::Temporary(input) => patch.operands[input],
                    };
                    only.store(
                        only.inputs(operand),
                        patch.operands[*output],
                        [patch.count, patch.len],
                        has(context.streamed, *output),
                    );
                }
                _ => self.run_in_pieces(patch, context),
            }
        }
    }

    #[inline(never)]
    unsafe fn run_in_pieces(&self, patch: &Patch<MAX_TENSORS>, context: &Context<'_>) {
        let mut temporaries = MaybeUninit::<Temporaries>::uninit();
        let piece = self.piece;
        let parts = patch.len.div_ceil(piece);
        let len = if parts == 1 {
            patch.len
        } else {
            patch.len.div_ceil(parts).next_multiple_of(self.geometry.block).min(piece)
        };
        let pitch = len.next_multiple_of(piece.min(16));
        let count = (piece / pitch).max(1);
        let mut part = *patch;
        for row in (0..patch.count).step_by(count) {
            for column in (0..patch.len).step_by(len) {
                for operand in 0..self.operands {
                    part.operands[operand] =
                        patch.operands[operand].row(row).column(column, self.geometry.sizes[operand]);
                }
                (part.count, part.len) = (count.min(patch.count - row), len.min(patch.len - column));
                // SAFETY: this is a part of the patch, and a temporary holds its rows at that pitch.
                unsafe { self.run_piece(&part, context, temporaries.as_mut_ptr().cast(), pitch) };
            }
        }
    }

    #[inline(always)]
    unsafe fn run_piece(
        &self,
        piece: &Patch<MAX_TENSORS>,
        context: &Context<'_>,
        temporaries: *mut u8,
        pitch: usize,
    ) {
        let mut results = [const { MaybeUninit::<Source>::uninit() }; MAX_GRAPH_STEPS];
        for call in &self.calls {
            let inputs = call.inputs(|place| match place {
                Place::Input(input) => piece.operands[input],
                Place::Number(number) => Source::number(&context.numbers[number]),
                // SAFETY: an earlier call wrote it.
                Place::Temporary(temporary) => unsafe { results[temporary].assume_init() },
            });
            let step = (pitch * call.inner.sizes[2]) as isize;
            let mut out = Source {
                start: temporaries.wrapping_add(call.temporary * self.room),
                step,
                form: Form::Dense,
            };
            let (mut extents, mut stream) = ([piece.count, piece.len], false);
            match call.output {
                Some(output) if !has(context.deferred, output) => {
                    (out, stream) = (piece.operands[output], has(context.streamed, output));
                }
                Some(_) => {}
                // What is the same down the rows, or along them, is worked out once.
                None => {
                    if inputs.iter().all(|input| input.step == 0) {
                        (extents[0], out.step) = (1, 0);
                    }
                    if inputs.iter().all(|input| input.form != Form::Dense) {
                        (extents[1], out.form) = (piece.len.min(call.inner.block), Form::Repeated);
                    }
                }
            }
            // SAFETY: the caller's promise.
            unsafe { call.store(inputs, out, extents, stream) };
            results[call.temporary].write(out);
        }
        if context.deferred == 0 {
            return;
        }
        for (call, output) in self.calls.iter().filter_map(|call| Some((call, call.output?))) {
            for row in (0..piece.count).filter(|_| has(context.deferred, output)) {
                // SAFETY: the call has just written these rows, and an output keeps its temporary to itself.
                unsafe {
                    let (from, to) =
                        (results[call.temporary].assume_init().row(row), piece.operands[output].row(row));
                    ptr::copy_nonoverlapping(
                        from.start,
                        to.start.cast_mut(),
                        piece.len * call.inner.sizes[2],
                    );
                }
            }
        }
    }
}

impl Call {
    #[inline(always)]
    fn inputs(&self, source: impl Fn(Place) -> Source) -> [Source; 3] {
        let input = |operand| match operand {
            None => Source::UNUSED,
            Some((place, false)) => source(place),
            Some((place, true)) => Source { form: Form::Widened, ..source(place) },
        };
        [input(self.operands[0]), input(self.operands[1]), input(self.operands[2])]
    }

    #[inline(always)]
    unsafe fn store(&self, inputs: [Source; 3], out: Source, [count, len]: [usize; 2], stream: bool) {
        let rows =
            Rows { count, len, inputs, out: out.start.cast_mut(), out_step: out.step, stream, head: 0 };
        // SAFETY: the caller's promise.
        unsafe { self.inner.run_or_stream(&rows) }
    }
}

fn set(members: impl Iterator<Item = usize>) -> Set {
    members.fold(0, |set, member| set | 1 << member)
}

#[inline(always)]
fn has(set: Set, member: usize) -> bool {
    set >> member & 1 != 0
}
