//! [`LoopShape::Sums`]: one reduction, over any axes. Each [team](super::team) takes one group of terms. Where there are
//! several, each gives a partial result, and further launches combine those.
//!
//! [`LoopShape::Dots`] is the same for a product of integers. Their order is free, so one team takes every group.

use skudo_graph::{
    Combine, Graph, Node, Reduction,
    primitives::Mask,
    program::{
        Unary, builder,
        values::{cast, unsigned},
    },
};
use skudo_ops::{BASIC_OPS, combining_op};
use skudo_sku::DType;

use super::{
    LoopShape,
    access::{Access, InRow},
    chunk::Chunks,
    matmul::most_depth,
    params::{OperandFlag, has, index, param},
    team::{Member, count_up},
    totals::Totals,
    words::Words,
};

/// The sum that a matrix product takes, and the graph of its terms.
pub fn products(matmul: &Graph) -> (Reduction, Graph) {
    let dtype = unsigned(matmul.inputs[0].size().max(4));
    let mut terms = Graph { inputs: matmul.inputs.clone(), ..Graph::default() };
    let factors = [0, 1].map(|input| terms.convert(Node::Input(input), dtype, BASIC_OPS));
    terms.outputs = vec![terms.apply(combining_op(Reduction { combine: Combine::Product, dtype }), factors)];
    (Reduction { combine: Combine::Sum, dtype }, terms)
}

/// The last output of `chunks` gives the terms. A result is cut to the size of `stored`.
pub fn record(chunks: &Chunks<'_>, reduction: Reduction, shape: LoopShape, stored: DType) {
    let (output, lanes) = (chunks.operands() - 1, chunks.widest.lanes);
    let (member, is_one_result) = (Member::new(chunks.operands(), lanes), has(output, OperandFlag::Repeated));
    let totals = Totals::new(reduction, lanes, chunks.dialect);
    let add = |group| member.add_terms(&totals, chunks, group, is_one_result);
    match shape {
        LoopShape::Dots => count_up(most_depth(chunks.dialect) / Reduction::BLOCK, 1, param!(trips), add),
        _ => add(member.group),
    }
    member.fold_lanes(&totals);
    builder::when(is_one_result.0, || totals.fold());
    member.combine_blocks(&totals);

    builder::when(member.leads().0, || {
        let (reach, words) = (member.starts[output], Words { size: stored.size(), lanes });
        let first = reach.first + member.group * param!(output => steps[1]);
        let bits = |total| {
            cast(
                Unary::Convert,
                cast(Unary::Bitcast, totals.result(total), reduction.dtype.bits_type()),
                words.element(),
            )
        };
        let reach = InRow { first, left: is_one_result.select(index(1), reach.left), ..reach };
        Access { words, ..chunks.access(output) }
            .store(&words.pack(&Vec::from_iter(totals.read().into_iter().map(bits))), &reach);
    });
}
