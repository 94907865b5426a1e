//! Every op's formula, written once over a small set of [`primitives`], and the [`table`] that lists them.
//!
//! The CPU backend implements the primitives with SIMD. [`record`] implements them by writing down each
//! step, which gives a program that a GPU backend can print. [`gpu`] records the loops around a formula.

pub mod comparison;
mod formulas;
pub mod gpu;
pub mod gradient;
pub mod primitives;
pub mod record;
pub mod region;
pub mod table;

pub use gradient::GradientKind;
pub use record::convert::BITS_BELOW_HALVES;
pub use table::{BinaryCmpKind, BinaryKind, BinaryOp, FloatBitKind, OpKind, UnaryKind};
