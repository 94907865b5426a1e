use skudo_sku::{Result, fallible};

use super::Dispatch;
use crate::shapes::{
    batch::UPLOAD_WORDS,
    params::{self, Params},
};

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

    /// Adds a launch of the flat shape, given the size of each operand's elements.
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
