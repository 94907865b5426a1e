//! Feeds any layout to an inner loop.
//!
//! The inner loop takes rows whose operands are dense or repeat one element. A flat run is one such row.
//! Everything else is cut into tiles, and an operand that a tile cannot read in place is first copied
//! into scratch memory that stays in cache. Those copies depend only on the element's size.

mod blocks;
mod casts;
mod compiled;
mod general;
mod inner;
mod rows;
mod streamed;
mod tiles;
mod tiling;

pub use blocks::{Truths, Values};
pub use general::{GeneralLoop, MOST_SOURCES};
pub use inner::InnerLoop;
pub use rows::{Form, Rows, Source};
pub use tiles::{Copies, Tile};
pub use tiling::{Geometry, Tiling};
