//! What is computed, apart from where. This crate names no op and no device.
//!
//! A [`Formula`] is a generic function over the [`primitives`]. The CPU implements those with SIMD, and [`program`]
//! implements them by writing down each instruction, which gives something that a GPU backend can print. An [`Op`] is a
//! formula on one dtype, and a [`Graph`] is steps that apply ops or reduce. [`gradient`] and [`passes`] make graphs from
//! graphs, and a [`backend`] runs one over an iteration space.

pub mod backend;
mod formula;
pub mod gradient;
mod graph;
pub mod minifloat;
mod op;
pub mod passes;
pub mod primitives;
pub mod program;
pub mod reduction;
pub mod rounding;
pub mod sequence;
pub mod shapes;
mod sku;

pub use formula::{Builds, Definitions, Formula, GeneralFormula, OpSpec, Target};
pub use graph::{Action, Graph, Node, Step};
pub use op::{BasicOps, Body, Derivative, Op, Recorder};
pub use reduction::{Combine, Over, Reduction, Shape};
pub use sku::Sku;
