//! Runs a formula on values that write down each step, and so turns it into a [`Program`].
//!
//! A program describes one thread's work. "If any lane" becomes a plain branch there, and "while any lane"
//! a plain loop.

mod evaluate;
pub(crate) mod lanes;
mod listing;
mod program;
mod recipe;
pub(crate) mod tape;

pub use program::{
    Binary, Buffer, Comparison, Expr, Location, Program, Statement, Type, Unary, Value, Variable,
};
pub use recipe::Recipe;
use skudo_sku::DType;

use crate::OpKind;

/// The program for one op on one dtype, from stored operands to a stored result, if the op takes that dtype.
pub fn record(op: OpKind, dtype: DType) -> Option<Program> {
    let recipe =
        Recipe::all().iter().find(|recipe| (recipe.variant.op, recipe.variant.dtype) == (op, dtype))?;
    let input = |index, dtype| tape::define(Type::Number(dtype), Expr::Input(index));
    Some(tape::capture(|| {
        let [a, b] = [0, 1].map(|index| (recipe.widen)(input(index, recipe.stored)));
        Some((recipe.apply)([a, b, input(2, recipe.computed)]))
    }))
}
