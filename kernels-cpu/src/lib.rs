//! The CPU backend.
//!
//! Each op compiles to one inner loop for each instruction set, and `loops` cuts any layout into rows that those can
//! read. `kernels` runs a graph by calling them one after another, on strips that stay in cache, and `pool` spreads that
//! over threads.

mod backend;
mod buffer;
mod cache;
mod catalog;
mod combine;
mod copy;
mod cores;
mod kernels;
mod loops;
mod matmul;
mod options;
mod pool;
mod simd;

pub use backend::CpuBackend;
pub use catalog::compile;
pub use options::{CpuOptions, Isa};
