//! The primitives, on `fearless_simd`'s vectors.

mod convert;
mod division;
mod level;
mod stored;
mod truths;
mod wide;

pub use convert::{Convert, convert, converted_at_once};
pub use level::{Baseline, Level, Vectorised, finish_streaming};
pub use stored::Stored;
pub use truths::{masks_at_once, truths};
pub use wide::{Lane, MaskOf, Wide, rarely};
