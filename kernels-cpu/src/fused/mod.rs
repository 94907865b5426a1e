//! Regions, batches and gradients. Each runs the SKUs' own inner loops, one after another, on pieces that stay in
//! the first cache. So fusing compiles nothing, and gives the bits of the single ops.

mod batch;
mod gradient;
mod links;
mod pieces;
mod region;
mod steps;
mod summing;
mod sums;

pub use batch::Batch;
pub use gradient::gradient;
pub use region::Region;
pub use sums::{AddPlane, adders};
