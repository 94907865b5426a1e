//! Runs a graph over an iteration space. Where it can, that is one generated loop. Elsewhere the ops' own inner loops are
//! called one after another, on strips that stay in the first cache. Either way it gives the bits of the single ops.

mod by_rows;
mod calls;
mod elementwise;
mod flat;
mod generated;
mod pairs;
mod reducing;
mod strips;

pub use by_rows::ByRows;
pub use calls::Calls;
pub use elementwise::Elementwise;
pub use flat::Flat;
pub use generated::Generated;
pub use reducing::Reducing;
