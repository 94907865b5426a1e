//! [`LoopShape::WholeRows`](super::LoopShape::WholeRows): a graph with any number of reductions along its rows.
//!
//! One [team](super::team) has a whole row. It sweeps the row once for each reduction and once to store, a group at a time.
//! Later sweeps find the row in the cache. No length is part of the kernel.

use skudo_graph::{
    Graph,
    primitives::{Lanes, Mask},
    program::{ValueId, builder, values::select},
};
use skudo_ops::BASIC_OPS;

use super::{
    Dialect,
    access::InRow,
    chunk::Chunks,
    params::{Index, OperandFlag, has, index, param},
    team::{Member, count_up},
    totals::Totals,
    words::Words,
};

/// A row has at most 2 to the power of this many groups. A software adapter caps the trips of all a shader's loops.
pub const fn group_bits(dialect: Dialect) -> usize {
    if matches!(dialect, Dialect::Portable) { 4 } else { 7 }
}

pub fn record(graph: &Graph, dialect: Dialect, widest: Words) {
    let ((reductions, last), whole) = (graph.phases(BASIC_OPS), Chunks::new(graph, dialect, widest));
    let (member, groups, levels) =
        (Member::new(whole.operands(), widest.lanes), param!(trips), group_bits(dialect));
    let mut results = Vec::new();
    for (reduction, terms) in &reductions {
        let chunks = Chunks { graph: terms, totals: &results, ..whole };
        let stack = Totals::new(*reduction, levels + 1, dialect);
        count_up(1 << levels, 1, groups, |group| {
            let totals = Totals::new(*reduction, widest.lanes, dialect);
            member.add_terms(&totals, &chunks, group, index(0).eq(index(0)));
            member.fold_lanes(&totals);
            totals.fold();
            let total = totals.first();
            member.combine_blocks(&total);
            carry(&stack, total.read()[0], group, (group + index(1)).eq(groups));
        });
        results.push(stack.result(stack.read()[levels]));
    }

    let chunks = Chunks { graph: &last, totals: &results, ..whole };
    count_up(1 << levels, 1, groups, |group| {
        member.each_chunk(&chunks, [group, param!(team.stored)], |unit, outputs, reach| {
            for (operand, words) in (chunks.inputs()..).zip(outputs) {
                let (reach, is_one_result) = (reach(operand), has(operand, OperandFlag::Repeated));
                let reach = InRow { left: is_one_result.select(index(1), reach.left), ..reach };
                builder::when((!is_one_result | unit.eq(index(0))).0, || {
                    chunks.access(operand).store(&words, &reach)
                });
            }
        });
    });
}

/// Combines groups pairwise, as a binary counter carries. The stack has a total for each bit, and then the latest result.
fn carry(stack: &Totals, mut total: ValueId, group: Index, is_last: <Index as Lanes>::Mask) {
    let mut waiting = stack.read();
    let top = waiting.len() - 1;
    for (level, earlier) in waiting[..top].iter_mut().enumerate() {
        let (bit, low) = (index(1 << level), group & index((2 << level) - 1));
        let merges = (group & bit).eq(bit) & (is_last | low.eq(index((2 << level) - 1)));
        total = select(merges.0, stack.combine(*earlier, total), total);
        *earlier = select(low.eq(index((1 << level) - 1)).0, total, *earlier);
    }
    waiting[top] = total;
    stack.write(waiting);
}
