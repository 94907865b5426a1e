//! Reverse-mode differentiation, as a transform of a graph.
//!
//! The new graph works the forward values out again, so that nothing has to be saved between the two. A value's
//! *adjoint*, the gradient so far, is held in the type that the value computes in, and is rounded only as it is stored.
//! A broadcast's gradient is a sum, and a sum's is a broadcast.

use std::collections::HashMap;

use skudo_sku::{DType, Error, Result, Scalar};

use crate::{
    Action, BasicOps, Body, Combine, Derivative, Graph, Node, Op, Over, Reduction, Shape, Step,
    reduction::{differences, padded},
    shapes::Shapes,
};

/// A gradient to work out.
#[derive(Clone, Copy, Debug)]
pub struct Wanted {
    /// The float input that it is of.
    pub input: usize,
    /// Whether it is added to what its tensor holds.
    pub accumulates: bool,
}

/// The graph whose outputs are the wanted gradients of a settled one. Its inputs are the forward graph's, then a `dy` for
/// each float output, and then the old value of each gradient that accumulates. `shapes` are those of the first two.
pub fn gradient(forward: &Graph, shapes: &[&[usize]], wanted: &[Wanted], ops: BasicOps) -> Result<Graph> {
    let (dys, shapes) = (&shapes[forward.inputs.len()..], Shapes::new(forward, shapes)?);
    let shape = |node| padded(shapes.of(node));
    let mut backward = Backward { graph: forward.clone(), shares: HashMap::new(), ops };
    backward.graph.scalar = forward.scalar.map(DType::compute);
    for (&output, shape) in
        forward.outputs.iter().filter(|&&output| forward.dtype(output).is_float()).zip(dys)
    {
        let dy = backward.input(forward.dtype(output));
        backward.add_share(output, padded(shape), dy);
    }

    let mut varies = Vec::new();
    let is_varying = |node, varies: &[bool]| match node {
        Node::Input(input) => wanted.iter().any(|wanted| wanted.input == input),
        Node::Step(step, _) => varies[step],
        Node::Number(_) | Node::Constant(..) => false,
    };
    let flows = |step: &Step, place: usize, varies: &[bool]| {
        step.frozen != Some(place) && is_varying(step.operands[place], varies)
    };
    for step in &forward.steps {
        varies.push(
            step.dtype().is_float() && (0..step.operands.len()).any(|place| flows(step, place, &varies)),
        );
    }
    for (index, step) in forward.steps.iter().enumerate().rev().filter(|&(index, _)| varies[index]) {
        let (node, results) = (Node::Step(index, 0), 0..step.op().map_or(1, |op| op.results));
        let dys: Vec<_> =
            results.map(|result| backward.adjoint(Node::Step(index, result), shape(node))).collect();
        for (place, &operand) in
            step.operands.iter().enumerate().filter(|&(place, _)| flows(step, place, &varies))
        {
            match (step.action, dys[0]) {
                (Action::Apply(op), _) if dys.iter().any(Option::is_some) => {
                    let share = backward.share(op, &step.operands, place, &dys)?;
                    share.into_iter().for_each(|share| backward.add_share(operand, shape(node), share));
                }
                (Action::Reduce(reduction, over), Some(dy)) => {
                    let share = backward.term_share(reduction, over, [operand, node, dy]);
                    backward.add_share(operand, shape(operand), share);
                }
                _ => {}
            }
        }
    }

    let outputs: Vec<_> =
        wanted.iter().map(|&wanted| backward.finish(wanted, shape(Node::Input(wanted.input)))).collect();
    Ok(backward.graph.storing(&outputs, ops))
}

struct Backward {
    graph: Graph,
    /// For each node, the total of its shares in each shape that it is broadcast to. With none, its gradient is zero.
    shares: HashMap<Node, Vec<(Shape, Node)>>,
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
            Body::Cast => return Ok(dy.map(|dy| self.graph.convert(dy, op.dtype.compute(), self.ops))),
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
                    places.iter().map(|&place| self.graph.convert(all[place], computed, self.ops)).collect();
                Some(Node::Step(self.graph.push(Step::new(Action::Apply(op), operands)), *result))
            }
        })
    }

    /// Each term's share of a reduction's gradient. Terms that tie for an extreme share it equally.
    fn term_share(
        &mut self,
        reduction @ Reduction { combine, dtype }: Reduction,
        over: Over,
        [term, result, dy]: [Node; 3],
    ) -> Node {
        let (Self { graph, ops, .. }, sum) = (self, Reduction { combine: Combine::Sum, dtype });
        let [zero, one] =
            [0, 1].map(|number| Node::Constant(Scalar::Int(number).to_bits(dtype).unwrap_or(0), dtype));
        let [select, equal, mul, div] = [ops.select, ops.equal, ops.mul, ops.div].map(|op| op(dtype));
        if combine == Combine::Sum {
            return dy;
        }
        let is_special = graph.apply(equal, [term, if combine == Combine::Product { zero } else { result }]);
        let special = graph.convert(is_special, dtype, *ops);
        let count = graph.reduce(sum, over, special);
        if combine != Combine::Product {
            let each = graph.apply(div, [dy, count]);
            return graph.apply(select, [each, zero, is_special]);
        }
        // The product of the other terms, which is zero if any of those is.
        let factor = graph.apply(select, [one, term, is_special]);
        let product = graph.reduce(reduction, over, factor);
        let (others, has_no_zero) =
            (graph.apply(div, [product, factor]), graph.apply(equal, [count, special]));
        let share = graph.apply(mul, [dy, others]);
        graph.apply(select, [share, zero, has_no_zero])
    }

    fn add_share(&mut self, node: Node, shape: Shape, share: Node) {
        let (add, shares) = ((self.ops.add)(self.graph.dtype(share)), self.shares.entry(node).or_default());
        match shares.iter_mut().find(|(known, _)| *known == shape) {
            Some((_, total)) => *total = self.graph.apply(add, [*total, share]),
            None => shares.push((shape, share)),
        }
    }

    /// A node's whole gradient, in its own shape.
    fn adjoint(&mut self, node: Node, own: Shape) -> Option<Node> {
        for (shape, share) in self.shares.remove(&node)? {
            let sum = Reduction { combine: Combine::Sum, dtype: self.graph.dtype(share) };
            let share = match differences(&shape, &own) {
                0 => share,
                marks => self.graph.reduce(sum, Over::Shaped(shape, marks), share),
            };
            self.add_share(node, own, share);
        }
        self.shares.get(&node).map(|shares| shares[0].1)
    }

    fn finish(&mut self, Wanted { input, accumulates }: Wanted, shape: Shape) -> Node {
        let stored = self.graph.inputs[input];
        let mut total =
            self.adjoint(Node::Input(input), shape).unwrap_or(Node::Constant(0, stored.compute()));
        if accumulates {
            let old = self.input(stored);
            total = self.graph.apply((self.ops.add)(stored.compute()), [old, total]);
        }
        self.graph.convert(total, stored, self.ops)
    }

    /// A new input, in the type that it computes in.
    fn input(&mut self, dtype: DType) -> Node {
        self.graph.inputs.push(dtype);
        self.graph.convert(Node::Input(self.graph.inputs.len() - 1), dtype.compute(), self.ops)
    }
}
