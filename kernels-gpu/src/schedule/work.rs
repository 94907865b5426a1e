//! What a schedule is asked to launch.

use std::ops::Range;

use skudo_graph::{Graph, Reduction};
use skudo_sku::{Axis, IterationSpace, MAX_RANK, OUT, limits::MAX_OPERANDS};

use crate::shapes::{BLOCK_THREADS, LoopShape, matmul, tiles};

/// The most elements that one launch has or spans. It leaves room in an i32 for a block that overshoots.
pub const LAUNCH_LIMIT: usize = 1 << 30;

/// The extents of one launch, innermost first.
pub type Extents = [usize; MAX_RANK];

/// Something for each operand.
pub type Each<T> = [T; MAX_OPERANDS];

#[derive(Clone, Debug)]
pub struct Work {
    pub shape: LoopShape,
    /// The loops that threads share, innermost first.
    pub axes: Vec<Axis>,
    pub inputs: usize,
    /// Bytes in an element of each operand.
    pub sizes: Vec<usize>,
    /// The size of the element that fills a chunk.
    pub widest: usize,
    /// Whether the length comes with each launch.
    pub flat: bool,
    pub numbers: usize,
    /// Multiplying a scalar's bits by this repeats them.
    pub scalar_repeater: u64,
    /// One more loop, which is never cut: a product's depth, or a reduction's groups.
    pub trips: Axis,
    /// Flags that the layouts do not show.
    pub flags: Each<i32>,
    pub team: TeamShape,
}

/// How the threads of a reduction share its terms.
#[derive(Clone, Debug, Default)]
pub struct TeamShape {
    /// Which axes are reduced. They are never cut.
    pub reduced: Range<usize>,
    /// A team has 2 to the power of these chunks of results, lanes and blocks.
    pub bits: [u32; 3],
    /// The terms that a thread adds in order.
    pub chain: usize,
    /// The terms that go to lanes before any are added pairwise: a block, or 1 if they are partial results.
    block: usize,
    /// The index of the first term.
    pub first: usize,
    /// Whether any output has the terms' shape.
    pub stores_terms: bool,
}

impl TeamShape {
    /// For chunks that hold so many terms, with so many `columns` of them side by side. A group has `at_most` terms.
    pub fn new(
        reduced: Range<usize>,
        terms: usize,
        in_a_chunk: usize,
        columns: usize,
        at_most: usize,
    ) -> Self {
        let lanes = (Reduction::LANES / in_a_chunk).min(terms.div_ceil(in_a_chunk).next_power_of_two());
        let (block, chain) = (Reduction::BLOCK, terms.min(Reduction::BLOCK).div_ceil(Reduction::LANES));
        let blocks = (BLOCK_THREADS / columns / lanes).min(at_most / block).max(1);
        Self {
            reduced,
            bits: [columns, lanes, blocks].map(usize::ilog2),
            chain,
            block,
            first: 0,
            stores_terms: false,
        }
    }

    /// How many chunks of results a team has side by side, if its terms are not adjacent.
    pub fn columns(space: &IterationSpace, chunk: usize) -> usize {
        /// This many make a whole line of the GPU's cache.
        const MOST: usize = 8;
        space.parallel[0].extent.div_ceil(chunk).next_power_of_two().min(MOST)
    }

    /// For partial results, which are only combined pairwise.
    pub fn of_partials(reduced: Range<usize>, columns: usize, at_most: usize) -> Self {
        let bits = [columns, 1, (BLOCK_THREADS / columns).min(at_most)].map(usize::ilog2);
        Self { reduced, bits, chain: 1, block: 1, first: 0, stores_terms: false }
    }

    /// The terms that a team takes at once.
    pub fn group_terms(&self) -> usize {
        self.block << self.bits[2]
    }
}

impl Work {
    pub fn new(graph: &Graph, shape: LoopShape, space: &IterationSpace) -> Self {
        let sizes: Vec<_> = graph.tensors().map(|dtype| dtype.size()).collect();
        Self {
            shape,
            axes: space.parallel.clone(),
            inputs: space.inputs,
            widest: shape.widest(graph),
            sizes,
            flat: space.is_flat(),
            numbers: graph.numbers.len(),
            scalar_repeater: graph.scalar.map_or(1, |scalar| u64::MAX / scalar.truncate(u64::MAX)),
            trips: Axis::UNIT,
            flags: [0; _],
            team: TeamShape::default(),
        }
    }

    /// The extents of one unit.
    #[inline]
    pub fn unit(&self) -> Extents {
        let mut unit = [1; MAX_RANK];
        match self.shape {
            shape if shape == LoopShape::Rows || shape.has_teams() => unit[0] = shape.lanes(self.widest),
            LoopShape::Tiles => unit[..2].fill(tiles::side(self.widest)),
            LoopShape::Matmul => unit[..2].fill(matmul::SIDE),
            _ => {}
        }
        unit
    }

    /// The units of one launch that lie before, along and after the reduced axes.
    pub fn units(&self, extents: &Extents) -> [usize; 3] {
        let (unit, Range { start, end }) = (self.unit(), self.team.reduced.clone());
        let count = |axes: Range<usize>| axes.map(|axis| extents[axis].div_ceil(unit[axis])).product();
        [0..start, start..end, end..MAX_RANK].map(count)
    }

    /// What a launch numbers: its units, or a reduction's teams.
    pub fn numbered(&self, extents: &Extents) -> usize {
        let [inner, _, outer] = self.units(extents);
        let groups = if self.shape == LoopShape::Sums { self.trips.extent } else { 1 };
        inner.div_ceil(1 << self.team.bits[0]) * groups * outer
    }

    /// An operand's strides along the two axes of its matrices.
    pub fn matrix_steps(&self, operand: usize) -> [isize; 2] {
        let axes = if operand == OUT {
            [&self.axes[0], &self.axes[1]]
        } else {
            [&self.axes[matmul::axis_of(operand)], &self.trips]
        };
        axes.map(|axis| axis.strides[operand])
    }
}

pub fn is_transposed(inner: &Axis, outer: &Axis, operand: usize) -> bool {
    inner.strides[operand].abs() > 1 && outer.strides[operand] == 1
}
