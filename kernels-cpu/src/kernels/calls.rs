//! A graph's elementwise steps as calls to inner loops, and the temporaries between them.

use std::collections::BTreeMap;

use skudo_graph::{Graph, Node, Op};
use skudo_sku::{Error, Result, limits::MAX_OPERANDS};

use super::{Generated, pairs::fuse_pairs};
use crate::{
    cache::CACHE_LINE,
    catalog::{Catalog, Compiled},
    loops::{Form, Source},
};

/// The most results that are kept at once. Each then has one cache line of the stack.
pub const MOST_TEMPORARIES: usize = 1024;
/// Results of this size make each call long beside its start.
const STRIP_BYTES: usize = 8 << 10;
/// Together they should stay in the first cache.
const FIRST_CACHE_BYTES: usize = 32 << 10;
/// With this many calls, most touch no tensor.
const LONG_CALLS: usize = 4;

/// A bit for each operand.
pub type OperandSet = u32;

#[derive(Debug)]
pub struct Calls {
    pub(super) calls: Vec<Call>,
    pub inputs: usize,
    /// Bytes in an element of each input and output.
    pub sizes: Vec<usize>,
    /// As [`Graph::widens_scalars`].
    pub widens_scalars: bool,
    /// The most elements that an inner loop takes at a step.
    pub block: usize,
    /// The time that one point takes, in bytes that a plain addition would move meanwhile.
    pub cost: usize,
    /// Elements in a strip.
    pub(super) strip: usize,
    /// Bytes in one temporary.
    pub(super) room: usize,
}

#[derive(Debug)]
pub(super) struct Call {
    pub compiled: Compiled,
    /// Each operand, and whether it is an f32 beside narrow floats.
    pub operands: Vec<(Place, bool)>,
    pub results: Vec<Target>,
    /// The inputs that later calls read. An output that overwrites one of these is written last.
    still_needed: OperandSet,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Place {
    Input(usize),
    Number(usize),
    Constant(u64),
    Temporary(usize),
}

/// Where one result goes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Target {
    /// Later calls find it under this number, even if it goes straight to an output.
    pub temporary: usize,
    /// The operand that gets it.
    pub output: Option<usize>,
    is_reread: bool,
}

/// What one launch decides.
pub struct Context<'a> {
    pub numbers: &'a [u64],
    /// A loop that does the work of all the calls.
    pub generated: Option<&'a Generated>,
    /// The outputs whose results bypass the cache.
    pub streamed: OperandSet,
    /// The outputs that wait in a temporary until the end of each strip.
    pub deferred: OperandSet,
    /// The inputs whose next strip is prefetched, one before each call. Memory would otherwise idle during a long graph.
    pub fetched: OperandSet,
}

