//! A graph's steps, as calls to inner loops, and the temporaries between them.

use skudo_sku::{
    MAX_TENSORS,
    graph::{Graph, MAX_GRAPH_STEPS, Node},
};

use super::links::{Link, links};
use crate::{
    cache::CACHE_LINE,
    catalog::Catalog,
    loops::{Form, Geometry, InnerLoop, Source},
};

/// Stack memory for the results of steps.
pub const TEMPORARY_BYTES: usize = MAX_GRAPH_STEPS * CACHE_LINE;
const _: () = assert!(TEMPORARY_BYTES >= FIRST_CACHE_BYTES);
/// Results of this size make each call long beside its start.
const PIECE_BYTES: usize = 8 << 10;
/// Together they should stay in the first cache.
const FIRST_CACHE_BYTES: usize = 32 << 10;

/// With this many calls, most touch no tensor.
const LONG_CALLS: usize = 4;

/// A set of operands.
pub type Set = u32;

pub struct Steps {
    pub(super) calls: Vec<Call>,
    pub inputs: usize,
    pub operands: usize,
    pub geometry: Geometry<MAX_TENSORS>,
    /// As [`InnerLoop::effort`].
    pub effort: usize,

    /// Elements in a piece.
    pub(super) piece: usize,
    /// Bytes in one temporary.
    pub(super) room: usize,
}

pub(super) struct Call {
    pub inner: &'static InnerLoop,
    /// Each operand, and whether it is an f32 beside 16-bit floats.
    pub operands: [Option<(Place, bool)>; 3],
    /// Where the results go, unless that is straight to an output.
    pub temporary: usize,
    /// The operand that gets them.
    pub output: Option<usize>,
    /// The inputs that later calls read. An output that is one of these is written last.
    still_needed: Set,
    is_reread: bool,
}

#[derive(Clone, Copy)]
pub(super) enum Place {
    Input(usize),
    Number(usize),
    Call(usize),
}

/// What one launch decides.
pub struct Context<'a> {
    pub numbers: &'a [u64],
    /// The outputs whose results bypass the cache.
    pub streamed: Set,
    /// The outputs that wait in a temporary until the end of each piece.
    pub deferred: Set,
    /// The inputs whose next piece is asked for, one before each call.  Memory would otherwise idle during a long graph.
    pub fetched: Set,
}

impl Steps {
    pub fn new(graph: &Graph, catalog: &'static Catalog) -> Self {
        let (links, inputs) = (links(graph, catalog), graph.inputs.len());
        // The last call that reads each input and each step, and the call that gives each step.
        let (mut input_ends, mut step_ends) = ([None; MAX_TENSORS], vec![None; graph.steps.len()]);
        let mut givers = vec![0; graph.steps.len()];
        for (index, link) in links.iter().enumerate() {
            givers[link.step] = index;
            for node in link.operands.into_iter().flatten() {
                match node {
                    Node::Input(input) => input_ends[input] = Some(index),
                    Node::Step(step) => step_ends[step] = Some(index),
                    Node::Number(_) => {}
                }
            }
        }

        let (mut calls, mut free, mut temporaries) = (Vec::<Call>::with_capacity(links.len()), Vec::new(), 0);
        for (index, Link { inner, operands, step }) in links.into_iter().enumerate() {
            let temporary = free.pop().unwrap_or(temporaries);
            temporaries = temporaries.max(temporary + 1);
            let mut operand = |node| {
                let place = match node {
                    Node::Input(input) => Place::Input(input),
                    Node::Number(number) => Place::Number(number),
                    Node::Step(earlier) => {
                        let giver = &calls[givers[earlier]];
                        if step_ends[earlier] == Some(index)
                            && giver.output.is_none()
                            && !free.contains(&giver.temporary)
                        {
                            free.push(giver.temporary);
                        }
                        Place::Call(givers[earlier])
                    }
                };
                (place, graph.dtype(node).size() > inner.sizes[0])
            };
            let operands = operands.map(|node| node.map(&mut operand));
            calls.push(Call {
                inner,
                operands,
                temporary,
                output: graph.outputs.iter().position(|&output| output == step).map(|output| inputs + output),
                still_needed: set((0..inputs).filter(|&input| input_ends[input] > Some(index))),
                is_reread: step_ends[step].is_some(),
            });
        }

        let mut sizes = [0; MAX_TENSORS];
        sizes.iter_mut().zip(graph.tensors()).for_each(|(size, dtype)| *size = dtype.size());
        let widest = graph.steps.iter().map(|step| step.dtype.size()).fold(1, usize::max);
        let room = (1 << (FIRST_CACHE_BYTES / temporaries).ilog2()).clamp(CACHE_LINE, PIECE_BYTES);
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
            effort: sizes.iter().sum::<usize>().max(arithmetic / if calls.len() == 1 { 1 } else { 2 }),

            piece: room / widest,
            room,
            calls,
        }
    }

    /// `streams` says which outputs are too large for the cache. If one is, the inputs are not in it either.
    #[inline]
    pub fn context<'a>(
        &self,
        sources: &[Source],
        numbers: &'a [u64],
        streams: impl Fn(usize) -> bool,
    ) -> Context<'a> {
        let mut context = Context { numbers, streamed: 0, deferred: 0, fetched: 0 };
        if self.calls.len() >= LONG_CALLS && streams(self.inputs) {
            context.fetched = set((0..self.inputs).filter(|&input| sources[input].form == Form::Dense));
        }
        for (call, output) in self.calls.iter().filter_map(|call| Some((call, call.output?))) {
            let overwritten =
                set((0..self.inputs).filter(|&input| sources[input].start == sources[output].start));
            context.deferred |= Set::from(overwritten & call.still_needed != 0) << output;
            context.streamed |= Set::from(overwritten == 0 && !call.is_reread && streams(output)) << output;
        }
        context
    }
}

fn set(members: impl Iterator<Item = usize>) -> Set {
    members.fold(0, |set, member| set | 1 << member)
}

#[inline(always)]
pub fn has(set: Set, member: usize) -> bool {
    set >> member & 1 != 0
}
