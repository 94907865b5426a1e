//! [`Shape::Batch`]: many flat runs in one launch. Their arguments lie one after another in a table, and each
//! block finds its own there.

use std::mem::offset_of;

use bytemuck::Zeroable;

use super::{
    Dispatch, Shape,
    chunk::Chunks,
    linear,
    params::{self, Head, Index, Params, index, param},
};
use crate::{
    primitives::{Lanes, Mask},
    record::{Expr, tape},
};

/// The size of a batch kernel's own argument, whose one operand is the table.
pub const ARGUMENT_WORDS: usize = params::words(1, 0);

pub fn record(chunks: &Chunks<'_>, entry_words: usize) {
    let (block, entry_bytes) = (Index::define(Expr::Block), index(8 * entry_words));
    let starts_by_here = |member: Index| {
        Index::define(Expr::Fetch((member * entry_bytes).0, offset_of!(Head, first_block))).le(block)
    };
    let [member, _] = Index::repeat(
        [index(0), param!(units)],
        i32::BITS,
        |[first, end]| (first + index(1)).lt(end),
        |[first, end]| {
            let middle = (first + end) >> 1;
            let later = starts_by_here(middle);
            [later.select(middle, first), later.select(end, middle)]
        },
    );
    tape::take_params_from_table((member * entry_bytes).0);
    linear::record(chunks, Shape::Flat, block - param!(first_block));
}

/// The table of a batch, on the host.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Table {
    words: Vec<u64>,
    entries: usize,
    blocks: usize,
}

impl Table {
    /// Empties the table, and keeps its memory.
    pub fn clear(&mut self) {
        self.words.clear();
        (self.entries, self.blocks) = (0, 0);
    }

    /// Adds a launch of [`Shape::Flat`].
    pub fn push(&mut self, dispatch: &Dispatch<'_>) {
        let start = self.words.len();
        self.words.extend_from_slice(dispatch.argument);
        Params::of(&mut self.words[start..], 0).head.first_block = self.blocks as i32;
        self.entries += 1;
        self.blocks += dispatch.blocks as usize;
    }

    /// What to copy to the device.
    pub fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(&self.words)
    }

    /// The kernel's argument and its blocks, given where the copy is, if a kernel can count that far.
    pub fn launch(&self, address: usize) -> Option<([u64; ARGUMENT_WORDS], u32)> {
        i32::try_from(self.blocks.max(self.bytes().len())).ok()?;
        let mut argument = [0; ARGUMENT_WORDS];
        let params = Params::of(&mut argument, 1);
        *params.head = Head { units: self.entries as i32, ..Head::zeroed() };
        params.operands[0].address = address as u64;
        Some((argument, self.blocks as u32))
    }
}
