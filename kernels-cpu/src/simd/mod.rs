//! The primitives, on `fearless_simd`'s vectors.

mod division;
mod level;
mod stored;
mod wide;

pub use level::{Baseline, Level, Vectorised, finish_streaming};
pub use stored::{Stored, masks_at_once};
pub use wide::{MaskOf, Wide, rarely};
