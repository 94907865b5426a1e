//! A graph that reduces along rows, in one pass over memory.
//!
//! A *tile* is some whole rows of terms, whose values all stay in cache while the graph's steps run on them one after
//! another. Rows of a few terms are laid out down the tile, so that vectors run across many rows. A row that is too long
//! to keep is swept once for each reduction, a *strip* at a time, and its values are worked out again in each sweep.

mod call;
mod kernel;
mod layout;
mod lower;
mod program;

pub use kernel::ByRows;
