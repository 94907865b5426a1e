//! The GPU loop shapes, recorded like the formulas, so that a backend only has to print them.
//!
//! A thread works on a *chunk*: 16 bytes of adjacent elements. It moves a chunk in one access where that is
//! whole and aligned, and element by element where not, so any view is right and most are fast.
//!
//! Kernels take shapes as [`params`], and count in 32 bits. A [`Schedule`](crate::schedule::Schedule) fills those in, and
//! cuts larger work into several launches.

mod access;
pub(crate) mod batch;
mod chunk;
mod kernel;
mod kind;
pub(crate) mod linear;
pub(crate) mod matmul;
pub mod params;
mod rows;
mod subroutines;
mod sums;
mod team;
pub(crate) mod tiles;
mod totals;
pub(crate) mod walk;
pub(crate) mod whole_rows;
mod words;

pub use kernel::Kernel;
pub use kind::{BLOCK_THREADS, CHUNK_BYTES, Dialect, LoopShape};
