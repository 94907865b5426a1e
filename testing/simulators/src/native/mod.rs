//! Runs HIP kernels by compiling their source, unchanged, as C++ for the host.
//!
//! `host.h` gives the source's macros their meaning. A kernel's pointers are the machine's addresses,
//! which every access hands back here to be checked and translated.

mod access;
mod block;
mod compiler;
mod program;
mod thread;

#[cfg(test)]
pub mod tests;

pub use compiler::compile;
pub use program::Program;
