//! The threads that share a reduction's terms, in the one order that `docs/reductions.md` defines.
//!
//! A thread combines the chain of one lane, for each element of a chunk. The chunk lies along the terms if they are
//! adjacent, and so holds several lanes of one result. Otherwise it holds one lane of several results. The team then
//! folds its lanes, and combines its blocks pairwise. The blocks that it takes at once are a *group*.

use skudo_graph::{
    Combine, Reduction,
    primitives::{Int, Lanes, Mask},
    program::{
        Expr, Statement, Unary, ValueId, builder,
        lanes::{Recorded, RecordedMask},
        values::{cast, is_true},
    },
};

use super::{
    BLOCK_THREADS, Dialect,
    access::{InRow, Reach},
    chunk::Chunks,
    params::{Index, index, param},
    rows,
    totals::Totals,
    walk,
};

/// One thread's place in its team, and the team's in the launch.
pub struct Member {
    operands: usize,
    lanes: usize,
    /// The bits of a thread's number that give its chunk of results, its lane and its block.
    bits: [Index; 3],
    lane: Index,
    block: Index,
    column: Index,
    outer: Index,
    exists: RecordedMask,
    /// Each operand's chunk at the first term.
    pub starts: Vec<InRow>,
    /// The group that the launch gives this team.
    pub group: Index,
}

impl Member {
    pub fn new(operands: usize, lanes: usize) -> Self {
        let bits = [0, 1, 2].map(|field| param!(team.bits[field]));
        let mut rest = Index::define(Expr::Block) * index(BLOCK_THREADS) + Index::define(Expr::Thread);
        let [column, lane, block] = bits.map(|bits| {
            let low = rest & (index(1).shl_each(bits) - index(1));
            rest = rest.shr_each(bits);
            low
        });
        let is_in_a_team = rest.lt(param!(units));
        let [columns, group] = [0, 1].map(|field| {
            let quotient = walk::divide(rest, [0, 1].map(|part| param!(team.reciprocals[field][part])));
            std::mem::replace(&mut rest, quotient) - quotient * param!(team.counts[field])
        });
        let column = columns.shl_each(bits[0]) + column;
        let mut member = Self {
            operands,
            lanes,
            bits,
            lane,
            block,
            column,
            outer: rest,
            exists: is_in_a_team & column.lt(param!(team.inner)),
            starts: Vec::new(),
            group,
        };
        member.starts = (0..operands).map(member.locate(index(0), member.exists)).collect();
        member
    }

    /// Each operand's chunk at this unit along the terms.
    fn locate(&self, term: Index, is_wanted: RecordedMask) -> impl Fn(usize) -> InRow + use<> {
        let unit = self.column + param!(team.inner) * (term + param!(team.terms) * self.outer);
        rows::locate(self.operands, self.lanes, unit, self.exists & is_wanted)
    }

    /// The same from where the terms start, which saves dividing unless several axes are reduced.
    fn advance(&self, term: Index, is_wanted: RecordedMask) -> impl Fn(usize) -> InRow + use<> {
        let first =
            |start: &InRow| builder::declare((start.first + term * param!(start.operand => term_step)).0);
        let firsts: Vec<_> = self.starts.iter().map(first).collect();
        let left = builder::declare((self.starts[0].left - term * param!(team.left_step)).0);
        builder::when(param!(team.has_many_axes).ne(index(0)).0, || {
            let reach = self.locate(term, is_wanted);
            (0..).zip(&firsts).for_each(|(operand, &first)| builder::assign(first, reach(operand).first.0));
            builder::assign(left, reach(0).left.0);
        });
        let (firsts, left) = (Vec::from_iter(firsts.into_iter().map(Index::read)), Index::read(left));
        let (lanes, row_exists) = (self.lanes, self.exists & is_wanted);
        move |operand| InRow { operand, lanes, first: firsts[operand], left, row_exists }
    }

    /// Whether this thread stores the team's results.
    pub fn leads(&self) -> RecordedMask {
        self.exists & (self.lane | self.block).eq(index(0))
    }

