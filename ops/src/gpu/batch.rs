//! [`Shape::Batch`]: many flat runs in one launch. What differs between them lies in a table, and each block finds its
//! own entry there.
//!
//! An entry is a word that holds the member's length and its first block, then each operand's pointer, and then each
//! number.
//!
//! [`Shape::Upload`] writes a part of the table from its argument. A copy from ordinary host memory would do the
//! same, but may wait for the stream.

use skudo_sku::DType;
use skudo_sku::{Result, fallible};

use super::{
    BLOCK_THREADS, CHUNK_BYTES, Dispatch, Shape,
    chunk::Chunks,
    linear,
    params::{self, Index, Params, index, location, param},
};
use crate::{
    primitives::{Int, Lanes, Mask},
    record::{Expr, Statement, Unary, lanes::Recorded, tape},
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
    tape::replace_param(params::UNITS_AT, word(0));
    for operand in 0..operands {
        let (pointer, low_bits) =
            (Recorded::<u64>::define(word(1 + operand)), Int::splat(CHUNK_BYTES as i64 - 1));
        let start = (pointer & low_bits) >> chunks.words(operand).size.ilog2();
        tape::replace_param(params::start_at(operand), Expr::Unary(Unary::Convert, start.0));
        tape::replace_param(
            params::address_at(operand),
            Expr::Unary(Unary::Bitcast, (pointer & !low_bits).0),
        );
    }
    for number in 0..numbers.len() {
        tape::replace_param(8 * params::words(operands, number), word(1 + operands + number));
    }
    linear::record(chunks, Shape::Flat, block - first_block(member));
}

pub fn record_upload() {
    let share = UPLOAD_WORDS / (BLOCK_THREADS / UPLOAD_SPACING);
    for (group, first) in (0..UPLOAD_WORDS).step_by(share).enumerate() {
        tape::when(Index::define(Expr::Thread).eq(index(group * UPLOAD_SPACING)).0, || {
            for word in (first..first + share).step_by(2) {
                let pair = [word, word + 1].map(|word| params::number(1, word, DType::U64));
                tape::push(Statement::Store(location(0, index(word), 8), pair.into()));
            }
        });
    }
}

/// The table of a batch, on the host.
#[derive(Debug, Default)]
pub struct Table {
    words: Vec<u64>,
    /// The first member's argument, less its numbers. It has what all members share.
    argument: Vec<u64>,
    entries: usize,
    blocks: usize,
}

impl Table {
    /// Empties the table, and keeps its memory.
    pub fn clear(&mut self) {
        self.words.clear();
        self.argument.clear();
        (self.entries, self.blocks) = (0, 0);
    }

    /// Adds a launch of [`Shape::Flat`], given the size of each operand's elements.
    pub fn push(&mut self, Dispatch { argument, blocks }: Dispatch<'_>, sizes: &[usize]) -> Result<()> {
        fallible::reserve(&mut self.words, argument.len())?;
        if self.entries == 0 {
            self.argument.extend_from_slice(&argument[..params::words(sizes.len(), 0)]);
        }
        let Params { head, operands, numbers } = Params::of(argument, sizes.len());
        let pointers =
            operands.iter().zip(sizes).map(|(own, &size)| own.address + own.start as u64 * size as u64);
        self.words.push(head.units as u64 | (self.blocks as u64) << 32);
        self.words.extend(pointers.chain(numbers.iter().copied()));
        self.entries += 1;
        self.blocks += blocks as usize;
        Ok(())
    }

    /// The bytes that its copy on the device takes, if a kernel can count that far.
    pub fn device_bytes(&self) -> Option<usize> {
        let bytes = 8 * self.words.len().next_multiple_of(UPLOAD_WORDS);
        i32::try_from(self.blocks.max(bytes)).ok().map(|_| bytes)
    }

    /// Whether the two have the same entries.
    pub fn equals(&self, other: &Self) -> bool {
        self.words == other.words
    }

    /// The arguments of the uploads, of one block each, that turn a copy of `old` at `address` into one of this table.
    pub fn uploads(
        &self,
        old: &Self,
        address: usize,
    ) -> impl Iterator<Item = [u64; params::words(1, UPLOAD_WORDS)]> {
        let old_parts = old.words.chunks(UPLOAD_WORDS).chain(std::iter::repeat(&[][..]));
        let parts = self.words.chunks(UPLOAD_WORDS).zip(old_parts).enumerate();
        parts.filter(|(_, (new, old))| new != old).map(move |(part, (new, _))| {
            let mut argument = [0; _];
            let Params { operands, numbers, .. } = Params::of(&mut argument, 1);
            operands[0].address = (address + 8 * UPLOAD_WORDS * part) as u64;
            numbers[..new.len()].copy_from_slice(new);
            argument
        })
    }

    /// The launch of the whole batch, given where the copy is.
    pub fn dispatch(&mut self, address: usize) -> Dispatch<'_> {
        let Params { head, operands, .. } = Params::of(&mut self.argument, 1);
        (head.units, operands[0].address) = (self.entries as i32, address as u64);
        Dispatch { argument: &mut self.argument, blocks: self.blocks as u32 }
    }
}
