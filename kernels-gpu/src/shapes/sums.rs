//! [`LoopShape::Sums`](super::LoopShape::Sums): a reduction, in the one order that `docs/numerics.md` defines.
//!
//! A thread adds up the chain of one lane, for each element of a chunk. The chunk lies along the terms if they are
//! adjacent, and so holds several lanes of one result. Otherwise it holds one lane of several results. A *team* of
//! threads then folds its lanes, and adds its blocks pairwise, by a butterfly exchange through shared memory. Where one
//! team cannot take all the terms, each gives a partial result, and further launches add those.

use skudo_graph::{
    Reduction,
    primitives::{Int, Lanes, Mask},
    program::{
        Binary, Buffer, Expr, Location, Statement, Type, Unary, ValueId, builder,
        values::{cast, constant, select},
    },
};

use super::{
    BLOCK_THREADS, CHUNK_BYTES, Dialect,
    access::{Held, InRow, Reach, assign},
    chunk::Chunks,
    params::{Index, OperandFlag, has, index, param},
    rows, walk,
};

pub fn shared_bytes(lanes: usize, reduction: Reduction) -> usize {
    BLOCK_THREADS * lanes * reduction.dtype.size()
}

/// The last output of `chunks` gives the terms.
pub fn record(chunks: &Chunks<'_>, reduction: Reduction) {
    let (output, lanes) = (chunks.operands() - 1, chunks.widest.lanes);
    let [column_bits, lane_bits, block_bits] = [0, 1, 2].map(|field| param!(team.bits[field]));
    let mut rest = Index::define(Expr::Block) * index(BLOCK_THREADS) + Index::define(Expr::Thread);
    let [column, lane, block] = [column_bits, lane_bits, block_bits].map(|bits| {
        let low = rest & (index(1).shl_each(bits) - index(1));
        rest = rest.shr_each(bits);
        low
    });
    let is_a_team = rest.lt(param!(units));
    let [columns, group] = [0, 1].map(|field| {
        let quotient = walk::divide(rest, [0, 1].map(|part| param!(team.reciprocals[field][part])));
        std::mem::replace(&mut rest, quotient) - quotient * param!(team.counts[field])
    });
    let (column, inner) = (columns.shl_each(column_bits) + column, param!(team.inner));
    let exists = is_a_team & column.lt(inner);
    let locate = |term: Index, exists| {
        rows::locate(chunks.operands(), lanes, column + inner * (term + param!(team.terms) * rest), exists)
    };

    let totals = Totals::new(reduction, lanes, chunks.dialect);
    let first = ((group.shl_each(block_bits) + block) * param!(team.chain)).shl_each(lane_bits) + lane;
    // One chunk alone would not keep the memory busy.
    let loads = (0..chunks.inputs()).filter(|&input| chunks.graph.reads(input)).count();
    let in_flight =
        if chunks.dialect == Dialect::Native { [4, 4, 2].get(loads).map_or(1, |&trips| trips) } else { 1 };
    count_up(Reduction::CHAIN, in_flight, param!(team.chain), |trip| {
        let reach = |ahead: usize| {
            let trip = trip + index(ahead);
            let term = first + trip.shl_each(lane_bits);
            locate(term, exists & trip.lt(param!(team.chain)) & term.lt(param!(team.terms)))
        };
        let reaches: Vec<_> = (0..in_flight).map(reach).collect();
        let loaded: Vec<_> = reaches.iter().map(|reach| chunks.load(reach)).collect();
        for (inputs, reach) in loaded.iter().zip(&reaches) {
            builder::when(reach(output).row_exists.0, || {
                let mut results = chunks.compute(inputs);
                let terms = results.pop().unwrap_or_default().into_iter().enumerate().map(|(lane, term)| {
                    select(
                        reach(output).inside(lane).0,
                        cast(Unary::Bitcast, term, reduction.dtype),
                        totals.identity(),
                    )
                });
                totals.add(terms.collect());
                chunks.store(&results, reach);
            });
        }
    });

    let lane_distance = |level| index(1).shl_each(column_bits + lane_bits - index(1) - level);
    count_up(Reduction::LANES.ilog2() as usize, 1, lane_bits, |level| totals.exchange(lane_distance(level)));
    let is_one_result = has(output, OperandFlag::Repeated);
    builder::when(is_one_result.0, || totals.fold());
    let block_distance = |level| index(1).shl_each(column_bits + lane_bits + level);
    count_up(BLOCK_THREADS.ilog2() as usize, 1, block_bits, |level| totals.exchange(block_distance(level)));

    builder::when((exists & (lane | block).eq(index(0))).0, || {
        let (reach, access) = (locate(index(0), exists)(output), chunks.access(output));
        let (first, left) =
            (reach.first + group * param!(output => steps[1]), is_one_result.select(index(1), reach.left));
        let bits = totals.read().into_iter().map(|total| cast(Unary::Bitcast, total, access.words.element()));
        access.store(&access.words.pack(&bits.collect::<Vec<_>>()), &InRow { first, left, ..reach });
    });
}