    /// Computes this thread's chunks of a group, up to unit `end`. `take` gets each one's unit, outputs and places.
    pub fn each_chunk(
        &self,
        chunks: &Chunks<'_>,
        [group, end]: [Index; 2],
        take: impl Fn(Index, Vec<Vec<ValueId>>, &dyn Fn(usize) -> InRow),
    ) {
        let ([_, lane_bits, block_bits], chain) = (self.bits, param!(team.chain));
        let first = ((group.shl_each(block_bits) + self.block) * chain).shl_each(lane_bits) + self.lane;
        // One chunk alone would not keep the memory busy.
        let loads = (0..chunks.inputs()).filter(|&input| chunks.graph.reads(input)).count();
        let in_flight = if chunks.dialect == Dialect::Native {
            [4, 4, 2].get(loads).map_or(1, |&trips| trips)
        } else {
            1
        };
        count_up(Reduction::CHAIN, in_flight, chain, |trip| {
            let reach = |ahead: usize| {
                let trip = trip + index(ahead);
                let term = first + trip.shl_each(lane_bits);
                (term, self.advance(term, trip.lt(chain) & term.lt(end)))
            };
            let reaches: Vec<_> = (0..in_flight).map(reach).collect();
            let loaded: Vec<_> = reaches.iter().map(|(_, reach)| chunks.load(reach)).collect();
            for (inputs, (term, reach)) in loaded.iter().zip(&reaches) {
                builder::when(reach(0).row_exists.0, || take(*term, chunks.compute(inputs), reach));
            }
        });
    }

    /// Adds this thread's terms of a group to its lanes. The last output of `chunks` gives the terms, and any others are stored.
    pub fn add_terms(&self, totals: &Totals, chunks: &Chunks<'_>, group: Index, holds_terms: RecordedMask) {
        let reduction = totals.reduction;
        let words = chunks.words(chunks.operands() - 1);
        self.each_chunk(chunks, [group, param!(team.terms)], |unit, mut results, reach| {
            let packed = results.pop().unwrap_or_default();
            let term = |lane: usize| {
                let (term, is_inside) = (words.lane(&packed, lane), reach(0).inside(lane));
                if reduction.combine != Combine::First {
                    return (is_inside, cast(Unary::Bitcast, term, reduction.dtype));
                }
                let within = holds_terms.select(unit * index(self.lanes) + index(lane), unit);
                let place = match reduction.dtype.size() {
                    4 => (within + param!(team.first)).0,
                    _ => {
                        (Recorded::<i64>::new(cast(Unary::Convert, within.0, reduction.dtype))
                            + param!(team.wide_first))
                        .0
                    }
                };
                (is_inside & RecordedMask::new(is_true(term)), place)
            };
            totals.add((0..self.lanes).map(term));
            chunks.store(&results, reach);
        });
    }

    /// Folds in the lanes that other threads hold.
    pub fn fold_lanes(&self, totals: &Totals) {
        let [column_bits, lane_bits, _] = self.bits;
        let distance = |level| index(1).shl_each(column_bits + lane_bits - index(1) - level);
        count_up(Reduction::LANES.ilog2() as usize, 1, lane_bits, |level| totals.exchange(distance(level)));
    }

    /// Combines the group's blocks pairwise.
    pub fn combine_blocks(&self, totals: &Totals) {
        let [column_bits, lane_bits, block_bits] = self.bits;
        let distance = |level| index(1).shl_each(column_bits + lane_bits + level);
        count_up(BLOCK_THREADS.ilog2() as usize, 1, block_bits, |level| totals.exchange(distance(level)));
    }
}

/// Records a loop from 0 to `end`, which is at most `cap`.
pub fn count_up(cap: usize, step: usize, end: Index, body: impl FnOnce(Index)) {
    let next = builder::declare(index(0).0);
    builder::repeat(cap / step, || {
        let now = Index::read(next);
        builder::push(Statement::BreakUnless(now.lt(end).0));
        body(now);
        builder::assign(next, (now + index(step)).0);
    });
}
