//! [`LoopShape::Rows`](super::LoopShape::Rows) and [`LoopShape::Strided`](super::LoopShape::Strided): a unit is one chunk
//! of one row, so its place is worked out once. They differ only in the chunk's length.

use skudo_graph::{
    primitives::Lanes,
    program::{Expr, lanes::RecordedMask},
};

use super::{
    BLOCK_THREADS,
    access::InRow,
    chunk::Chunks,
    params::{Index, index, param},
    walk,
};

pub fn record(chunks: &Chunks<'_>) {
    let unit = Index::define(Expr::Block) * index(BLOCK_THREADS) + Index::define(Expr::Thread);
    let reach = &locate(chunks.operands(), chunks.widest.lanes, unit, unit.lt(param!(units)));
    chunks.compute_and_store(&chunks.load(reach), reach);
}

/// A unit's chunk of each operand.
pub fn locate(
    operands: usize,
    lanes: usize,
    unit: Index,
    row_exists: RecordedMask,
) -> impl Fn(usize) -> InRow {
    let places = walk::locate_all(unit, operands);
    let left =
        if lanes == 1 { index(1) } else { param!(extents[0]) - walk::coordinate(unit, 0) * index(lanes) };
    move |operand| InRow { operand, lanes, first: places[operand], left, row_exists }
}
