//! Turns layouts into the fewest loops that visit the same elements.
//!
//! Operands are broadcast to the output, axes of one element dropped, axes that the output walks
//! backwards reversed, the rest sorted by the output's stride, and neighbours that every operand
//! walks as one merged. So column-major operands get the same single loop as row-major ones.

use std::fmt;

use crate::{Axes, Error, MAX_RANK, Result};

/// The output's place among the operands of one op: `a`, `b` and the output.
pub const OUT: usize = 2;

/// The most tensors that a fused region reads and writes, together.
pub const MAX_TENSORS: usize = 16;

/// A nest with room for a region's tensors.
pub type WideNest = LoopNest<MAX_TENSORS>;

/// One loop of a [`WideNest`].
pub type WideAxis = Axis<MAX_TENSORS>;

/// One loop of a [`LoopNest`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis<const N: usize = 3> {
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

/// Nested loops over at most `N` operands, inputs first: all that a backend needs to know of their layouts.
/// The first output leads: the loops follow its memory, forwards.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LoopNest<const N: usize = 3> {
    inputs: usize,
    operands: usize,
    rank: usize,
    axes: [Axis<N>; MAX_RANK],
    starts: [isize; N],
}

impl<const N: usize> LoopNest<N> {
    /// These loops as they are, innermost first. There are from 1 to [`MAX_RANK`].
    #[inline]
    pub fn of(loops: &[Axis<N>], inputs: usize, operands: usize) -> Self {
        let mut axes = [Axis::UNIT; MAX_RANK];
        axes[..loops.len()].copy_from_slice(loops);
        Self { inputs, operands, rank: loops.len(), axes, starts: [0; N] }
    }

    /// The loops for these layouts, or `None` if one does not broadcast to the first output's.
    /// Each must have passed [`Axes::checked_len`].
    #[inline]
    pub fn new(layouts: &[Axes<'_>], inputs: usize) -> Option<Self> {
        let lead = layouts[inputs];
        if layouts.iter().any(|layout| layout.shape.len() > lead.shape.len()) {
            return None;
        }
        let mut nest = Self::of(&[], inputs, layouts.len());
        let empty = lead.shape.contains(&0);
        for (depth, &extent) in lead.shape.iter().rev().enumerate() {
            let mut axis = Axis { extent, ..Axis::UNIT };
            for (stride, &layout) in axis.strides.iter_mut().zip(layouts) {
                *stride = broadcast_stride(layout, depth, extent)?;
            }
            if extent > 1 && !empty {
                nest.insert(axis);
            }
        }
        if nest.rank == 0 {
            nest.axes[0].extent = usize::from(!empty);
            nest.axes[0].strides[inputs..layouts.len()].fill(1);
        }
        nest.merge();
        Some(nest)
    }

    /// The same loops over some of the operands, of which the first `inputs` are inputs. `None` does not move.
    pub fn project<const M: usize>(&self, operands: &[Option<usize>], inputs: usize) -> LoopNest<M> {
        let pick = |values: [isize; N]| {
            std::array::from_fn(|place| operands.get(place).copied().flatten().map_or(0, |old| values[old]))
        };
        let axes = self.axes.map(|axis| Axis { extent: axis.extent, strides: pick(axis.strides) });
        let mut nest =
            LoopNest { inputs, operands: operands.len(), rank: self.rank, axes, starts: pick(self.starts) };
        nest.merge();
        nest
    }

    /// How many operands are inputs, which is also the place of the first output.
    #[inline]
    pub fn inputs(&self) -> usize {
        self.inputs
    }

    /// How many inputs and outputs there are.
    #[inline]
    pub fn operands(&self) -> usize {
        self.operands.min(N)
    }

    /// The loops, innermost first. There is at least one.
    #[inline]
    pub fn axes(&self) -> &[Axis<N>] {
        &self.axes[..self.rank]
    }

    /// How many elements from its index 0 each operand starts. Only reversed axes move it.
    #[inline]
    pub fn starts(&self) -> [isize; N] {
        self.starts
    }

    /// The strides, if this is one loop with dense outputs, and inputs that are dense or do not move.
    #[inline]
    pub fn flat_strides(&self) -> Option<[isize; N]> {
        let strides = self.axes[0].strides;
        let suits =
            |operand: usize| strides[operand] == 1 || (strides[operand] == 0 && operand < self.inputs);
        (self.rank == 1 && (0..self.operands()).all(suits)).then_some(strides)
    }

    /// How many results the loops produce.
    pub fn elements(&self) -> usize {
        self.axes().iter().map(|axis| axis.extent).product()
    }

    /// What messages call an operand.
    pub fn name(&self, operand: usize) -> String {
        match operand.checked_sub(self.inputs) {
            None => char::from(b'a' + operand as u8).to_string(),
            Some(0) => "out".to_owned(),
            Some(output) => format!("out{output}"),
        }
    }

    #[inline]
    fn insert(&mut self, mut axis: Axis<N>) {
        let lead = self.inputs;
        if axis.strides[lead] < 0 {
            for (start, stride) in self.starts.iter_mut().zip(&mut axis.strides) {
                *start += *stride * (axis.extent - 1) as isize;
                *stride = -*stride;
            }
        }
        let mut place = self.rank;
        while place > 0 && self.axes[place - 1].strides[lead] > axis.strides[lead] {
            self.axes[place] = self.axes[place - 1];
            place -= 1;
        }
        self.axes[place] = axis;
        self.rank += 1;
    }

    #[inline]
    fn merge(&mut self) {
        let mut last = 0;
        for next in 1..self.rank {
            let outer = std::mem::replace(&mut self.axes[next], Axis::UNIT);
            if (0..self.operands()).all(|operand| self.axes[last].continues_into(&outer, operand)) {
                self.axes[last].extent *= outer.extent;
            } else {
                last += 1;
                self.axes[last] = outer;
            }
        }
        self.rank = last + 1;
    }
}

impl LoopNest {
    /// The same loops, for code that serves regions too.
    pub fn widen(&self) -> WideNest {
        self.project(&[0, 1, OUT].map(Some), OUT)
    }
}

/// Shows the loops outermost first, as a shape and each operand's strides.
impl<const N: usize> fmt::Display for LoopNest<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let outermost_first = || self.axes().iter().rev();
        let shape: Vec<_> = outermost_first().map(|axis| axis.extent).collect();
        let strides = (0..self.operands).map(|operand| {
            let strides: Vec<_> = outermost_first().map(|axis| axis.strides[operand]).collect();
            format!("{} {strides:?}", self.name(operand))
        });
        write!(f, "{shape:?}, with strides {}", strides.collect::<Vec<_>>().join(", "))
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

    fn nest<const N: usize>(layouts: [Layout<N>; 3]) -> LoopNest {
        LoopNest::new(&layouts.each_ref().map(Layout::axes), OUT).unwrap()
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
