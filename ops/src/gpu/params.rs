use std::mem::offset_of;

use bytemuck::{Pod, Zeroable};
use skudo_sku::{DType, MAX_RANK};

use crate::{
    primitives::{Int, Lanes},
    record::{
        Expr, Type, Value,
        lanes::{Recorded, RecordedMask},
        tape,
    },
};

/// A count or an offset, in elements.
pub(super) type Index = Recorded<i32>;

/// Everything that a kernel is told besides its three buffers. Arrays of three are for `a`, `b` and the output.
///
/// A *unit* is what a shape numbers: an element, a chunk of a row, or a tile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct Params {
    /// The bits of `a`, `b` and the weight, where they are numbers. A short element is repeated to fill them.
    pub(super) numbers: [u64; 3],
    pub(super) units: i32,
    pub(super) rank: i32,
    /// A set of [`Trait`]s.
    pub(super) traits: [i32; 3],
    /// The index of each buffer's first element.
    pub(super) starts: [i32; 3],
    /// Elements along the two innermost axes.
    pub(super) extents: [i32; 2],
    /// Units along them.
    pub(super) counts: [i32; 2],
    /// The strides within a chunk, and within a tile from one chunk's row to the next.
    pub(super) steps: [[i32; 3]; 2],
    /// For each axis, a multiplier and a shift that divide by the units in one of its steps.
    pub(super) reciprocals: [[u32; 2]; MAX_RANK],
    /// For each axis, how far a step lands from where the inner axes would have gone on.
    pub(super) jumps: [[i32; 3]; MAX_RANK],
}

/// Something that is true of an operand throughout a launch.
#[derive(Clone, Copy)]
pub(super) enum Trait {
    /// It is in [`Params::numbers`], not in memory.
    Number = 1,
    /// A chunk's elements are adjacent.
    Dense = 2,
    /// A chunk's elements are all one.
    Repeated = 4,
    /// Its chunks run down a tile, not across.
    Transposed = 8,
    /// It is dense, and every chunk is aligned and lies wholly inside or outside. Only portable kernels read this.
    Whole = 16,
}

impl Params {
    /// Where the rank and each operand's traits lie. They choose a kernel's branches, and
    /// [`BoundDispatch::settings`](super::BoundDispatch::settings) lets a compiler know them.
    pub const SETTINGS: [usize; 4] = {
        let traits = offset_of!(Self, traits);
        [offset_of!(Self, rank), traits, traits + 4, traits + 8]
    };
}

/// Records a read of one field of [`Params`], or of one entry of an array there.
macro_rules! param {
    ($field:ident $([$row:expr] $([$column:expr])?)?) => {{
        let params: $crate::gpu::Params = bytemuck::Zeroable::zeroed();
        let entry = &params.$field $([$row] $([$column])?)?;
        $crate::gpu::params::read(entry, std::ptr::from_ref(entry).addr() - std::ptr::from_ref(&params).addr())
    }};
}
pub(super) use param;

pub(super) fn read<T: crate::record::lanes::Typed>(_entry: &T, offset: usize) -> Recorded<T> {
    Recorded::define(Expr::Param(offset))
}

/// The low bits of a number, as a 32- or 64-bit type.
pub(super) fn number(which: usize, dtype: DType) -> Value {
    tape::define(Type::Number(dtype), Expr::Param(offset_of!(Params, numbers) + 8 * which))
}

pub(super) fn has(operand: usize, wanted: Trait) -> RecordedMask {
    (param!(traits[operand]) & index(wanted as usize)).ne(index(0))
}

pub(super) fn index(constant: usize) -> Index {
    Int::splat(constant as i64)
}
