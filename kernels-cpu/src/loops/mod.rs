//! Feeds any layout to an inner loop.
//!
//! The inner loop takes rows whose operands are dense or repeat one element. A flat run is one such row.
//! Everything else is cut into tiles, and an operand that a tile cannot read in place is first copied
//! into scratch memory that stays in cache. Those copies depend only on the element's size.

mod blocks;
mod casts;
mod compiled;

mod flat;
mod inner;
mod rows;
mod streamed;
mod tiled;
mod tiles;
mod tiling;

pub use blocks::{Truths, Values};

pub use flat::share_row;
pub use inner::InnerLoop;
pub use rows::{Form, Patch, Rows, Source};
use skudo_sku::{LoopNest, backend::Kernel};
pub use tiles::Tile;
pub use tiling::{Cut, Geometry, Tiling};

use crate::copy::Copier;

/// The kernel for this nest.
pub fn choose(inner: &'static InnerLoop, nest: &LoopNest, copier: Copier, threads: usize) -> Box<dyn Kernel> {
    match nest.flat_strides() {
        Some(strides) => Box::new(flat::Flat::new(inner, strides, nest.elements(), threads)),
        None => Box::new(tiled::Tiled::new(inner, nest, copier, threads)),
    }
}
