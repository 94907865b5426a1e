//! The built-in ops. A row of the table gives an op its name and number, its formulas, its bounds, its cost and its
//! gradient. The formulas are written once, over the primitives, for every device.

mod binary_op;
mod catalog;
mod classes;
pub mod comparison;
mod formulas;
mod kind;
mod pairs;
#[macro_use]
mod table_macro;
mod table;

pub use binary_op::BinaryOp;
pub use catalog::{BASIC_OPS, build_all, fused_pair, gradient_source, ops, skus};
pub use kind::{OpKind, key_of};
pub use table::{BinaryCmpKind, BinaryKind, FloatBitKind, GradientKind, UnaryKind};
