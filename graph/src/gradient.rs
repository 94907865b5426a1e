//! Reverse-mode differentiation, as a transform of a graph.
//!
//! The new graph works the forward values out again, so that nothing has to be saved between the two. A value's
//! *adjoint*, the gradient so far, is held in the type that the value computes in, and is rounded only as it is stored.

use std::collections::HashMap;

use skudo_sku::{DType, Error, Result};

use crate::{Action, BasicOps, Body, Derivative, Graph, Node, Op, Reduction, Step};

/// A gradient to work out.
#[derive(Clone, Copy, Debug)]
pub struct Wanted {
    /// The float input that it is of.
    pub input: usize,
    /// Whether it is added to what its tensor holds.
    pub accumulates: bool,
    /// The axes that the input is broadcast along, as in [`Action::Reduce`]. A broadcast's gradient is a sum.
    pub summed_axes: u8,
}

/// The graph whose outputs are the wanted gradients. Its inputs are the forward graph's, then a `dy` for each float
/// output, and then the old value of each gradient that accumulates.
pub fn gradient(forward: &Graph, wanted: &[Wanted], ops: BasicOps) -> Result<Graph> {
    let mut backward = Backward { graph: forward.clone(), adjoints: HashMap::new(), ops };
    backward.graph.scalar = forward.scalar.map(DType::compute);
    for &output in forward.outputs.iter().filter(|&&output| forward.dtype(output).is_float()) {
        let dy = backward.input(forward.dtype(output));
        backward.accumulate(output, dy);
    }

    let mut varies = Vec::new();
    let is_varying = |node, varies: &[bool]| match node {
        Node::Input(input) => wanted.iter().any(|wanted| wanted.input == input),
        Node::Step(step, _) => varies[step],
        Node::Number(_) | Node::Constant(..) => false,
    };
    for step in &forward.steps {
        varies.push(step.dtype().is_float() && step.operands.iter().any(|&node| is_varying(node, &varies)));
    }
    for (index, step) in forward.steps.iter().enumerate().rev().filter(|&(index, _)| varies[index]) {
        let op = step.op().ok_or(Error::NoGradient { op: "a reduction" })?;
        let dys: Vec<_> = (0..op.results)
            .map(|result| backward.adjoints.get(&Node::Step(index, result)).copied())
            .collect();
        for (place, &operand) in step.operands.iter().enumerate() {
            if is_varying(operand, &varies) && step.frozen != Some(place) && dys.iter().any(Option::is_some) {
                let share = backward.share(op, &step.operands, place, &dys)?;
                share.into_iter().for_each(|share| backward.accumulate(operand, share));
            }
        }
    }

    let outputs: Vec<_> = wanted.iter().map(|&wanted| backward.finish(wanted)).collect();
    Ok(backward.graph.storing(&outputs, ops))
}

struct Backward {
    graph: Graph,
    /// A node that has none has a gradient of zero.
    adjoints: HashMap<Node, Node>,
    ops: BasicOps,
}

impl Backward {
    /// One operand's share of a step's gradient, unless that is zero.
    fn share(
        &mut self,
        op: &Op,
        operands: &[Node],
        place: usize,
        dys: &[Option<Node>],
    ) -> Result<Option<Node>> {
        let (computed, dy) = (op.output.compute(), dys[0]);
        let zero = Node::Constant(0, computed);
        let derivative = match op.body {
            Body::Cast => return Ok(dy.map(|dy| self.convert(dy, op.dtype.compute()))),
            Body::Select => {
                let mut choices = [zero, zero, operands[2]];
                choices[place] = dy.unwrap_or(zero);
                return Ok(Some(self.graph.apply((self.ops.select)(computed), choices)));
            }
            Body::Formula(..) => op.derivatives.get().ok_or(Error::NoGradient { op: op.name })?.get(place),
        };
        Ok(match derivative {
            None | Some(Derivative::Zero) => None,
            Some(Derivative::Dy) => dy,
            Some(Derivative::Result { op, operands: places, result }) => {
                let all: Vec<_> =
                    operands.iter().copied().chain(dys.iter().map(|dy| dy.unwrap_or(zero))).collect();
                let operands: Vec<_> =
                    places.iter().map(|&place| self.convert(all[place], computed)).collect();
                Some(Node::Step(self.graph.push(Step::new(Action::Apply(op), operands)), *result))
            }
        })
    }

    fn finish(&mut self, Wanted { input, accumulates, summed_axes }: Wanted) -> Node {
        let stored = self.graph.inputs[input];
        let mut total = match self.adjoints.get(&Node::Input(input)) {
            None => Node::Constant(0, stored.compute()),
            Some(&terms) if summed_axes == 0 => terms,
            Some(&terms) => {
                let sum = Action::Reduce(Reduction { dtype: stored.compute() }, summed_axes);
                Node::Step(self.graph.push(Step::new(sum, [terms])), 0)
            }
        };
        if accumulates {
            let old = self.input(stored);
            total = self.graph.apply((self.ops.add)(stored.compute()), [old, total]);
        }
        self.convert(total, stored)
    }

    /// A new input, in the type that it computes in.
    fn input(&mut self, dtype: DType) -> Node {
        self.graph.inputs.push(dtype);
        self.convert(Node::Input(self.graph.inputs.len() - 1), dtype.compute())
    }

    fn accumulate(&mut self, node: Node, share: Node) {
        let add = (self.ops.add)(self.graph.dtype(share));
        let total =
            self.adjoints.get(&node).map_or(share, |&earlier| self.graph.apply(add, [earlier, share]));
        self.adjoints.insert(node, total);
    }

    fn convert(&mut self, node: Node, to: DType) -> Node {
        match self.graph.dtype(node) {
            from if from == to => node,
            from => self.graph.apply((self.ops.cast)(from, to), [node]),
        }
    }
}
