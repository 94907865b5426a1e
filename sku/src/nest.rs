//! Turns three layouts into the fewest loops that visit the same elements.
//!
//! Operands are broadcast to the output, axes of one element dropped, axes that the output walks
//! backwards reversed, the rest sorted by the output's stride, and neighbours that every operand
//! walks as one merged. So column-major operands get the same single loop as row-major ones.

use std::fmt;

use crate::{Axes, Error, MAX_RANK, Result};

/// The output's place in the arrays that hold something for `a`, `b` and the output.
pub const OUT: usize = 2;

/// One loop of a [`LoopNest`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    /// How many steps it takes.
    pub extent: usize,
    /// How many elements `a`, `b` and the output move at each step. The output's is positive.
    pub strides: [isize; 3],
}

impl Axis {
    /// A loop of one step, which changes nothing.
    pub const UNIT: Self = Self { extent: 1, strides: [0, 0, 1] };

    /// Whether one step of `outer` lands, for this operand, where this axis would go next.
    pub fn continues_into(&self, outer: &Self, operand: usize) -> bool {
        self.strides[operand].checked_mul(self.extent as isize) == Some(outer.strides[operand])
    }
}

/// Nested loops over two operands and an output: all that a backend needs to know of their layouts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LoopNest {
    rank: usize,
    axes: [Axis; MAX_RANK],
    starts: [isize; 3],
}

impl LoopNest {
    /// A single loop.
    pub fn single(axis: Axis) -> Self {
        let mut axes = [Axis::UNIT; MAX_RANK];
        axes[0] = axis;
        Self { rank: 1, axes, starts: [0; 3] }
    }

    /// The loops for `a`, `b` and the output, or `None` if an operand does not broadcast to the output.
    /// Each layout must have passed [`Axes::checked_len`].
    pub fn new(layouts: [Axes<'_>; 3]) -> Option<Self> {
        let out = layouts[OUT];
        if layouts.iter().any(|layout| layout.shape.len() > out.shape.len()) {
            return None;
        }
        let mut nest = Self { rank: 0, ..Self::single(Axis::UNIT) };
        let empty = out.shape.contains(&0);
        for (depth, &extent) in out.shape.iter().rev().enumerate() {
            let stride = |operand: usize| broadcast_stride(layouts[operand], depth, extent);
            let axis = Axis { extent, strides: [stride(0)?, stride(1)?, stride(OUT)?] };
            if extent > 1 && !empty {
                nest.insert(axis);
            }
        }
        nest.merge();
        nest.axes[0].extent *= usize::from(!empty);
        Some(nest)
    }

    /// The loops, innermost first. There is at least one.
    #[inline]
    pub fn axes(&self) -> &[Axis] {
        &self.axes[..self.rank]
    }

    /// How many elements from its index 0 each operand starts. Only reversed axes move it.
    #[inline]
    pub fn starts(&self) -> [isize; 3] {
        self.starts
    }

    /// The operands' strides, if this is one loop with a dense output and operands that are dense or do not move.
    pub fn flat_strides(&self) -> Option<[isize; 2]> {
        match self.axes() {
            &[Axis { strides: [a @ (0 | 1), b @ (0 | 1), 1], .. }] => Some([a, b]),
            _ => None,
        }
    }

    /// How many results the loops produce.
    pub fn elements(&self) -> usize {
        self.axes().iter().map(|axis| axis.extent).product()
    }

    fn insert(&mut self, mut axis: Axis) {
        if axis.strides[OUT] < 0 {
            for (start, stride) in self.starts.iter_mut().zip(&mut axis.strides) {
                *start += *stride * (axis.extent - 1) as isize;
                *stride = -*stride;
            }
        }
        let mut place = self.rank;
        while place > 0 && self.axes[place - 1].strides[OUT] > axis.strides[OUT] {
            self.axes[place] = self.axes[place - 1];
            place -= 1;
        }
        self.axes[place] = axis;
        self.rank += 1;
    }

    fn merge(&mut self) {
        let mut last = 0;
        for next in 1..self.rank {
            let outer = std::mem::replace(&mut self.axes[next], Axis::UNIT);
            if (0..3).all(|operand| self.axes[last].continues_into(&outer, operand)) {
                self.axes[last].extent *= outer.extent;
            } else {
                last += 1;
                self.axes[last] = outer;
            }
        }
        self.rank = last + 1;
    }
}

/// Shows the loops outermost first, as a shape and each operand's strides.
impl fmt::Display for LoopNest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let outermost_first = || self.axes().iter().rev();
        let shape: Vec<_> = outermost_first().map(|axis| axis.extent).collect();
        let [a, b, out] = [0, 1, OUT]
            .map(|operand| outermost_first().map(|axis| axis.strides[operand]).collect::<Vec<_>>());
        write!(f, "{shape:?}, with strides a {a:?}, b {b:?}, out {out:?}")
    }
}

/// An operand's stride along the output's axis that lies `depth` from the last.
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

    fn nest<const N: usize>(layouts: [Layout<N>; 3]) -> LoopNest {
        LoopNest::new(layouts.each_ref().map(Layout::axes)).unwrap()
    }

    #[test]
    fn any_shared_dense_order_becomes_one_loop() {
        let one_loop = [Axis { extent: 24, strides: [1; 3] }];
        assert_eq!(nest([Layout::contiguous([2, 3, 4]); 3]).axes(), one_loop);
        assert_eq!(nest([Layout::column_major([2, 3, 4]); 3]).axes(), one_loop);
        let reversed = nest([Layout::new([2, 3, 4], [-12, 1, -3]); 3]);
        assert_eq!((reversed.axes(), reversed.starts()), (&one_loop[..], [-21; 3]));
    }

    #[test]
    fn axes_merge_on_both_sides_of_a_broadcast() {
        let image = Layout::contiguous([8, 64, 28, 28]);
        let merged = nest([image, Layout::contiguous([1, 64, 1, 1]), image]);
        assert_eq!(
            merged.to_string(),
            "[8, 64, 784], with strides a [50176, 784, 1], b [0, 1, 0], out [50176, 784, 1]"
        );
    }
}
