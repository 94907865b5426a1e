//! Records a graph's steps for one element.

use skudo_sku::{
    DType,
    graph::{Action, Graph, Node, Step},
};

use super::{
    Expr, Recipe, Unary, Value,
    convert::{cast, is_true, unsigned},
    subroutines, tape,
};
use crate::gpu::Dialect;

/// Each output's value. Values have their dtype's size but not always its type, and a 16-bit float that
/// came from a number may be an f32.
pub fn graph(
    graph: &Graph,
    dialect: Dialect,
    input: impl Fn(usize) -> Value,
    number: impl Fn(usize) -> Value,
) -> Vec<Value> {
    let leaf = |node| match node {
        Node::Input(index) => input(index),
        Node::Number(index) => number(index),
        Node::Step(_) => unreachable!("a step is no leaf"),
    };
    if dialect == Dialect::Portable
        && let Some(calls) = subroutines::calls(graph)
    {
        return subroutines::graph(graph, &calls, &leaf);
    }
    let mut results: Vec<Value> = Vec::new();
    for own in &graph.steps {
        let value = |&node| if let Node::Step(index) = node { results[index] } else { leaf(node) };
        let operands: Vec<_> = own.operands.iter().flatten().map(value).collect();
        results.push(step(own, &operands, dialect));
    }
    graph.outputs.iter().map(|&step| results[step]).collect()
}

pub fn step(step: &Step, operands: &[Value], dialect: Dialect) -> Value {
    match step.action {
        Action::Apply(row) => Recipe::all()[row].apply(operands, dialect),
        Action::Select => {
            let bits = unsigned(step.dtype.size());
            let [yes, no] = [0, 1].map(|side| cast(Unary::Bitcast, operands[side], bits));
            let mask = is_true(cast(Unary::Bitcast, operands[2], DType::U8));
            tape::number(bits, Expr::Select(mask.0, yes, no))
        }
    }
}
