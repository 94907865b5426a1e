//! The CPU backend.
//!
//! Each op compiles to one inner loop for each instruction set, and `loops` cuts any layout into rows that those can
//! read. `kernels` runs a graph by calling them one after another, or as one generated loop, and `pool` spreads that
//! over threads.

mod backend;
mod buffer;
mod cache;
mod catalog;
mod combine;
mod copy;
mod cores;
mod helpers;
mod kernels;
mod loops;
mod matmul;
mod options;
mod pool;
mod simd;

pub use backend::CpuBackend;
pub use catalog::compile;
pub use helpers::lend_threads;
pub use options::{CpuOptions, Isa};
