//! The vector loops of a reduction. Each keeps to the one order that `docs/reductions.md` defines.

mod columns;
mod combiner;
mod fused;
mod monoids;
mod rows;
mod searches;
mod stores;
mod totals;

pub use columns::{Terms, WIDEST_BLOCK};
pub use combiner::Combiner;
pub use fused::{Fusion, Fusions};
pub use rows::{RowLoop, Sweep};
