//! Shapes and strides. Strides count elements and may be negative or zero. A layout has no offset:
//! that belongs to a view, so one plan serves views that start anywhere.

use std::fmt;

use crate::{Error, Result};

/// The most axes that a tensor may have.
pub const MAX_RANK: usize = 8;

/// The shape and strides of a tensor of rank `N`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Layout<const N: usize> {
    shape: [usize; N],
    strides: [isize; N],
}

impl<const N: usize> Layout<N> {
    /// Any strides. They are checked when a view or a plan is made.
    #[inline]
    pub const fn new(shape: [usize; N], strides: [isize; N]) -> Self {
        const { assert!(N <= MAX_RANK, "a tensor has at most 8 axes") };
        Self { shape, strides }
    }

    /// Row-major order: the last axis is adjacent in memory.
    #[inline]
    pub fn contiguous(shape: [usize; N]) -> Self {
        let mut strides = [0; N];
        pack_strides(shape.iter().zip(&mut strides).rev());
        Self::new(shape, strides)
    }

    /// Column-major order: the first axis is adjacent in memory.
    pub fn column_major(shape: [usize; N]) -> Self {
        let mut strides = [0; N];
        pack_strides(shape.iter().zip(&mut strides));
        Self::new(shape, strides)
    }

    /// Stands for an operand that will be a number, or a tensor of one element.
    #[inline]
    pub const fn scalar() -> Self {
        Self::new([1; N], [0; N])
    }

    /// The extent of each axis.
    #[inline]
    pub const fn shape(&self) -> [usize; N] {
        self.shape
    }

    /// How many elements apart neighbours lie, along each axis.
    #[inline]
    pub const fn strides(&self) -> [isize; N] {
        self.strides
    }

    /// The same elements with two axes swapped.
    pub fn transpose(mut self, first: usize, second: usize) -> Result<Self> {
        swap_axes(&mut self.shape, &mut self.strides, first, second).map(|()| self)
    }

    /// The shape and strides, borrowed.
    #[inline]
    pub fn axes(&self) -> Axes<'_> {
        Axes { shape: &self.shape, strides: &self.strides }
    }
}

/// A [`Layout`] whose rank is a value.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct DynLayout {
    rank: usize,
    shape: [usize; MAX_RANK],
    strides: [isize; MAX_RANK],
}

impl DynLayout {
    /// Stands for an operand that will be a number, or a tensor of rank 0.
    pub const SCALAR: Self = Self { rank: 0, shape: [0; MAX_RANK], strides: [0; MAX_RANK] };

    /// Any strides, one for each axis.
    pub fn new(shape: &[usize], strides: &[isize]) -> Result<Self> {
        if shape.len() != strides.len() {
            return Err(Error::StrideCount { rank: shape.len(), strides: strides.len() });
        }
        let mut layout = Self::unstrided(shape)?;
        layout.strides[..shape.len()].copy_from_slice(strides);
        Ok(layout)
    }

    /// Row-major order: the last axis is adjacent in memory.
    pub fn contiguous(shape: &[usize]) -> Result<Self> {
        let mut layout = Self::unstrided(shape)?;
        pack_strides(shape.iter().zip(&mut layout.strides).rev());
        Ok(layout)
    }

    /// Column-major order: the first axis is adjacent in memory.
    pub fn column_major(shape: &[usize]) -> Result<Self> {
        let mut layout = Self::unstrided(shape)?;
        pack_strides(shape.iter().zip(&mut layout.strides));
        Ok(layout)
    }

    fn unstrided(shape: &[usize]) -> Result<Self> {
        let mut layout = Self { rank: shape.len(), ..Self::SCALAR };
        layout.shape.get_mut(..shape.len()).ok_or(Error::Rank { rank: shape.len() })?.copy_from_slice(shape);
        Ok(layout)
    }

    /// The extent of each axis.
    #[inline]
    pub fn shape(&self) -> &[usize] {
        &self.shape[..self.rank.min(MAX_RANK)]
    }

    /// How many elements apart neighbours lie, along each axis.
    #[inline]
    pub fn strides(&self) -> &[isize] {
        &self.strides[..self.rank.min(MAX_RANK)]
    }

    /// The same elements with two axes swapped.
    pub fn transpose(mut self, first: usize, second: usize) -> Result<Self> {
        swap_axes(&mut self.shape[..self.rank], &mut self.strides[..self.rank], first, second).map(|()| self)
    }

    /// The shape and strides, borrowed.
    #[inline]
    pub fn axes(&self) -> Axes<'_> {
        Axes { shape: self.shape(), strides: self.strides() }
    }
}

impl From<Axes<'_>> for DynLayout {
    #[inline(always)]
    fn from(axes: Axes<'_>) -> Self {
        let mut layout = Self { rank: axes.shape.len(), ..Self::SCALAR };
        // A fixed count of steps unrolls, so that a typed layout need not be in memory.
        for axis in 0..MAX_RANK {
            if let (Some(&extent), Some(&stride)) = (axes.shape.get(axis), axes.strides.get(axis)) {
                (layout.shape[axis], layout.strides[axis]) = (extent, stride);
            }
        }
        layout
    }
}

impl<const N: usize> From<Layout<N>> for DynLayout {
    #[inline]
    fn from(layout: Layout<N>) -> Self {
        layout.axes().into()
    }
}

impl fmt::Debug for DynLayout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.axes(), f)
    }
}

/// A borrowed layout of either kind, so that each check is written once.
#[derive(Clone, Copy, Debug)]
pub struct Axes<'a> {
    pub(crate) shape: &'a [usize],
    pub(crate) strides: &'a [isize],
}

impl<'a> Axes<'a> {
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

/// Gives axes, innermost first, strides that leave no gap. A shape that saturates them is refused on use.
#[inline]
fn pack_strides<'a>(axes: impl Iterator<Item = (&'a usize, &'a mut isize)>) {
    let mut step = 1isize;
    for (&extent, stride) in axes {
        *stride = step;
        step = step.saturating_mul(extent.try_into().unwrap_or(isize::MAX));
    }
}

fn swap_axes(shape: &mut [usize], strides: &mut [isize], first: usize, second: usize) -> Result<()> {
    if first.max(second) >= shape.len() {
        return Err(Error::NoSuchAxis { axis: first.max(second), rank: shape.len() });
    }
    shape.swap(first, second);
    strides.swap(first, second);
    Ok(())
}
