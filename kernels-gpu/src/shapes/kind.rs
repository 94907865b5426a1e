use std::fmt;

use skudo_graph::{Graph, Sku};
use skudo_sku::{DType, OpCategory};

/// Threads in every block.
pub const BLOCK_THREADS: usize = 256;

/// The widest access.
pub const CHUNK_BYTES: usize = 16;

/// A way to spread loops over threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LoopShape {
    /// One loop, whose operands are dense or scalars.
    Flat,
    /// Chunks that run on from one row into the next. A broadcast operand is gathered.
    ShortRows,
    /// Chunks within rows, whose operands are dense or repeat one element.
    Rows,
    /// Square tiles, with a transposed operand passing through shared memory.
    Tiles,
    /// One element a thread, with any strides.
    Strided,
    /// Terms, and their reduction.
    Sums,
    /// Rows, with any number of reductions along each.
    WholeRows,
    /// Many flat runs of a region.
    Batch,
    /// A part of a batch's table, written from the kernel's argument. It applies no graph.
    Upload,
    /// Square tiles of a matrix product, with both operands passing through shared memory.
    Matmul,
}

impl LoopShape {
    /// The most shapes that a SKU has.
    pub const MOST: usize = 5;

    /// The shapes that are precompiled for a SKU.
    pub fn precompiled(sku: &Sku) -> &'static [Self] {
        match sku.category {
            _ if sku.built_in.is_none() => &[],
            OpCategory::Gradient => &[Self::Rows],
            OpCategory::Reduction | OpCategory::Softmax | OpCategory::Normalization => &[Self::WholeRows],
            OpCategory::Matmul => &[Self::Matmul],
            _ => &[Self::Flat, Self::ShortRows, Self::Rows, Self::Tiles, Self::Strided],
        }
    }

    /// The size of the element that fills a chunk. Where a graph reduces, its outputs may be stored too seldom to count.
    pub(crate) fn widest(self, graph: &Graph) -> usize {
        let counted =
            if matches!(self, Self::Sums | Self::WholeRows) { graph.inputs.len() } else { usize::MAX };
        graph.tensors().take(counted).map(DType::size).max().unwrap_or(4)
    }

    /// Elements in a chunk.
    pub(crate) fn lanes(self, size: usize) -> usize {
        if self == Self::Strided { 1 } else { CHUNK_BYTES / size }
    }
}

impl fmt::Display for LoopShape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            [
                "contiguous",
                "short rows",
                "rows",
                "transposed",
                "strided",
                "sums",
                "whole rows",
                "batch",
                "upload",
                "tiles",
            ][*self as usize],
        )
    }
}

/// What a kernel may expect of its GPU and its compiler.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Dialect {
    /// IEEE 754 arithmetic, and a compiler that may take its time.
    Native,
    /// What WebGPU promises: 16 KiB of shared memory, looser arithmetic, and a compiler that runs on first use.
    Portable,
}
