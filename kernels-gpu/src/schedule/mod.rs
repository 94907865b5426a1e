//! The host's side of the loop shapes: which to use, with what parameters, and in how many launches.

mod bound;
mod choice;
mod launches;
mod matmul;
mod stages;
mod sums;
mod table;
mod whole_rows;
mod work;

pub use bound::{Bindings, BoundDispatch, BoundSchedule, Item, Limits, Place};
pub use launches::{Dispatch, Schedule};
pub use stages::{Reach, Stages};
pub use table::Table;
