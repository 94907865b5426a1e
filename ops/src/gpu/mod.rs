//! The GPU loop shapes, recorded like the formulas, so that a backend only has to print them.
//!
//! A thread works on a *chunk*: 16 bytes of adjacent elements. It moves a chunk in one access where that is
//! whole and aligned, and element by element where not, so any view is right and most are fast.
//!
//! Kernels take shapes as [`Params`], and count in 32 bits. A [`Schedule`] fills those in, and cuts larger
//! work into several launches.

mod chunk;
mod linear;
mod params;
mod rows;
mod schedule;
mod tiles;
mod walk;
mod words;

use std::fmt;

pub use params::Params;
pub use schedule::{BoundDispatch, BoundSchedule, Dispatch, Limits, Schedule};

use crate::record::{Program, Recipe, tape};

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
}

impl Shape {
    /// Every shape, in the order of their numbers.
    pub const ALL: [Self; 5] = [Self::Flat, Self::ShortRows, Self::Rows, Self::Tiles, Self::Strided];

    /// Elements in a chunk.
    fn lanes(self, size: usize) -> usize {
        if self == Self::Strided { 1 } else { CHUNK_BYTES / size }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["contiguous", "short rows", "rows", "transposed", "strided"][*self as usize])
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

/// One formula inside one loop shape.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Kernel {
    /// What each thread does.
    pub program: Program,
    /// The size of [`Buffer::Shared`](crate::record::Buffer::Shared).
    pub shared_bytes: usize,
    /// Whether its float arithmetic may be as loose as [`Variant::relaxed_ulp`](crate::table::Variant::relaxed_ulp) allows.
    pub relaxed: bool,
}

impl Kernel {
    /// Records a kernel.
    pub fn record(recipe: &Recipe, shape: Shape, dialect: Dialect) -> Self {
        let size = recipe.stored.size();
        let chunks = chunk::Chunks::new(recipe, shape.lanes(size), dialect);
        let program = tape::capture(|| {
            match shape {
                Shape::Flat | Shape::ShortRows => linear::record(&chunks, shape),
                Shape::Rows | Shape::Strided => rows::record(&chunks),
                Shape::Tiles => tiles::record(&chunks),
            }
            None
        });
        let shared_bytes = if shape == Shape::Tiles { tiles::shared_bytes(size, dialect) } else { 0 };
        Self { program, shared_bytes, relaxed: chunks.is_relaxed() }
    }
}
