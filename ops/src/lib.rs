//! The built-in ops. A row of the table gives an op its name and number, its formulas, its bounds, its cost and its
//! gradient. The formulas are written once, over the primitives, for every device.

mod binary_op;
mod catalog;
mod classes;
pub mod comparison;
mod formulas;
pub mod fusions;
mod kind;
mod pairs;
#[macro_use]
mod table_macro;
mod reductions;
mod table;

pub use binary_op::BinaryOp;
pub use catalog::{BASIC_OPS, build_all, combining_op, fused_pair, gradient_source, ops, skus};
pub use kind::{CustomOp, OpKind, add_custom, claim_name, key_of};
pub use reductions::{ReduceKind, RowKind};
pub use table::{BinaryCmpKind, BinaryKind, FloatBitKind, GradientKind, UnaryKind};

/// The formulas that a host's own may call. Each gives the bits of the op of its name.
pub mod functions {
    pub use crate::formulas::{atan2, copysign, exp, hypot, lerp, log, maximum, minimum, pow, sigmoid, tanh};
}
