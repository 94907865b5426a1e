//! Shapes and strides. Strides count elements and may be negative or zero. A layout has no offset:
//! that belongs to a view, so one plan serves views that start anywhere.

use std::fmt;

use crate::{Axes, Error, MAX_RANK, Result};

/// A [`Layout`] or a [`DynLayout`].
pub trait AnyLayout: Copy + fmt::Debug + Into<DynLayout> + Send + Sync + sealed::Editable {
    /// The shape and strides, borrowed.
    fn axes(&self) -> Axes<'_>;
}

mod sealed {
    // Views trust a layout not to change once it is checked, so no other crate may supply one.
    pub trait Editable {
        fn parts(&mut self) -> (&mut [usize], &mut [isize]);
    }
}

/// A layout's shape and strides, to change.
pub fn edit(layout: &mut impl AnyLayout) -> (&mut [usize], &mut [isize]) {
    layout.parts()
}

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
    pub fn transpose(self, first: usize, second: usize) -> Result<Self> {
        transposed(self, first, second)
    }

    /// The same elements at a rank that is no lower, with leading axes of extent 1.
    #[inline]
    pub fn expand<const M: usize>(self) -> Layout<M> {
        const { assert!(N <= M, "an operand cannot have more axes than its plan") };
        let mut layout = Layout::scalar();
        layout.shape[M - N..].copy_from_slice(&self.shape);
        layout.strides[M - N..].copy_from_slice(&self.strides);
        layout
    }

    /// The shape and strides, borrowed.
    #[inline]
    pub fn axes(&self) -> Axes<'_> {
        Axes { shape: &self.shape, strides: &self.strides }
    }
}

impl<const N: usize> sealed::Editable for Layout<N> {
    fn parts(&mut self) -> (&mut [usize], &mut [isize]) {
        (&mut self.shape, &mut self.strides)
    }
}

impl<const N: usize> AnyLayout for Layout<N> {
    #[inline]
    fn axes(&self) -> Axes<'_> {
        self.axes()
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
    #[inline]
    pub fn new(shape: &[usize], strides: &[isize]) -> Result<Self> {
        if shape.len() != strides.len() {
            return Err(Error::StrideCount { rank: shape.len(), strides: strides.len() });
        }
        if shape.len() > MAX_RANK {
            return Err(Error::Rank { rank: shape.len() });
        }
        Ok(Axes { shape, strides }.into())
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
    pub fn transpose(self, first: usize, second: usize) -> Result<Self> {
        transposed(self, first, second)
    }

    /// The shape and strides, borrowed.
    #[inline]
    pub fn axes(&self) -> Axes<'_> {
        Axes { shape: self.shape(), strides: self.strides() }
    }
}

impl sealed::Editable for DynLayout {
    fn parts(&mut self) -> (&mut [usize], &mut [isize]) {
        (&mut self.shape[..self.rank], &mut self.strides[..self.rank])
    }
}

impl AnyLayout for DynLayout {
    #[inline]
    fn axes(&self) -> Axes<'_> {
        self.axes()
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

/// Gives axes, innermost first, strides that leave no gap. A shape that saturates them is refused on use.
#[inline]
fn pack_strides<'a>(axes: impl Iterator<Item = (&'a usize, &'a mut isize)>) {
    let mut step = 1isize;
    for (&extent, stride) in axes {
        *stride = step;
        step = step.saturating_mul(extent.try_into().unwrap_or(isize::MAX));
    }
}

/// The same elements with two axes swapped.
pub fn transposed<L: AnyLayout>(mut layout: L, first: usize, second: usize) -> Result<L> {
    let (shape, strides) = layout.parts();
    if first.max(second) >= shape.len() {
        return Err(Error::NoSuchAxis { axis: first.max(second), rank: shape.len() });
    }
    shape.swap(first, second);
    strides.swap(first, second);
    Ok(layout)
}

/// Gives a layout the strides that visit the elements of `own` in the same order, and says whether there are any. Both have
/// the same count of elements, which is not 0.
pub fn restride(layout: &mut impl AnyLayout, own: Axes<'_>) -> bool {
    let (shape, strides) = layout.parts();
    let mut old_axes = own.iter().rev().filter(|&(extent, _)| extent != 1);
    // The evenly spaced elements that no new axis has taken yet, and their stride.
    let (mut left, mut step) = (1usize, 1isize);
    for (&extent, stride) in shape.iter().zip(strides).rev() {
        while !left.is_multiple_of(extent) {
            match old_axes.next() {
                Some(old) if left == 1 => (left, step) = old,
                Some((more, apart)) if step.checked_mul(left as isize) == Some(apart) => left *= more,
                _ => return false,
            }
        }
        (*stride, step, left) = (step, step.saturating_mul(extent as isize), left / extent);
    }
    true
}
