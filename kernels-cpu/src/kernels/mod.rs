//! Runs a graph over an iteration space. The ops' own inner loops are called one after another, on strips that stay in
//! the first cache. So fusing compiles nothing, and gives the bits of the single ops.

mod by_rows;
mod calls;
mod elementwise;
mod flat;
mod pairs;
mod reducing;
mod strips;

pub use by_rows::ByRows;
pub use calls::Calls;
pub use elementwise::Elementwise;
pub use flat::Flat;
pub use reducing::Reducing;
