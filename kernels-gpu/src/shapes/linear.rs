//! [`LoopShape::Flat`] and [`LoopShape::ShortRows`]: results are numbered in order, and cut into chunks wherever
//! the output is aligned. So the first and last chunks may be partial, and rows do not matter.

use skudo_graph::{
    primitives::{Int, Lanes},
    program::{Expr, lanes::RecordedMask as Truth},
};

use super::{
    BLOCK_THREADS, LoopShape,
    access::Reach,
    chunk::Chunks,
    params::{Index, index, param},
    walk,
};

/// The most axes that [`LoopShape::ShortRows`] takes. It works out each gathered element's place from all of them.
pub const SHORT_ROWS_RANK: usize = 3;

/// A second chunk keeps more bytes in flight. Narrow elements have so many lanes that it would only add code.
pub fn chunks_a_thread(shape: LoopShape, size: usize) -> usize {
    if shape == LoopShape::Flat && size >= 4 { 2 } else { 1 }
}

pub fn record(chunks: &Chunks<'_>, shape: LoopShape, block: Index) {
    let (lanes, passes) = (chunks.widest.lanes, chunks_a_thread(shape, chunks.widest.size));
    let rank = if shape == LoopShape::Flat { 1 } else { SHORT_ROWS_RANK };
    let chunk = block * index(passes * BLOCK_THREADS) + Index::define(Expr::Thread);
    let start = chunk * index(lanes) - (param!(chunks.inputs() => start) & index(lanes - 1));
    let reach = |pass: usize| {
        let unit = start + index(pass * BLOCK_THREADS * lanes);
        move |operand| InOrder { operand, lanes, rank, unit }
    };

    let loaded: Vec<_> = (0..passes).map(|pass| chunks.load(reach(pass))).collect();
    for (pass, inputs) in loaded.iter().enumerate() {
        chunks.compute_and_store(inputs, reach(pass));
    }
}

struct InOrder {
    operand: usize,
    lanes: usize,
    rank: usize,
    /// The number of the first lane's result. It is negative in a chunk that starts before the output.
    unit: Index,
}

impl Reach for InOrder {
    fn any_inside(&self) -> Truth {
        self.unit.lt(param!(units))
    }

    fn all_inside(&self) -> Truth {
        self.inside(0) & self.inside(self.lanes - 1)
    }

    fn inside(&self, lane: usize) -> Truth {
        (self.unit + index(lane)).unsigned().lt(param!(units).unsigned())
    }

    fn index(&self, lane: usize) -> Index {
        let last = param!(units) - index(1);
        let unit = Index::from_unsigned((self.unit + index(lane)).unsigned().min(last.unsigned()));
        walk::locate(unit, self.operand, self.rank)
    }

    fn first(&self) -> Index {
        param!(self.operand => start) + self.unit
    }
}
