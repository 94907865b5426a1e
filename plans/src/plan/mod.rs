//! `select` does everything that depends only on the op and the layouts. `run` checks and launches.

mod launch;
mod select;
mod typed;
mod untyped;

pub use typed::{BinaryCmpPlan, BinaryPlan};
pub use untyped::DynPlan;
