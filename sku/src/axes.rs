//! A borrowed layout, and which memory it touches. Every unchecked access in a kernel rests on these checks.

use std::fmt;

use crate::{DType, Error, MAX_RANK, Result};

/// A borrowed layout of either kind, so that each check is written once.
#[derive(Clone, Copy, Debug)]
pub struct Axes<'a> {
    pub(crate) shape: &'a [usize],
    pub(crate) strides: &'a [isize],
}

impl<'a> Axes<'a> {
    /// The layout of rank 0.
    pub const SCALAR: Self = Self { shape: &[], strides: &[] };

    /// The layout of a slice.
    #[inline]
    pub fn flat(len: &'a usize) -> Self {
        Self { shape: std::slice::from_ref(len), strides: &[1] }
    }

    /// The count of elements, if they are in row-major order with no gap.
    #[inline]
    pub fn dense_len(self) -> Option<usize> {
        if self.shape.contains(&0) {
            return Some(0);
        }
        self.iter().rev().try_fold(1usize, |len, (extent, stride)| {
            len.checked_mul(extent).filter(|_| extent == 1 || stride == len as isize)
        })
    }

    /// The extent of each axis.
    #[inline]
    pub fn shape(self) -> &'a [usize] {
        self.shape
    }

    /// How many elements apart neighbours lie, along each axis.
    #[inline]
    pub fn strides(self) -> &'a [isize] {
        self.strides
    }

    /// Each axis's extent and stride, outermost first.
    #[inline]
    pub fn iter(self) -> impl DoubleEndedIterator<Item = (usize, isize)> + 'a {
        self.shape.iter().zip(self.strides).map(|(&extent, &stride)| (extent, stride))
    }

    /// Whether both put the same elements in the same places. The stride of an axis with no second
    /// element leads nowhere, and libraries disagree on it, so it is not compared.
    #[inline(always)]
    pub fn same_as(self, other: Self) -> bool {
        let pairs = || self.iter().zip(other.iter());
        let equivalent = || {
            let is_empty = self.iter().any(|(extent, _)| extent == 0);
            pairs()
                .all(|(ours, theirs)| ours.0 == theirs.0 && (ours.1 == theirs.1 || ours.0 == 1 || is_empty))
        };
        self.shape.len() == other.shape.len()
            && (pairs().all(|(ours, theirs)| ours == theirs) || equivalent())
    }
}

impl fmt::Display for Axes<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "shape {:?} with strides {:?}", self.shape, self.strides)
    }
}

impl Axes<'_> {
    /// The number of elements, once it is sure that neither it nor any distance in bytes overflows an `isize`.
    #[inline]
    pub fn checked_len(self, dtype: DType) -> Result<usize> {
        self.measure(dtype).map(|footprint| footprint.len)
    }

    /// Checks that every element lies in a buffer of `buffer` elements, when index 0 is at `offset`.
    #[inline]
    pub fn check_inside(self, dtype: DType, offset: usize, buffer: usize) -> Result<()> {
        let Footprint { len, before, after } = self.measure(dtype)?;
        if len == 0 || (before <= offset && offset < buffer && after < buffer - offset) {
            return Ok(());
        }
        let (first, last) = (offset as i128 - before as i128, offset as i128 + after as i128);
        Err(Error::OutOfBounds { layout: self.to_string(), offset, first, last, buffer })
    }

    /// Checks that no two indices share an element: each stride must step past all that the smaller
    /// strides span. Axes that interleave without meeting are refused too, as telling them apart is NP-hard.
    #[inline]
    pub fn check_no_overlap(self) -> Result<()> {
        if self.dense_len().is_some() {
            return Ok(());
        }
        let mut steps = [(0, 0); MAX_RANK];
        let steps = &mut steps[..self.shape.len()];
        for (step, (extent, stride)) in steps.iter_mut().zip(self.iter().rev()) {
            *step = (stride.unsigned_abs(), extent);
        }
        steps.sort_unstable();
        let mut span = 0usize;
        for &(stride, extent) in steps.iter().filter(|(_, extent)| *extent > 1) {
            if stride <= span && !self.shape.contains(&0) {
                return Err(Error::OverlappingOutput { layout: self.to_string() });
            }
            span = span.saturating_add(stride.saturating_mul(extent - 1));
        }
        Ok(())
    }

    #[inline(always)]
    fn measure(self, dtype: DType) -> Result<Footprint> {
        if self.shape.contains(&0) {
            return Ok(Footprint { len: 0, before: 0, after: 0 });
        }
        let mut total = Footprint { len: 1, before: 0, after: 0 };
        for (extent, stride) in self.iter() {
            total.len = total.len.saturating_mul(extent);
            let side = if stride < 0 { &mut total.before } else { &mut total.after };
            *side = side.saturating_add(stride.unsigned_abs().saturating_mul(extent - 1));
        }
        let largest = total.len.max(total.before.saturating_add(total.after));
        if largest.saturating_mul(dtype.size()) >= isize::MAX as usize {
            return Err(self.too_large(dtype));
        }
        Ok(total)
    }

    #[cold]
    fn too_large(self, dtype: DType) -> Error {
        Error::TooLarge { layout: self.to_string(), dtype }
    }
}

struct Footprint {
    len: usize,
    /// How many elements below index 0 the lowest one lies.
    before: usize,
    /// How many elements above index 0 the highest one lies.
    after: usize,
}
