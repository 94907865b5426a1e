//! A kernel's one argument: a [`Head`], an [`Operand`] for each input and output, and the bits of each number.

use std::mem::offset_of;

use bytemuck::{Pod, Zeroable};
use skudo_graph::{
    primitives::{Int, Lanes},
    program::{
        Buffer, Expr, Location, Unary, ValueId, builder,
        lanes::{Recorded, RecordedMask, Typed},
        values::{cast, unsigned},
    },
};
use skudo_sku::{
    DType, MAX_RANK,
    limits::{MAX_NUMBERS, MAX_OPERANDS},
};

/// The most 8-byte words in an argument. They fit the 4 KB that every driver takes.
pub const MOST_WORDS: usize = words(MAX_OPERANDS, MAX_NUMBERS);

/// A count or an offset, in elements.
pub(crate) type Index = Recorded<i32>;

/// What all operands share. A *unit* is what a shape numbers: an element, a chunk of a row, or a tile.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Head {
    pub(crate) units: i32,
    pub(crate) rank: i32,
    /// The trip count of a product's loop over its depth.
    pub(crate) trips: i32,
    pub(crate) _padding: i32,
    /// Elements along the two innermost axes.
    pub(crate) extents: [i32; 2],
    /// Units along them.
    pub(crate) counts: [i32; 2],
    /// For each axis, a multiplier and a shift that divide by the units in one of its steps.
    pub(crate) reciprocals: [[u32; 2]; MAX_RANK],
    pub(crate) team: Team,
}

/// How a reduction's threads find their terms. [`Head::units`] counts its teams.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Team {
    /// The low bits of a thread's number that give its chunk of results, its lane and its block.
    pub bits: [i32; 3],
    /// The terms that a thread adds in order.
    pub chain: i32,
    /// The units before the reduced axes.
    pub inner: i32,
    /// The units along them.
    pub terms: i32,
    /// How many teams lie along the first of those, and along the second.
    pub counts: [i32; 2],
    /// What divides by each count.
    pub reciprocals: [[u32; 2]; 2],
    /// The units along a row that have anything to store.
    pub stored: i32,
    /// Whether several axes are reduced. Otherwise an operand's chunks are [`Operand::term_step`] apart.
    pub has_many_axes: i32,
    /// How many fewer elements are then left in the row, after each chunk.
    pub left_step: i32,
    /// The index of the launch's first term, in each width.
    pub first: i32,
    pub wide_first: i64,
}

/// Where one input or output is.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub struct Operand {
    /// Where its buffer starts, in bytes.
    pub(crate) address: u64,
    /// Its bits, if it is a number. A short element is repeated to fill them.
    pub(crate) number: u64,
    /// A set of [`OperandFlag`]s.
    pub(crate) flags: i32,
    /// The index of its first element.
    pub(crate) start: i32,
    /// The stride within a chunk, and then that from row to row of a tile, from trip to trip of a loop, or between partial results.
    pub(crate) steps: [i32; 2],
    /// For each axis, how far a step lands from where the inner axes would have gone on.
    pub(crate) jumps: [i32; MAX_RANK],
    /// The stride from unit to unit of the innermost reduced axis.
    pub(crate) term_step: i32,
    pub(crate) _padding: i32,
}

/// Something that is true of an operand throughout a launch.
#[derive(Clone, Copy)]
pub(crate) enum OperandFlag {
    /// It is in [`Operand::number`], not in memory.
    Number = 1,
    /// A chunk's elements are adjacent.
    Dense = 2,
    /// A chunk's elements are all one.
    Repeated = 4,
    /// Its chunks run down a tile, not across. In a product, its second step is the shorter.
    Transposed = 8,
    /// What it gets is added to what it holds.
    Accumulates = 16,
}

/// An argument's parts, on the host.
pub(crate) struct Params<'a> {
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

pub(crate) const UNITS_AT: usize = offset_of!(Head, units);

pub(crate) const fn start_at(operand: usize) -> usize {
    operand_at(operand) + offset_of!(Operand, start)
}

pub(crate) const fn operand_at(operand: usize) -> usize {
    size_of::<Head>() + operand * size_of::<Operand>()
}

/// Records a read of a field of the [`Head`], or with `operand =>` of an [`Operand`].
macro_rules! param {
    ($operand:expr => $($field:tt)+) => {
        $crate::shapes::params::read($crate::shapes::params::operand_at($operand), |all: &$crate::shapes::params::Operand| &all.$($field)+)
    };
    ($($field:tt)+) => {
        $crate::shapes::params::read(0, |all: &$crate::shapes::params::Head| &all.$($field)+)
    };
}
pub(crate) use param;

pub(crate) fn read<All: Zeroable, T: Typed>(start: usize, field: impl Fn(&All) -> &T) -> Recorded<T> {
    let all = All::zeroed();
    Recorded::define(Expr::Param(start + std::ptr::from_ref(field(&all)).addr() - (&raw const all).addr()))
}

/// The low bits of an operand that is a number, as any type.
pub(crate) fn scalar(operand: usize, dtype: DType) -> ValueId {
    low_bits(operand_at(operand) + offset_of!(Operand, number), dtype)
}

/// One of the numbers that follow this many operands.
pub(crate) fn number(operands: usize, which: usize, dtype: DType) -> ValueId {
    low_bits(operand_at(operands) + 8 * which, dtype)
}

fn low_bits(offset: usize, dtype: DType) -> ValueId {
    if dtype.size() >= 4 {
        return builder::number(dtype, Expr::Param(offset));
    }
    cast(Unary::Convert, builder::number(DType::U32, Expr::Param(offset)), unsigned(dtype.size()))
}

/// An element of an operand.
pub(crate) fn location(operand: usize, index: Index, size: usize) -> Location {
    let buffer = if builder::is_replaced(address_at(operand)) {
        Buffer::At(param!(operand => address).0)
    } else {
        Buffer::Operand(operand)
    };
    Location { buffer, index: index.0, size }
}

pub(crate) fn has(operand: usize, wanted: OperandFlag) -> RecordedMask {
    (param!(operand => flags) & index(wanted as usize)).ne(index(0))
}

pub(crate) fn index(constant: usize) -> Index {
    Int::splat(constant as i64)
}
