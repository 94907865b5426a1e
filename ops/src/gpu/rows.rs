//! [`Shape::Rows`](super::Shape::Rows) and [`Shape::Strided`](super::Shape::Strided): a unit is one chunk
//! of one row, so its place is worked out once. They differ only in the chunk's length.

use super::{
    BLOCK_THREADS,
    access::InRow,
    chunk::Chunks,
    params::{Index, index, param},
    walk,
};
use crate::{primitives::Lanes, record::Expr};

pub fn record(chunks: &Chunks<'_>) {
    let reach = &locate(chunks.operands(), chunks.widest.lanes);
    chunks.compute_and_store(&chunks.load(reach), reach);
}

/// This thread's chunk of each operand.
pub fn locate(operands: usize, lanes: usize) -> impl Fn(usize) -> InRow {
    let unit = Index::define(Expr::Block) * index(BLOCK_THREADS) + Index::define(Expr::Thread);
    let (places, row_exists) = (walk::locate_all(unit, operands), unit.lt(param!(units)));
    let left =
        if lanes == 1 { index(1) } else { param!(extents[0]) - walk::coordinate(unit, 0) * index(lanes) };
    move |operand| InRow { operand, lanes, first: places[operand], left, row_exists }
}
