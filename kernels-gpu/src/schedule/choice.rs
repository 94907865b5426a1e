//! Which loop shape suits an elementwise job.

use skudo_graph::{Graph, backend::Job};
use skudo_sku::{Axis, IterationSpace};

use super::{
    Schedule,
    work::{Work, is_transposed},
};
use crate::shapes::{LoopShape, linear::SHORT_ROWS_RANK};

/// With fewer elements along an axis, most of a tile would be idle.
const LEAST_FOR_TILES: usize = 16;

impl Schedule {
    /// For a job with no reduction.
    pub fn of(job: &Job<'_>) -> Self {
        Self::elementwise(
            job.graph,
            job.space,
            job.sku.is_some_and(|sku| LoopShape::precompiled(sku).len() > 1),
        )
    }

    /// For one member of a batch that a table launches.
    pub fn of_member(job: &Job<'_>) -> Self {
        Self::new(Work::new(job.graph, LoopShape::Flat, job.space))
    }

    /// Where only some shapes are precompiled, rows serve every layout. So one kernel is compiled, or two if an input
    /// is transposed.
    pub(super) fn elementwise(graph: &Graph, space: &IterationSpace, has_every_shape: bool) -> Self {
        let mut work = Work::new(graph, LoopShape::Rows, space);
        let found = work
            .axes
            .iter()
            .position(|outer| outer.extent >= LEAST_FOR_TILES && has_transposed_input(space, outer));
        if let Some(axis) = found.filter(|_| work.axes[0].extent >= LEAST_FOR_TILES) {
            work.axes[1..=axis].rotate_right(1);
            work.shape = LoopShape::Tiles;
        } else if has_every_shape {
            work.shape = if work.flat { LoopShape::Flat } else { untiled_shape(&work) };
        }
        Self::new(work)
    }

    /// The kernels of a region that these strides may need, whatever the extents.
    pub fn region_shapes(space: &IterationSpace) -> &'static [LoopShape] {
        if space.parallel.iter().any(|outer| has_transposed_input(space, outer)) {
            &[LoopShape::Rows, LoopShape::Tiles]
        } else {
            &[LoopShape::Rows]
        }
    }
}

fn has_transposed_input(space: &IterationSpace, outer: &Axis) -> bool {
    (0..space.inputs).any(|input| is_transposed(&space.parallel[0], outer, input))
}

fn untiled_shape(&Work { ref axes, inputs: output, widest, .. }: &Work) -> LoopShape {
    let inner = axes[0];
    let dense_output =
        inner.strides[output] == 1 && axes.windows(2).all(|pair| pair[0].continues_into(&pair[1], output));
    let plain_rows = inner.strides.iter().all(|stride| matches!(stride, 0 | 1));
    if plain_rows && inner.extent.is_multiple_of(LoopShape::Rows.lanes(widest)) {
        LoopShape::Rows
    } else if dense_output && axes.len() <= SHORT_ROWS_RANK && (plain_rows || inner.extent < LEAST_FOR_TILES)
    {
        LoopShape::ShortRows
    } else {
        LoopShape::Strided
    }
}
