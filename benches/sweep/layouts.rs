//! The families of layouts.

use std::fmt;

use skudo::{DynLayout, Result};

/// A layout, and the offset of its index 0.
pub type View = (DynLayout, usize);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Family {
    Contiguous,
    ScalarA,
    ScalarB,
    Row,
    Column,
    Outer,
    Transposed,
    BothTransposed,
    Reversed,
    StridedInput,
    StridedOutput,
    InPlace,
    Misaligned,
    ShortRow(usize),
    ShortColumn(usize),
    ShortTransposed(usize),
}

use Family::*;

impl Family {
    /// All families, with short rows of these lengths.
    pub fn with_rows_of(lengths: impl IntoIterator<Item = usize>) -> Vec<Self> {
        let broadcast = [Contiguous, ScalarA, ScalarB, Row, Column, Outer];
        let strided =
            [Transposed, BothTransposed, Reversed, StridedInput, StridedOutput, InPlace, Misaligned];
        let short = |len| [ShortRow(len), ShortColumn(len), ShortTransposed(len)];
        broadcast.into_iter().chain(strided).chain(lengths.into_iter().flat_map(short)).collect()
    }

    /// Whether it only makes sense with two operands.
    pub fn needs_b(self) -> bool {
        matches!(self, ScalarA | ScalarB | Outer | BothTransposed)
    }

    pub fn broadcasts(self) -> bool {
        matches!(self, ScalarA | ScalarB | Row | Column | Outer | ShortRow(_) | ShortColumn(_))
    }

    /// The most elements that any family's view of about `len` elements reaches over.
    pub fn reach(len: usize) -> usize {
        2 * len + 32
    }

    /// The views of `a`, `b` and the output, with about `len` results. An op on one operand reads it as `b`.
    pub fn views(self, len: usize) -> Result<[View; 3]> {
        // Odd, so that rows do not start on cache lines.
        let odd_at_most = |extent: usize| extent.saturating_sub(1) | 1;
        let columns = match self {
            ShortRow(columns) | ShortColumn(columns) | ShortTransposed(columns) => columns,
            _ => odd_at_most(len.isqrt()),
        };
        let rows = odd_at_most(len / columns);
        let dense = |shape: &[usize]| DynLayout::contiguous(shape).map(|layout| (layout, 0));
        let (flat, matrix, scalar) = (dense(&[len])?, dense(&[rows, columns])?, (DynLayout::SCALAR, 0));
        let transposed = (DynLayout::column_major(&[rows, columns])?, 0);
        let every_other = (DynLayout::new(&[len], &[2])?, 0);
        Ok(match self {
            Contiguous | InPlace => [flat; 3],
            ScalarA => [scalar, flat, flat],
            ScalarB => [flat, scalar, flat],
            Row | ShortRow(_) => [matrix, dense(&[columns])?, matrix],
            Column | ShortColumn(_) => [matrix, dense(&[rows, 1])?, matrix],
            Outer => [dense(&[rows, 1])?, dense(&[columns])?, matrix],
            Transposed | ShortTransposed(_) => [matrix, transposed, matrix],
            BothTransposed => [transposed, transposed, matrix],
            Reversed => [flat, (DynLayout::new(&[len], &[-1])?, len - 1), flat],
            StridedInput => [flat, every_other, flat],
            StridedOutput => [flat, flat, every_other],
            Misaligned => [(flat.0, 1), (flat.0, 2), (flat.0, 3)],
        })
    }
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Contiguous => f.pad("contiguous"),
            ScalarA => f.pad("scalar-a"),
            ScalarB => f.pad("scalar-b"),
            Row => f.pad("row"),
            Column => f.pad("column"),
            Outer => f.pad("outer"),
            Transposed => f.pad("transposed"),
            BothTransposed => f.pad("both-transposed"),
            Reversed => f.pad("reversed"),
            StridedInput => f.pad("strided-input"),
            StridedOutput => f.pad("strided-output"),
            InPlace => f.pad("in-place"),
            Misaligned => f.pad("misaligned"),
            ShortRow(len) => f.pad(&format!("row-{len}")),
            ShortColumn(len) => f.pad(&format!("column-{len}")),
            ShortTransposed(len) => f.pad(&format!("transposed-{len}")),
        }
    }
}
