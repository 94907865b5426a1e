//! [`LoopShape::Sums`](super::LoopShape::Sums): one reduction, over any axes. Each [team](super::team) takes one group of
//! terms. Where there are several, each gives a partial result, and further launches combine those.

use skudo_graph::{
    Reduction,
    primitives::Mask,
    program::{Unary, builder, values::cast},
};

use super::{
    access::{Access, InRow},
    chunk::Chunks,
    params::{OperandFlag, has, index, param},
    team::Member,
    words::Words,
};

/// The last output of `chunks` gives the terms.
pub fn record(chunks: &Chunks<'_>, reduction: Reduction) {
    let (output, lanes) = (chunks.operands() - 1, chunks.widest.lanes);
    let (member, is_one_result) = (Member::new(chunks.operands(), lanes), has(output, OperandFlag::Repeated));
    let totals = member.lane_totals(chunks, reduction, member.group, is_one_result);
    builder::when(is_one_result.0, || totals.fold());
    member.combine_blocks(&totals);

    builder::when(member.leads().0, || {
        let (reach, words) =
            (member.locate(index(0), member.leads())(output), Words { size: reduction.dtype.size(), lanes });
        let first = reach.first + member.group * param!(output => steps[1]);
        let bits: Vec<_> =
            totals.read().into_iter().map(|total| cast(Unary::Bitcast, total, words.element())).collect();
        let reach = InRow { first, left: is_one_result.select(index(1), reach.left), ..reach };
        Access { words, ..chunks.access(output) }.store(&words.pack(&bits), &reach);
    });
}