impl Calls {
    pub fn new(graph: &Graph, catalog: &'static Catalog) -> Result<Self> {
        let (steps, inputs) = (fuse_pairs(graph, |_, _| true), graph.inputs.len());
        let steps = || steps.iter().enumerate().filter_map(|(index, step)| Some((index, step.as_ref()?)));
        let (mut input_ends, mut result_ends) = ([0; MAX_OPERANDS], BTreeMap::new());
        for (index, step) in steps() {
            for &node in &step.operands {
                match node {
                    Node::Input(input) => input_ends[input] = index,
                    Node::Step(step, result) => drop(result_ends.insert((step, result), index)),
                    Node::Number(_) | Node::Constant(..) => {}
                }
            }
        }

        let (mut calls, mut homes, mut free) = (Vec::new(), BTreeMap::<_, Target>::new(), Vec::new());
        let (mut temporaries, mut arithmetic) = (0, 0);
        for (index, step, op) in steps().filter_map(|(index, step)| Some((index, step, step.op()?))) {
            let target = |result| {
                let temporary = free.pop().unwrap_or(temporaries);
                temporaries = temporaries.max(temporary + 1);
                let output = graph.outputs.iter().position(|&node| node == Node::Step(index, result));
                let is_reread = result_ends.contains_key(&(index, result));
                Target { temporary, output: output.map(|output| inputs + output), is_reread }
            };
            let results: Vec<_> = (0..op.results).map(target).collect();
            homes.extend(results.iter().enumerate().map(|(result, &target)| ((index, result), target)));
            let operand = |&node: &Node| {
                let place = match node {
                    Node::Input(input) => Place::Input(input),
                    Node::Number(number) => Place::Number(number),
                    Node::Constant(bits, _) => Place::Constant(bits),
                    Node::Step(step, result) => {
                        let Target { temporary, output, .. } = homes[&(step, result)];
                        if result_ends[&(step, result)] == index
                            && output.is_none()
                            && !free.contains(&temporary)
                        {
                            free.push(temporary);
                        }
                        Place::Temporary(temporary)
                    }
                };
                (place, op.dtype.is_narrow_float() && graph.dtype(node) == op.dtype.compute())
            };
            let operands = step.operands.iter().map(operand).collect();
            let still_needed = set((0..inputs).filter(|&input| input_ends[input] > index));
            calls.push(Call { compiled: catalog.compiled(op), operands, results, still_needed });
            arithmetic += cost_of(op);
        }
        if temporaries > MOST_TEMPORARIES {
            return Err(Error::RegionLimit { what: "values in use at once", limit: MOST_TEMPORARIES });
        }

        let sizes: Vec<_> = graph.tensors().map(|dtype| dtype.size()).collect();
        let widest = graph.steps.iter().map(|step| step.dtype().size()).fold(1, usize::max);
        let room = (1 << (FIRST_CACHE_BYTES / temporaries.max(1)).ilog2()).clamp(CACHE_LINE, STRIP_BYTES);
        // A call that stays in the first cache takes a fraction of the time of one that goes to memory.
        let arithmetic = if calls.len() == 1 { arithmetic } else { arithmetic / 2 };
        Ok(Self {
            inputs,
            widens_scalars: graph.widens_scalars(),
            block: calls
                .iter()
                .map(|call| match call.compiled {
                    Compiled::Inner(inner) => inner.block,
                    Compiled::General(general) => general.block,
                })
                .fold(1, usize::max),
            cost: sizes.iter().sum::<usize>().max(arithmetic),
            strip: room / widest,
            sizes,
            room,
            calls,
        })
    }

    /// `streams` says which outputs are too large for the cache. If one is, the inputs are not in it either.
    #[inline(always)]
    pub fn context<'a>(
        &self,
        generated: Option<&'a Generated>,
        sources: &[Source],
        numbers: &'a [u64],
        streams: impl Fn(usize) -> bool,
    ) -> Context<'a> {
        let generated = generated.filter(|generated| generated.takes(sources));
        let mut context = Context { numbers, generated, streamed: 0, deferred: 0, fetched: 0 };
        if generated.is_some() {
            let is_apart = |output: usize| {
                sources[..self.inputs].iter().all(|input| input.start != sources[output].start)
            };
            if (self.inputs..self.sizes.len()).all(|output| streams(output) && is_apart(output)) {
                context.streamed = OperandSet::MAX;
            }
            return context;
        }
        if self.calls.len() >= LONG_CALLS && streams(self.inputs) {
            context.fetched = set((0..self.inputs).filter(|&input| sources[input].form == Form::Dense));
        }
        for call in &self.calls {
            for (output, is_reread) in
                call.results.iter().filter_map(|own| Some((own.output?, own.is_reread)))
            {
                let overwritten =
                    set((0..self.inputs).filter(|&input| sources[input].start == sources[output].start));
                context.deferred |= OperandSet::from(overwritten & call.still_needed != 0) << output;
                context.streamed |=
                    OperandSet::from(overwritten == 0 && !is_reread && streams(output)) << output;
            }
        }
        context
    }
}

pub fn cost_of(op: &Op) -> usize {
    match (op.operands, op.cost) {
        (1, 1) => op.dtype.size() + op.output.size(),
        (_, cost) => 3 * op.dtype.compute().size() * usize::from(cost.max(1)),
    }
}

#[inline(always)]
fn set(members: impl Iterator<Item = usize>) -> OperandSet {
    members.fold(0, |set, member| set | 1 << member)
}

#[inline(always)]
pub fn has(set: OperandSet, member: usize) -> bool {
    set >> member & 1 != 0
}
