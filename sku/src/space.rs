//! Turns layouts into the fewest loops that visit the same elements.
//!
//! Operands are broadcast to one shape, and axes of one element are dropped. Parallel axes may be visited in any order, so
//! they are sorted by one operand's strides, and reversed where it walks backwards. Reduced axes keep their logical order,
//! since that fixes the bits of a sum. Neighbours that every operand walks as one are merged, so column-major operands get
//! the same single loop as row-major ones.

use std::fmt;

use crate::{Axes, Error, Result, limits::MAX_OPERANDS};

/// One loop of an [`IterationSpace`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis<const N: usize = MAX_OPERANDS> {
    /// How many steps it takes.
    pub extent: usize,
    /// How many elements each operand moves at a step.
    pub strides: [isize; N],
}

impl<const N: usize> Axis<N> {
    /// A loop of one step, which changes nothing.
    pub const UNIT: Self = Self { extent: 1, strides: [0; N] };

    /// Whether one step of `outer` lands, for this operand, where this axis would go next.
    pub fn continues_into(&self, outer: &Self, operand: usize) -> bool {
        self.strides[operand].checked_mul(self.extent as isize) == Some(outer.strides[operand])
    }
}

/// Nested loops over some operands, inputs first: all that a backend needs to know of their layouts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IterationSpace {
    /// How many operands are inputs, which is also the place of the first output.
    pub inputs: usize,
    /// How many inputs and outputs there are.
    pub operands: usize,
    /// The loops whose results are independent, innermost first. There is at least one.
    pub parallel: Vec<Axis>,
    /// The loops that reductions run over, innermost first, in row-major order.
    pub reduced: Vec<Axis>,
}

impl IterationSpace {
    /// The loops over `shape`, and how many elements from its index 0 each operand starts. It is `None` if a layout does
    /// not broadcast to that shape.
    ///
    /// Bit `n` of `reduced` marks the axis that lies `n` before the last. The others follow the memory of operand `lead`.
    /// Each layout must have passed [`Axes::checked_len`].
    #[inline]
    pub fn new(
        shape: &[usize],
        layouts: &[Axes<'_>],
        inputs: usize,
        lead: usize,
        reduced: u8,
    ) -> Option<(Self, [isize; MAX_OPERANDS])> {
        if layouts.iter().any(|layout| layout.shape.len() > shape.len()) {
            return None;
        }
        let parallel = Vec::with_capacity(shape.len().max(1));
        let mut space = Self { inputs, operands: layouts.len(), parallel, reduced: Vec::new() };
        let (mut starts, empty) = ([0; MAX_OPERANDS], shape.contains(&0));
        for (depth, &extent) in shape.iter().rev().enumerate() {
            let mut axis = Axis { extent, ..Axis::UNIT };
            for (stride, &layout) in axis.strides.iter_mut().zip(layouts) {
                *stride = broadcast_stride(layout, depth, extent)?;
            }
            if extent == 1 || empty {
                continue;
            } else if reduced >> depth & 1 != 0 {
                space.reduced.push(axis);
                continue;
            } else if axis.strides[lead] < 0 {
                for (start, stride) in starts.iter_mut().zip(&mut axis.strides) {
                    *start += *stride * (extent - 1) as isize;
                    *stride = -*stride;
                }
            }
            let place = space.parallel.partition_point(|inner| inner.strides[lead] <= axis.strides[lead]);
            space.parallel.insert(place, axis);
        }
        if space.parallel.is_empty() {
            space.parallel.push(Axis { extent: usize::from(!empty), ..Axis::UNIT });
            space.parallel[0].strides[inputs..layouts.len()].fill(1);
        }
        space.merge();
        Some((space, starts))
    }

    /// Joins the neighbouring loops that every operand walks as one.
    #[inline]
    pub fn merge(&mut self) {
        for axes in [&mut self.parallel, &mut self.reduced] {
            axes.dedup_by(|outer, inner| {
                let joins = (0..self.operands).all(|operand| inner.continues_into(outer, operand));
                inner.extent *= if joins { outer.extent } else { 1 };
                joins
            });
        }
    }

    /// Whether this is one parallel loop, with dense outputs, and inputs that are dense or do not move.
    #[inline]
    pub fn is_flat(&self) -> bool {
        let ([Axis { strides, .. }], []) = (&self.parallel[..], &self.reduced[..]) else { return false };
        (0..self.operands)
            .all(|operand| strides[operand] == 1 || (strides[operand] == 0 && operand < self.inputs))
    }

    /// How many points the loops visit.
    #[inline]
    pub fn elements(&self) -> usize {
        self.parallel.iter().chain(&self.reduced).map(|axis| axis.extent).product()
    }

    /// How many terms each reduction has.
    pub fn terms(&self) -> usize {
        self.reduced.iter().map(|axis| axis.extent).product()
    }

    /// Whether the operands' memory runs along the innermost reduced axis, more than along any parallel one.
    pub fn has_adjacent_terms(&self) -> bool {
        self.parallel[0].extent == 1
            || self.reduced.first().is_some_and(|axis| self.spread(axis) <= self.spread(&self.parallel[0]))
    }

    /// Makes the parallel axis that memory runs along the innermost, if the terms are far apart.
    /// Sorting alone puts an axis that one operand repeats along there.
    pub fn lead_with_columns(&mut self) {
        let closest =
            (0..self.parallel.len()).min_by_key(|&axis| self.spread(&self.parallel[axis])).unwrap_or(0);
        if self.reduced.first().is_some_and(|terms| self.spread(terms) > 16) {
            self.parallel[..=closest].rotate_right(1);
        }
    }

    /// How far a step moves the operands before the last. Past a cache line, one stride is as bad as another.
    fn spread(&self, axis: &Axis) -> usize {
        axis.strides[..self.operands - 1].iter().map(|stride| stride.unsigned_abs().min(16)).sum()
    }
}

/// What messages call an operand, given how many are inputs.
pub fn operand_name(operand: usize, inputs: usize) -> String {
    match operand.checked_sub(inputs) {
        None => char::from(b'a' + operand as u8).to_string(),
        Some(0) => "out".to_owned(),
        Some(output) => format!("out{output}"),
    }
}

/// Shows the loops outermost first, as a shape and each operand's strides. Any reduced axes come last.
impl fmt::Display for IterationSpace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let outermost_first = || self.reduced.iter().chain(&self.parallel).rev();
        let shape: Vec<_> = outermost_first().map(|axis| axis.extent).collect();
        let strides = (0..self.operands).map(|operand| {
            let strides: Vec<_> = outermost_first().map(|axis| axis.strides[operand]).collect();
            format!("{} {strides:?}", operand_name(operand, self.inputs))
        });
        write!(f, "{shape:?}, with strides {}", strides.collect::<Vec<_>>().join(", "))?;
        if self.reduced.is_empty() { Ok(()) } else { write!(f, "; reduced axes: {}", self.reduced.len()) }
    }
}

