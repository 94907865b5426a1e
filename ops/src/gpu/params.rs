//! A kernel's one argument: a [`Head`], an [`Operand`] for each input and output, and the bits of each number.

use std::mem::offset_of;

use bytemuck::{Pod, Zeroable};
use skudo_sku::{DType, MAX_RANK, MAX_TENSORS, graph::MAX_NUMBERS};

use crate::{
    primitives::{Int, Lanes},
    record::{
        Buffer, Expr, Location, Unary, Value,
        convert::{cast, unsigned},
        lanes::{Recorded, RecordedMask, Typed},
        tape,
    },
};

/// The most 8-byte words in an argument. They fit the 4 KB that every driver takes.
pub const MOST_WORDS: usize = words(MAX_TENSORS, MAX_NUMBERS);

/// A count or an offset, in elements.
pub(super) type Index = Recorded<i32>;

/// What all operands share. A *unit* is what a shape numbers: an element, a chunk of a row, or a tile.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Head {
    pub(super) units: i32,
    pub(super) rank: i32,
    /// How many steps a thread's own loop takes.
    pub(super) turns: i32,
    pub(super) _padding: i32,
    /// Elements along the two innermost axes.
    pub(super) extents: [i32; 2],
    /// Units along them.
    pub(super) counts: [i32; 2],
    /// For each axis, a multiplier and a shift that divide by the units in one of its steps.
    pub(super) reciprocals: [[u32; 2]; MAX_RANK],
}

/// Where one input or output is.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Operand {
    /// Where its buffer starts, in bytes.
    pub(super) address: u64,
    /// Its bits, if it is a number. A short element is repeated to fill them.
    pub(super) number: u64,
    /// A set of [`Trait`]s.
    pub(super) traits: i32,
    /// The index of its first element.
    pub(super) start: i32,
    /// The stride within a chunk, and then that from row to row of a tile, or from turn to turn of a loop.
    pub(super) steps: [i32; 2],
    /// For each axis, how far a step lands from where the inner axes would have gone on.
    pub(super) jumps: [i32; MAX_RANK],
}

/// Something that is true of an operand throughout a launch.
#[derive(Clone, Copy)]
pub(super) enum Trait {
    /// It is in [`Operand::number`], not in memory.
    Number = 1,
    /// A chunk's elements are adjacent.
    Dense = 2,
    /// A chunk's elements are all one.
    Repeated = 4,
    /// Its chunks run down a tile, not across. In a product, its second step is the shorter.
    Transposed = 8,
    /// It is a gradient that gets each term.
    GetsTerms = 32,
    /// It is the gradient whose terms are summed.
    Summed = 64,
    /// It gets a thread's sum.
    GetsSum = 128,
    /// What it gets is added to what it holds.
    Accumulates = 256,
}

/// An argument's parts, on the host.
pub(super) struct Params<'a> {
    pub head: &'a mut Head,
    pub operands: &'a mut [Operand],
    pub numbers: &'a mut [u64],
}

impl<'a> Params<'a> {
    #[inline]
    pub fn of(words: &'a mut [u64], operands: usize) -> Self {
        let (head, rest) = words.split_at_mut(size_of::<Head>() / 8);
        let (operands, numbers) = rest.split_at_mut(operands * size_of::<Operand>() / 8);
        let head = bytemuck::from_bytes_mut(bytemuck::cast_slice_mut(head));
        Self { head, operands: bytemuck::cast_slice_mut(operands), numbers }
    }
}

/// The 8-byte words in an argument.
pub const fn words(operands: usize, numbers: usize) -> usize {
    operand_at(operands) / 8 + numbers
}

/// The byte at which an operand's address lies.
pub const fn address_at(operand: usize) -> usize {
    operand_at(operand) + offset_of!(Operand, address)
}

pub(super) const UNITS_AT: usize = offset_of!(Head, units);

pub(super) const fn start_at(operand: usize) -> usize {
    operand_at(operand) + offset_of!(Operand, start)
}

pub(super) const fn operand_at(operand: usize) -> usize {
    size_of::<Head>() + operand * size_of::<Operand>()
}

/// Records a read of a field of the [`Head`], or with `operand =>` of an [`Operand`].
macro_rules! param {
    ($operand:expr => $($field:tt)+) => {
        $crate::gpu::params::read($crate::gpu::params::operand_at($operand), |all: &$crate::gpu::params::Operand| &all.$($field)+)
    };
    ($($field:tt)+) => {
        $crate::gpu::params::read(0, |all: &$crate::gpu::params::Head| &all.$($field)+)
    };
}
pub(super) use param;

pub(super) fn read<All: Zeroable, T: Typed>(start: usize, field: impl Fn(&All) -> &T) -> Recorded<T> {
    let all = All::zeroed();
    Recorded::define(Expr::Param(start + std::ptr::from_ref(field(&all)).addr() - (&raw const all).addr()))
}

/// The low bits of an operand that is a number, as any type.
pub(super) fn scalar(operand: usize, dtype: DType) -> Value {
    low_bits(operand_at(operand) + offset_of!(Operand, number), dtype)
}

/// One of the numbers that follow this many operands.
pub(super) fn number(operands: usize, which: usize, dtype: DType) -> Value {
    low_bits(operand_at(operands) + 8 * which, dtype)
}

fn low_bits(offset: usize, dtype: DType) -> Value {
    if dtype.size() >= 4 {
        return tape::number(dtype, Expr::Param(offset));
    }
    cast(Unary::Convert, tape::number(DType::U32, Expr::Param(offset)), unsigned(dtype.size()))
}

/// An element of an operand.
pub(super) fn location(operand: usize, index: Index, size: usize) -> Location {
    let buffer = if tape::is_replaced(address_at(operand)) {
        Buffer::At(param!(operand => address).0)
    } else {
        Buffer::Operand(operand)
    };
    Location { buffer, index: index.0, size }
}

pub(super) fn has(operand: usize, wanted: Trait) -> RecordedMask {
    (param!(operand => traits) & index(wanted as usize)).ne(index(0))
}

pub(super) fn index(constant: usize) -> Index {
    Int::splat(constant as i64)
}
