//! Which shape suits an elementwise nest.

use skudo_sku::{DType, KernelSku, LoopNest, MAX_TENSORS, OUT, WideAxis, WideNest, graph::Graph};

use super::{Schedule, Shape, Work};
use crate::gpu::linear::SHORT_ROWS_RANK;

/// With fewer elements along an axis, most of a tile would be idle.
const LEAST_FOR_TILES: usize = 16;

impl Schedule {
    /// For one op, which has a kernel of every shape.
    pub fn of_sku(sku: &KernelSku, nest: &LoopNest) -> Self {
        let mut work = Work::new(nest.widen(), [sku.dtype.input, sku.dtype.input, sku.dtype.output], 1);
        work.scalar_repeater = u64::MAX / sku.scalar.truncate(u64::MAX);
        if !work.flat && !work.try_tiles() {
            work.shape = untiled_shape(work.nest.axes(), sku.dtype.input.size().max(sku.dtype.output.size()));
        }
        Self::new(work)
    }

    /// For a region. Rows serve every layout, so that one kernel is compiled, or two if an input is transposed.
    pub fn of_region(graph: &Graph, nest: &WideNest) -> Self {
        let mut work = Work { shape: Shape::Rows, ..Work::new(*nest, graph.tensors(), graph.numbers.len()) };
        work.try_tiles();
        Self::new(work)
    }

    /// For one member of a batch.
    pub fn of_member(graph: &Graph, nest: &WideNest) -> Self {
        Self::new(Work::new(*nest, graph.tensors(), graph.numbers.len()))
    }

    /// The kernels of a region that these strides may need, whatever the extents.
    pub fn region_shapes(nest: &WideNest) -> &'static [Shape] {
        if nest.axes().iter().any(|outer| turns(nest, outer)) {
            &[Shape::Rows, Shape::Tiles]
        } else {
            &[Shape::Rows]
        }
    }
}

impl Work {
    pub(super) fn new(nest: WideNest, dtypes: impl IntoIterator<Item = DType>, numbers: usize) -> Self {
        let mut sizes = [1; MAX_TENSORS];
        sizes.iter_mut().zip(dtypes).for_each(|(size, dtype)| *size = dtype.size());
        Self {
            shape: Shape::Flat,
            flat: nest.flat_strides().is_some(),
            nest,
            sizes,
            numbers,
            scalar_repeater: 1,
            turns: WideAxis::UNIT,
            traits: [0; MAX_TENSORS],
        }
    }

    /// If tiles suit, this moves the axis in which an input is dense next to the innermost.
    fn try_tiles(&mut self) -> bool {
        let mut axes = self.nest.axes().to_vec();
        let found = axes.iter().position(|outer| outer.extent >= LEAST_FOR_TILES && turns(&self.nest, outer));
        let Some(axis) = found.filter(|_| axes[0].extent >= LEAST_FOR_TILES) else { return false };
        axes[1..=axis].rotate_right(1);
        (self.shape, self.nest) =
            (Shape::Tiles, WideNest::of(&axes, self.nest.inputs(), self.nest.operands()));
        true
    }
}

fn turns(nest: &WideNest, outer: &WideAxis) -> bool {
    (0..nest.inputs()).any(|input| is_transposed(&nest.axes()[0], outer, input))
}

pub fn is_transposed(inner: &WideAxis, outer: &WideAxis, operand: usize) -> bool {
    inner.strides[operand].abs() > 1 && outer.strides[operand] == 1
}

fn untiled_shape(axes: &[WideAxis], size: usize) -> Shape {
    let inner = axes[0];
    let dense_output =
        inner.strides[OUT] == 1 && axes.windows(2).all(|pair| pair[0].continues_into(&pair[1], OUT));
    let plain_rows = inner.strides.iter().all(|stride| matches!(stride, 0 | 1));
    if plain_rows && inner.extent.is_multiple_of(Shape::Rows.lanes(size)) {
        Shape::Rows
    } else if dense_output && axes.len() <= SHORT_ROWS_RANK && (plain_rows || inner.extent < LEAST_FOR_TILES)
    {
        Shape::ShortRows
    } else {
        Shape::Strided
    }
}
