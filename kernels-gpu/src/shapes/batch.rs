//! [`LoopShape::Batch`]: many flat runs in one launch. What differs between them lies in a table, and each block finds its
//! own entry there.
//!
//! An entry is a word that holds the member's length and its first block, then each operand's pointer, and then each
//! number.
//!
//! [`LoopShape::Upload`] writes a part of the table from its argument. A copy from ordinary host memory would do the
//! same, but may wait for the stream.

use skudo_graph::{
    primitives::{Int, Lanes, Mask},
    program::{Expr, Statement, Unary, builder, lanes::Recorded},
};
use skudo_sku::DType;

use super::{
    BLOCK_THREADS, CHUNK_BYTES, LoopShape,
    chunk::Chunks,
    linear,
    params::{self, Index, index, location, param},
};

/// The words of the table that one upload holds. With its one operand, they fit the 4 KB that every driver takes.
pub const UPLOAD_WORDS: usize = 480;
/// One thread in each group of this many stores a share of an upload.
const UPLOAD_SPACING: usize = 32;

pub fn record(chunks: &Chunks<'_>) {
    let (operands, numbers) = (chunks.operands(), &chunks.graph.numbers);
    let (block, entry_bytes) = (Index::define(Expr::Block), index(8 * (1 + operands + numbers.len())));
    let first_block = |member: Index| Index::define(Expr::Fetch((member * entry_bytes).0, 4));
    let [member, _] = Index::repeat(
        [index(0), param!(units)],
        i32::BITS,
        |[first, end]| (first + index(1)).lt(end),
        |[first, end]| {
            let middle = (first + end) >> 1;
            let later = first_block(middle).le(block);
            [later.select(middle, first), later.select(end, middle)]
        },
    );

    let word = |place: usize| Expr::Fetch((member * entry_bytes).0, 8 * place);
    builder::replace_param(params::UNITS_AT, word(0));
    for operand in 0..operands {
        let (pointer, low_bits) =
            (Recorded::<u64>::define(word(1 + operand)), Int::splat(CHUNK_BYTES as i64 - 1));
        let start = (pointer & low_bits) >> chunks.words(operand).size.ilog2();
        builder::replace_param(params::start_at(operand), Expr::Unary(Unary::Convert, start.0));
        builder::replace_param(
            params::address_at(operand),
            Expr::Unary(Unary::Bitcast, (pointer & !low_bits).0),
        );
    }
    for number in 0..numbers.len() {
        builder::replace_param(8 * params::words(operands, number), word(1 + operands + number));
    }
    linear::record(chunks, LoopShape::Flat, block - first_block(member));
}

pub fn record_upload() {
    let share = UPLOAD_WORDS / (BLOCK_THREADS / UPLOAD_SPACING);
    for (group, first) in (0..UPLOAD_WORDS).step_by(share).enumerate() {
        builder::when(Index::define(Expr::Thread).eq(index(group * UPLOAD_SPACING)).0, || {
            for word in (first..first + share).step_by(2) {
                let pair = [word, word + 1].map(|word| params::number(1, word, DType::U64));
                builder::push(Statement::Store(location(0, index(word), 8), pair.into()));
            }
        });
    }
}
