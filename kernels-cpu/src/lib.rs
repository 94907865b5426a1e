//! The CPU backend.
//!
//! Each SKU compiles to one inner loop for each instruction set. Everything else is shared: `loops` cuts
//! any layout into rows that the inner loop can read, `fused` chains inner loops over
//! pieces that stay in cache, and `crew` spreads them over threads.

mod backend;
mod buffer;
mod cache;
mod catalog;
mod copy;
mod cores;
mod crew;
mod fused;
mod loops;
mod matmul;
mod options;
mod simd;

pub use backend::CpuBackend;
pub use options::{CpuOptions, Isa};
