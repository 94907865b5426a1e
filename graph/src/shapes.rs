//! Works out a graph's shapes from those of its inputs, and settles what depends on them.

use skudo_sku::{Error, Result, Scalar, broadcast_shapes};

use crate::{
    Action, BasicOps, Combine, Graph, Node, Over,
    reduction::{collapsed, differences, padded},
};

/// The shape of each of a graph's values.
pub struct Shapes<'a> {
    inputs: &'a [&'a [usize]],
    steps: Vec<Vec<usize>>,
}

impl<'a> Shapes<'a> {
    /// A step's operands broadcast to one shape. That is its own, except along any axes that it reduces.
    pub fn new(graph: &Graph, inputs: &'a [&'a [usize]]) -> Result<Self> {
        let mut shapes = Self { inputs, steps: Vec::new() };
        for step in &graph.steps {
            let mut operands = step.operands.iter().map(|&node| shapes.of(node));
            let shape = operands.try_fold(Vec::new(), |shape, operand| broadcast_shapes(&shape, operand))?;
            let marks = match step.action {
                Action::Apply(_) => 0,
                Action::Reduce(_, Over::Shaped(_, marks)) => marks,
                Action::Reduce(_, over) | Action::Count(_, over) | Action::RequireTerms(_, over) => {
                    over.marks(shape.len())?
                }
            };
            let own = collapsed(padded(&shape), marks);
            shapes.steps.push(own[own.len() - shape.len()..].to_vec());
        }
        Ok(shapes)
    }

    /// One node's.
    pub fn of(&self, node: Node) -> &[usize] {
        match node {
            Node::Input(input) => self.inputs[input],
            Node::Step(step, _) => &self.steps[step],
            Node::Number(_) | Node::Constant(..) => &[],
        }
    }
}

/// A graph that only applies ops and reduces, with [`Over::Shaped`] axes.
pub struct Settled {
    /// The graph. It has a new number for each count of terms, so that another length needs no other kernel.
    pub graph: Graph,
    /// The bits of those numbers.
    pub counts: Vec<u64>,
    /// The shape of each output.
    pub outputs: Vec<Vec<usize>>,
}

impl Settled {
    /// `op` is what errors call the graph.
    pub fn new(op: &'static str, source: &Graph, inputs: &[&[usize]], ops: BasicOps) -> Result<Self> {
        let (shapes, mut graph, mut counts) = (Shapes::new(source, inputs)?, source.clone(), Vec::new());
        for (index, step) in source.steps.iter().enumerate().filter(|(_, step)| step.op().is_none()) {
            let (node, shape) = (Node::Step(index, 0), shapes.of(step.operands[0]));
            let (terms, own) = (padded(shape), padded(shapes.of(node)));
            let reduced = terms.iter().zip(own).filter(|&(&terms, own)| terms != own);
            let count = reduced.fold(1usize, |count, (&extent, _)| count.saturating_mul(extent));
            match step.action {
                Action::Apply(_) => {}
                Action::Reduce(reduction, _) => {
                    let index_fits =
                        reduction.dtype.int_range().is_some_and(|(_, most)| count as i128 <= most + 1);
                    if reduction.combine == Combine::First && !index_fits {
                        return Err(Error::IndexType { op, dtype: reduction.dtype, terms: count });
                    }
                    let over = Over::Shaped(terms, differences(&terms, &own));
                    graph.steps[index].action = Action::Reduce(reduction, over);
                }
                Action::Count(dtype, _) => {
                    graph.replace(node, Node::Number(graph.numbers.len()));
                    graph.numbers.push(dtype);
                    counts.push(Scalar::Int(count as i128).to_bits(dtype)?);
                }
                Action::RequireTerms(..) if count == 0 => {
                    return Err(Error::NoTerms { op, shape: shape.to_vec() });
                }
                Action::RequireTerms(..) => graph.replace(node, graph.steps[index].operands[1]),
            }
        }
        let outputs = source.outputs.iter().map(|&node| shapes.of(node).to_vec()).collect();
        Ok(Self { graph: graph.storing(&graph.outputs, ops), counts, outputs })
    }
}
