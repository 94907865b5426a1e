//! What a step that reduces says: how terms are combined, and over which axes.

use skudo_sku::{DType, Error, MAX_RANK, Result, Scalar};

/// Extents, with 1s in front to fill the rank.
pub type Shape = [usize; MAX_RANK];

/// A way to combine terms, in the one order that `docs/reductions.md` defines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Reduction {
    /// How two partial results become one.
    pub combine: Combine,
    /// The result's dtype, which has 32 or 64 bits. Sums and products of integers are unsigned.
    pub dtype: DType,
}

/// How a [`Reduction`] combines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Combine {
    /// By adding.
    Sum,
    /// By multiplying.
    Product,
    /// As `maximum`.
    Max,
    /// As `minimum`.
    Min,
    /// The terms are bools, and the result is the index of the first that is true.
    First,
}

impl Reduction {
    /// Term `i` of a block goes to lane `i % LANES`.
    pub const LANES: usize = 32;
    /// The terms that each lane of a block adds in order.
    pub const CHAIN: usize = 8;
    /// The terms in a block. Its lanes are folded in halves, and blocks are added pairwise.
    pub const BLOCK: usize = Self::LANES * Self::CHAIN;

    /// The terms' dtype.
    pub fn term(self) -> DType {
        if self.combine == Combine::First { DType::Bool } else { self.dtype }
    }

    /// The reduction that combines this one's partial results.
    #[must_use]
    pub fn of_partials(self) -> Self {
        if self.combine == Combine::First { Self { combine: Combine::Min, ..self } } else { self }
    }

    /// The bits of the result of no terms.
    pub fn identity(self) -> u64 {
        let [least, greatest] = match self.dtype.int_range() {
            Some((least, greatest)) => [least, greatest].map(Scalar::Int),
            None => [f64::NEG_INFINITY, f64::INFINITY].map(Scalar::Float),
        };
        let number = match self.combine {
            Combine::Sum => Scalar::Int(0),
            Combine::Product => Scalar::Int(1),
            Combine::Max => least,
            Combine::Min | Combine::First => greatest,
        };
        number.to_bits(self.dtype).expect("a dtype holds 0, 1 and its own bounds")
    }
}

/// The axes that a step reduces, which it leaves with an extent of 1. They become more definite on the way to a backend.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Over {
    /// Every axis.
    All,
    /// Axes as a host names them. Bit `n` of the first marks axis `n`, and of the second axis `-1 - n`.
    Named(u8, u8),
    /// The shape that the terms broadcast to. Bit `n` marks the axis that lies `n` before the last.
    Shaped(Shape, u8),
    /// The reduced axes of a backend's iteration space.
    Space,
}

impl Over {
    /// The last axis.
    pub const LAST: Self = Self::Named(0, 1);

    /// These axes. A negative one counts from the end.
    pub fn named(axes: &[isize]) -> Result<Self> {
        let mut sets = [0u8; 2];
        for &axis in axes {
            let (set, place) = if axis < 0 { (&mut sets[1], !axis) } else { (&mut sets[0], axis) };
            if place >= MAX_RANK as isize {
                return Err(Error::ReducedAxis { axis, rank: MAX_RANK });
            } else if *set >> place & 1 != 0 {
                return Err(Error::RepeatedAxis { axis });
            }
            *set |= 1 << place;
        }
        Ok(Self::Named(sets[0], sets[1]))
    }

    /// The axes of a tensor of this rank, marked as in [`Shaped`](Self::Shaped).
    pub fn marks(self, rank: usize) -> Result<u8> {
        let Self::Named(leading, trailing) = self else { return Ok(((1u16 << rank) - 1) as u8) };
        let beyond =
            |set: u8| set.checked_ilog2().map(|place| place as isize).filter(|&place| place >= rank as isize);
        if let Some(axis) = beyond(leading).or(beyond(trailing).map(|place| !place)) {
            return Err(Error::ReducedAxis { axis, rank });
        }
        let leading = leading.reverse_bits().unbounded_shr((MAX_RANK - rank) as u32);
        match (leading & trailing).checked_ilog2() {
            Some(place) => Err(Error::RepeatedAxis { axis: !(place as isize) }),
            None => Ok(leading | trailing),
        }
    }
}

/// A shape of any rank, at the full one.
pub fn padded(shape: &[usize]) -> Shape {
    let mut full = [1; MAX_RANK];
    full[MAX_RANK - shape.len()..].copy_from_slice(shape);
    full
}

/// The shape of a reduction's result.
pub fn collapsed(mut terms: Shape, marks: u8) -> Shape {
    let marked = terms.iter_mut().rev().enumerate().filter(|(depth, _)| marks >> depth & 1 != 0);
    marked.for_each(|(_, extent)| *extent = 1);
    terms
}

/// Marks the axes along which two shapes differ.
pub fn differences(first: &Shape, second: &Shape) -> u8 {
    first.iter().zip(second).fold(0, |marks, (first, second)| marks << 1 | u8::from(first != second))
}
