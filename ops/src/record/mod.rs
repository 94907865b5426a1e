//! Runs a formula on values that write down each step, and so turns it into a [`Program`].
//!
//! A program describes one thread's work. "If any lane" becomes a plain branch there, and "while any lane"
//! a plain loop.

pub(crate) mod convert;
mod evaluate;
pub(crate) mod inline;
pub(crate) mod lanes;
mod listing;
mod program;
mod recipe;
mod subroutines;
pub(crate) mod tape;

pub use program::{
    Binary, Buffer, Comparison, Expr, Location, Program, Statement, Type, Unary, Value, Variable,
};
pub use recipe::Recipe;
pub(crate) use recipe::widen;
use skudo_sku::{DType, graph::Graph};

use crate::{OpKind, gpu::Dialect};

/// The program for one op on one dtype, from stored operands to a stored result, if the op takes that dtype.
pub fn record(op: OpKind, dtype: DType) -> Option<Program> {
    Some(record_graph(&Recipe::graph(Recipe::find(op, dtype).ok()?.0)))
}

/// The program for a graph's last output. Its inputs are the graph's, and then the graph's numbers.
pub fn record_graph(graph: &Graph) -> Program {
    let input = |index, dtype| tape::define(Type::Number(dtype), Expr::Input(index));
    tape::capture(|| {
        let tensor = |index: usize| input(index, graph.inputs[index]);
        let number = |index: usize| input(graph.inputs.len() + index, graph.numbers[index]);
        inline::graph(graph, Dialect::Native, tensor, number).pop()
    })
}
