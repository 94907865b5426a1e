//! The GPU loop shapes, recorded like the formulas, so that a backend only has to print them.
//!
//! A thread works on a *chunk*: 16 bytes of adjacent elements. It moves a chunk in one access where that is
//! whole and aligned, and element by element where not, so any view is right and most are fast.
//!
//! Kernels take shapes as [`params`], and count in 32 bits. A [`Schedule`] fills those in, and cuts larger
//! work into several launches.

mod access;
mod batch;
mod chunk;
mod linear;
mod matmul;
pub mod params;
mod rows;
mod schedule;
mod sums;
mod tiles;
mod walk;
mod words;

use std::fmt;

pub use batch::Table;
pub use schedule::{
    Bindings, BoundDispatch, BoundSchedule, Dispatch, Item, Limits, Place, Routing, Schedule, Stages,
};
use skudo_sku::{DType, graph::Graph};

use self::params::Index;
use crate::{
    OpKind,
    record::{Expr, Program, Recipe, tape},
    table::variants,
};

/// Threads in every block.
pub const BLOCK_THREADS: usize = 256;

/// The widest access.
const CHUNK_BYTES: usize = 16;

/// A way to spread a nest of loops over threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shape {
    /// One loop, whose operands are dense or scalars.
    Flat,
    /// Chunks that run on from one row into the next. A broadcast operand is gathered.
    ShortRows,
    /// Chunks within rows, whose operands are dense or repeat one element.
    Rows,
    /// Square tiles, with a transposed operand turned in shared memory.
    Tiles,
    /// One element a thread, with any strides.
    Strided,
    /// A gradient's terms, and their sums along stretches of an axis.
    Sums,
    /// Sums of such sums.
    Totals,
    /// Many flat runs of a region.
    Batch,
    /// A part of a batch's table, written from the kernel's argument. It applies no graph.
    Upload,
    /// Square tiles of a matrix product, with both operands passing through shared memory.
    Matmul,
}

impl Shape {
    /// The most shapes that an op has.
    pub const MOST: usize = 5;

    /// The shapes that are precompiled for an op.
    pub fn of(op: OpKind) -> &'static [Self] {
        match op {
            OpKind::Gradient(_) => &[Self::Sums, Self::Totals],
            OpKind::Matmul => &[Self::Matmul],
            _ => &[Self::Flat, Self::ShortRows, Self::Rows, Self::Tiles, Self::Strided],
        }
    }

    /// Elements in a chunk.
    fn lanes(self, size: usize) -> usize {
        if matches!(self, Self::Strided | Self::Totals) { 1 } else { CHUNK_BYTES / size }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(
            [
                "contiguous",
                "short rows",
                "rows",
                "transposed",
                "strided",
                "sums",
                "totals",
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

/// One formula or region inside one loop shape.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Kernel {
    /// What each thread does.
    pub program: Program,
    /// The size of [`Buffer::Shared`](crate::record::Buffer::Shared).
    pub shared_bytes: usize,
    /// How many buffers it has.
    pub operands: usize,
    /// The size of its argument, in 8-byte words.
    pub argument_words: usize,
}

impl Kernel {
    /// Records one of the [shapes](Shape::of) of a row of the op table.
    pub fn of_sku(row: usize, shape: Shape, dialect: Dialect) -> Self {
        let variant = &variants()[row];
        match variant.op {
            OpKind::Gradient(kind) => {
                Self::capture(sums::OPERANDS, 1, 0, || sums::record(kind, variant.dtype, shape, dialect))
            }
            OpKind::Matmul => {
                Self::capture(3, 0, matmul::SHARED_BYTES, || matmul::record(variant.dtype, dialect))
            }
            _ => Self::elementwise(&Recipe::graph(row), shape, dialect, Some(variant.scalar)),
        }
    }

    /// Records a region.
    pub fn of_region(graph: &Graph, shape: Shape, dialect: Dialect) -> Self {
        Self::elementwise(graph, shape, dialect, None)
    }

    fn elementwise(graph: &Graph, shape: Shape, dialect: Dialect, scalar: Option<DType>) -> Self {
        let size = graph.tensors().map(DType::size).max().unwrap_or(1);
        let widest = words::Words { size, lanes: shape.lanes(size) };
        let chunks = &chunk::Chunks { graph, dialect, widest, scalar };
        let (operands, numbers) = (chunks.operands(), graph.numbers.len());
        match shape {
            Shape::Batch => Self::capture(operands, 0, 0, || batch::record(chunks)),
            Shape::Upload => Self::capture(1, batch::UPLOAD_WORDS, 0, batch::record_upload),
            Shape::Flat | Shape::ShortRows => Self::capture(operands, numbers, 0, || {
                linear::record(chunks, shape, Index::define(Expr::Block))
            }),
            Shape::Tiles => {
                let shared_bytes = tiles::shared_bytes(chunks.widest.size, dialect);
                Self::capture(operands, numbers, shared_bytes, || tiles::record(chunks))
            }
            _ => Self::capture(operands, numbers, 0, || rows::record(chunks)),
        }
    }

    fn capture(operands: usize, numbers: usize, shared_bytes: usize, body: impl FnOnce()) -> Self {
        let program = tape::capture(|| {
            body();
            None
        });
        Self { program, shared_bytes, operands, argument_words: params::words(operands, numbers) }
    }
}