/// Records a loop from 0 to `end`, which is at most `cap`.
fn count_up(cap: usize, step: usize, end: Index, body: impl FnOnce(Index)) {
    let next = builder::declare(index(0).0);
    builder::repeat(cap / step, || {
        let now = Index::read(next);
        builder::push(Statement::BreakUnless(now.lt(end).0));
        body(now);
        builder::assign(next, (now + index(step)).0);
    });
}

/// A thread's running results, one for each element of its chunk.
struct Totals {
    held: Held,
    reduction: Reduction,
    dialect: Dialect,
}

impl Totals {
    fn new(reduction: Reduction, lanes: usize, dialect: Dialect) -> Self {
        let mut totals = Self { held: Vec::new(), reduction, dialect };
        totals.held = (0..lanes).map(|_| builder::declare(totals.identity())).collect();
        totals
    }

    fn identity(&self) -> ValueId {
        constant(0, self.reduction.dtype)
    }

    fn combine(&self, x: ValueId, y: ValueId) -> ValueId {
        let sum = || builder::number(self.reduction.dtype, Expr::Binary(Binary::Add, x, y));
        builder::relaxed(self.dialect == Dialect::Portable, sum)
    }

    fn read(&self) -> Vec<ValueId> {
        self.held.iter().map(|&total| builder::number(self.reduction.dtype, Expr::Read(total))).collect()
    }

    fn add(&self, terms: Vec<ValueId>) {
        assign(
            &self.held,
            self.read().into_iter().zip(terms).map(|(total, term)| self.combine(total, term)).collect(),
        );
    }

    /// Folds the chunk in halves, into its first element.
    fn fold(&self) {
        let mut totals = self.read();
        while totals.len() > 1 {
            let high = totals.split_off(totals.len() / 2);
            totals = totals.into_iter().zip(high).map(|(low, high)| self.combine(low, high)).collect();
        }
        assign(&self.held, totals);
    }

    /// Adds the results of the thread whose number differs in this bit. Both end with the same.
    fn exchange(&self, bit: Index) {
        let (dtype, thread) = (self.reduction.dtype, Index::define(Expr::Thread));
        let at_once = (CHUNK_BYTES / dtype.size()).min(self.held.len());
        let place = |thread: Index, part: usize| {
            let first = (thread + index(part * BLOCK_THREADS)) * index(at_once);
            Location { buffer: Buffer::Shared, index: first.0, size: dtype.size() }
        };
        for (part, totals) in self.read().chunks(at_once).enumerate() {
            let bits = totals.iter().map(|&total| cast(Unary::Bitcast, total, dtype.bits_type()));
            builder::push(Statement::Store(place(thread, part), bits.collect()));
        }
        builder::push(Statement::Barrier);
        let load = |part| builder::load(Type::Number(dtype.bits_type()), place(thread ^ bit, part), at_once);
        self.add(
            (0..self.held.len() / at_once)
                .flat_map(load)
                .map(|bits| cast(Unary::Bitcast, bits, dtype))
                .collect(),
        );
        builder::push(Statement::Barrier);
    }
}