/// An operand's stride along the output's axis that lies `depth` from the last.
#[inline]
fn broadcast_stride(operand: Axes<'_>, depth: usize, extent: usize) -> Option<isize> {
    match operand.shape.len().checked_sub(depth + 1).map(|axis| (operand.shape[axis], operand.strides[axis]))
    {
        None | Some((1, _)) => Some(0),
        Some((own, stride)) => (own == extent).then_some(stride),
    }
}

/// The shape of an elementwise result, by NumPy's rule: shapes align at their last axis, and a missing
/// axis or an extent of 1 stretches to match.
pub fn broadcast_shapes(a: &[usize], b: &[usize]) -> Result<Vec<usize>> {
    let (longer, shorter) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let mut shape = longer.to_vec();
    for (extent, &other) in shape.iter_mut().rev().zip(shorter.iter().rev()) {
        if *extent == 1 {
            *extent = other;
        } else if other != 1 && other != *extent {
            return Err(Error::Broadcast { a: a.to_vec(), b: b.to_vec() });
        }
    }
    Ok(shape)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Layout;

    fn space<const N: usize>(layouts: [Layout<N>; 3], reduced: u8) -> (String, isize) {
        let axes = layouts.each_ref().map(Layout::axes);
        let (space, starts) = IterationSpace::new(axes[0].shape, &axes, 2, 0, reduced).unwrap();
        (space.to_string(), starts[0])
    }

    #[test]
    fn any_shared_dense_order_becomes_one_loop() {
        let one_loop = "[24], with strides a [1], b [1], out [1]".to_owned();
        assert_eq!(space([Layout::column_major([2, 3, 4]); 3], 0), (one_loop.clone(), 0));
        assert_eq!(space([Layout::new([2, 3, 4], [-12, 1, -3]); 3], 0), (one_loop, -21));
    }

    #[test]
    fn reduced_axes_keep_their_order_and_direction() {
        let (terms, sums) = (Layout::new([2, 3, 4], [1, 2, -6]), Layout::contiguous([1, 3, 1]));
        let loops = "[3, 2, 4], with strides a [2, 1, -6], b [2, 1, -6], out [1, 0, 0]; reduced axes: 2";
        assert_eq!(space([terms, terms, sums], 0b101), (loops.to_owned(), 0));
    }
}
