//! [`LoopShape::Tiles`](super::LoopShape::Tiles): a block works on one square. Every operand is loaded along the axis
//! in which it is dense, and one that is dense along the other axis is then transposed in shared memory.

use skudo_graph::{
    primitives::{Lanes, Mask},
    program::{Buffer, Expr, Location, Statement, Type, builder},
};

use super::{
    BLOCK_THREADS, Dialect,
    access::{Held, InRow, assign, read},
    chunk::Chunks,
    params::{Index, OperandFlag, has, index, param},
    walk,
};

/// Elements along each side. Each thread then has one chunk or two.
pub fn side(size: usize) -> usize {
    if size <= 2 { 64 } else { 32 }
}

/// Elements from one row of a shared tile to the next. The spare word spreads a column over the banks.
fn pitch(size: usize) -> usize {
    side(size) + (4 / size).max(1)
}

/// How many operands are transposed at a time. Two tiles are just over the 16 KiB that WebGPU promises.
fn tiles_at_once(dialect: Dialect) -> usize {
    if dialect == Dialect::Portable { 1 } else { 2 }
}

pub fn shared_bytes(size: usize, dialect: Dialect) -> usize {
    tiles_at_once(dialect) * side(size) * pitch(size) * size
}

pub fn record(chunks: &Chunks<'_>) {
    let words = chunks.widest;
    let (lanes, side, pitch) = (words.lanes, side(words.size), pitch(words.size));
    let (tile, thread) = (Index::define(Expr::Block), Index::define(Expr::Thread));
    let corners = walk::locate_all(tile, chunks.operands());
    let [width, height] =
        [0, 1].map(|axis| param!(extents[axis]) - walk::coordinate(tile, axis) * index(side));

    let chunks_a_row = side / lanes;
    let column = (thread & index(chunks_a_row - 1)) * index(lanes);
    let first_rows = (0..side).step_by(BLOCK_THREADS / chunks_a_row);
    let rows: Vec<_> = first_rows.map(|first| (thread >> chunks_a_row.ilog2()) + index(first)).collect();

    let reach = |operand: usize, row: Index| {
        let transposed = has(operand, OperandFlag::Transposed);
        let first =
            corners[operand] + column * param!(operand => steps[0]) + row * param!(operand => steps[1]);
        let (along, across) = (transposed.select(height, width), transposed.select(width, height));
        InRow { operand, lanes, first, left: along - column, row_exists: row.lt(across) }
    };
    let at_once = tiles_at_once(chunks.dialect);
    let shared = |operand: usize, row: Index, column: Index| {
        let place = index(operand % at_once * side * pitch) + row * index(pitch) + column;
        Location { buffer: Buffer::Shared, index: place.0, size: words.size }
    };
    let loaded: Vec<_> = rows.iter().map(|&row| chunks.load(|operand| reach(operand, row))).collect();
    let each_transposed = |first: usize, action: &dyn Fn(usize, Index, &Held)| {
        for operand in
            (first..chunks.inputs()).take(at_once).filter(|&operand| !loaded[0][operand].is_empty())
        {
            builder::when(has(operand, OperandFlag::Transposed).0, || {
                rows.iter().zip(&loaded).for_each(|(&row, inputs)| action(operand, row, &inputs[operand]));
            });
        }
    };

    // A narrower operand is transposed at the widest one's size, so that threads store whole words.
    for first in (0..chunks.inputs()).step_by(at_once) {
        if first > 0 {
            builder::push(Statement::Barrier);
        }
        each_transposed(first, &|operand, row, held| {
            let own = chunks.words(operand);
            for (place, word) in own.resize(read(held, own), words).into_iter().enumerate() {
                let location = shared(operand, row, column + index(place * words.lanes_a_word()));
                builder::push(Statement::Store(location, vec![word]));
            }
        });
        builder::push(Statement::Barrier);
        each_transposed(first, &|operand, row, held| {
            let element = |lane| {
                builder::load(Type::Number(words.element()), shared(operand, column + index(lane), row), 1)[0]
            };
            let transposed = words.pack(&(0..lanes).map(element).collect::<Vec<_>>());
            assign(held, words.resize(transposed, chunks.words(operand)));
        });
    }
    for (&row, inputs) in rows.iter().zip(&loaded) {
        chunks.compute_and_store(inputs, |operand| reach(operand, row));
    }
}
