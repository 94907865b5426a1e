use std::fmt;

use skudo_graph::Sku;
use skudo_sku::OpCategory;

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
            OpCategory::Matmul => &[Self::Matmul],
            _ => &[Self::Flat, Self::ShortRows, Self::Rows, Self::Tiles, Self::Strided],
        }
    }

    /// The size of the element that fills a chunk, given each operand's. A reduction's result is stored too seldom to count.
    pub(crate) fn widest(self, sizes: &[usize]) -> usize {
        sizes.iter().rev().skip(usize::from(self == Self::Sums)).copied().max().unwrap_or(1)
    }

    /// Elements in a chunk.
    pub(crate) fn lanes(self, size: usize) -> usize {
        if self == Self::Strided { 1 } else { CHUNK_BYTES / size }
    }
}

impl fmt::Display for LoopShape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            ["contiguous", "short rows", "rows", "transposed", "strided", "sums", "batch", "upload", "tiles"]
                [*self as usize],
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
