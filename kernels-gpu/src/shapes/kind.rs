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
    /// A product with few rows or columns, as a sum for each result.
    Dots,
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
            OpCategory::Matmul => &[Self::Matmul, Self::Dots],
            _ => &[Self::Flat, Self::ShortRows, Self::Rows, Self::Tiles, Self::Strided],
        }
    }

    /// Whether it is one of a matrix product's.
    pub fn is_product(self) -> bool {
        matches!(self, Self::Matmul | Self::Dots)
    }

    /// Whether teams of threads share the terms of its reductions.
    pub(crate) fn has_teams(self) -> bool {
        matches!(self, Self::Sums | Self::WholeRows | Self::Dots)
    }

    /// The size of the element that fills a chunk. Where a graph reduces, its outputs may be stored too seldom to count. Its
    /// narrow inputs may then be most of the traffic, as weights beside an f32 vector are, so the widest take two accesses.
    pub(crate) fn widest(self, graph: &Graph) -> usize {
        let counted = if self.has_teams() { graph.inputs.len() } else { usize::MAX };
        let sizes = || graph.tensors().take(counted).map(DType::size);
        let widest = sizes().max().unwrap_or(4);
        if self.has_teams() && sizes().any(|size| size < widest) { widest / 2 } else { widest }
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
                "dot products",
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
