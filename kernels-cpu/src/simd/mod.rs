//! The primitives, on `fearless_simd`'s vectors.

mod division;
mod level;
mod stored;
mod wide;

pub use level::{Baseline, Level, Vectorised, finish_streaming};
pub use stored::Stored;
pub use wide::{MaskOf, Wide};

/// The widest block that an inner loop reads or writes at once: two AVX-512 registers.
pub const MAX_BLOCK_BYTES: usize = 128;
