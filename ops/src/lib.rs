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
pub use table::{
    BinaryCmpKind, BinaryKind, FloatBitKind, GradientKind, PredicateKind, TernaryKind, UnaryKind,
    WideMatmulKind,
};

/// The formulas that a host's own may call. Each gives the bits of the op of its name.
pub mod functions {
    pub use crate::formulas::{
        acos, acosh, asin, asinh, atan, atan2, atanh, ceil, copysign, cos, cosh, erf, erfc, exp, exp2, expm1,
        gelu, gelu_tanh, hypot, lerp, log, log1p, log2, log10, maximum, minimum, pow, relu, round, rsqrt,
        sigmoid, sign, silu, sin, sinh, softplus, tan, tanh, trunc,
    };
}
