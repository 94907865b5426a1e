use skudo_sku::DType;

use crate::{
    BasicOps, Op, Over, Reduction,
    program::{Expr, Program, ValueId, builder},
};

/// Steps from inputs to outputs, with no shape and no number's value. Equal graphs share a kernel.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Graph {
    /// The dtype of each input tensor.
    pub inputs: Vec<DType>,
    /// The dtype that a number is held in when a run gives one in an input's place. Only SKUs allow that.
    pub scalar: Option<DType>,
    /// The dtype that each number is held in.
    pub numbers: Vec<DType>,
    /// Each reads only earlier ones, and leads to an output.
    pub steps: Vec<Step>,
    /// What each output stores. They are results of steps, and no two are the same.
    pub outputs: Vec<Node>,
}

/// One step of a [`Graph`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    /// What it computes.
    pub action: Action,
    /// What it reads. Beside narrow floats, an operand that comes only from numbers may be an f32.
    pub operands: Vec<Node>,
    /// An operand that gradients treat as a constant.
    pub frozen: Option<usize>,
}

/// What a [`Step`] computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    /// An elementwise op.
    Apply(&'static Op),
    /// Combines the terms of its one operand along some axes.
    Reduce(Reduction, Over),
    /// How many terms that would combine, as a float. A backend gets a number in its place.
    Count(DType, Over),
    /// Its second operand, once its first is seen to have terms along these axes. A backend gets only that operand.
    RequireTerms(DType, Over),
}

/// Something that a [`Step`] reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    /// One of the graph's inputs.
    Input(usize),
    /// One of its numbers.
    Number(usize),
    /// The bits of an element that are part of the kernel.
    Constant(u64, DType),
    /// A step, and which of its results.
    Step(usize, usize),
}

impl Step {
    /// A step with no frozen operand.
    pub fn new(action: Action, operands: impl Into<Vec<Node>>) -> Self {
        Self { action, operands: operands.into(), frozen: None }
    }

    /// Its op, unless it reduces.
    pub fn op(&self) -> Option<&'static Op> {
        if let Action::Apply(op) = self.action { Some(op) } else { None }
    }

    /// The dtype of its results.
    pub fn dtype(&self) -> DType {
        match self.action {
            Action::Apply(op) => op.output,
            Action::Reduce(reduction, _) => reduction.dtype,
            Action::Count(dtype, _) | Action::RequireTerms(dtype, _) => dtype,
        }
    }
}

impl Graph {
    /// The graph of one op, whose last operands may be numbers.
    pub fn of(op: &'static Op) -> Self {
        let tensors = op.operands - op.scalars;
        let operands = (0..tensors).map(Node::Input).chain((0..op.scalars).map(Node::Number));
        Self {
            inputs: vec![op.dtype; tensors],
            scalar: Some(op.scalar),
            numbers: vec![op.scalar; op.scalars],
            steps: vec![Step::new(Action::Apply(op), operands.collect::<Vec<_>>())],
            outputs: (0..op.results).map(|result| Node::Step(0, result)).collect(),
        }
    }

    /// A node's dtype.
    pub fn dtype(&self, node: Node) -> DType {
        match node {
            Node::Input(index) => self.inputs[index],
            Node::Number(index) => self.numbers[index],
            Node::Constant(_, dtype) => dtype,
            Node::Step(index, _) => self.steps[index].dtype(),
        }
    }

    /// The dtype of each input, and then of each output.
    pub fn tensors(&self) -> impl Iterator<Item = DType> {
        self.inputs.iter().copied().chain(self.outputs.iter().map(|&node| self.dtype(node)))
    }

    /// The last step that reads a node.
    pub fn last_reader(&self, node: Node) -> Option<usize> {
        self.steps.iter().rposition(|step| step.operands.contains(&node))
    }

    /// Whether a step reads an input, or an output is that input.
    pub fn reads(&self, input: usize) -> bool {
        self.last_reader(Node::Input(input)).is_some() || self.outputs.contains(&Node::Input(input))
    }

    /// Adds a step unless it is there already, and gives its place.
    pub fn push(&mut self, step: Step) -> usize {
        self.steps.iter().position(|known| *known == step).unwrap_or_else(|| {
            self.steps.push(step);
            self.steps.len() - 1
        })
    }

    /// Adds a step that applies an op, and gives its first result.
    pub fn apply(&mut self, op: &'static Op, operands: impl Into<Vec<Node>>) -> Node {
        Node::Step(self.push(Step::new(Action::Apply(op), operands)), 0)
    }

    /// Adds a step that reduces, and gives its result.
    pub fn reduce(&mut self, reduction: Reduction, over: Over, terms: Node) -> Node {
        Node::Step(self.push(Step::new(Action::Reduce(reduction, over), [terms])), 0)
    }

    /// Adds a cast, unless the node has that dtype.
    pub fn convert(&mut self, node: Node, to: DType, ops: BasicOps) -> Node {
        match self.dtype(node) {
            from if from == to => node,
            from => self.apply((ops.cast)(from, to), [node]),
        }
    }

    /// Whether a number that is given in an input's place is an f32, though the input is narrower.
    pub fn widens_scalars(&self) -> bool {
        self.inputs.iter().any(|input| input.is_narrow_float() && self.scalar == Some(input.compute()))
    }

    /// Whether any step is not elementwise.
    #[inline]
    pub fn reduces(&self) -> bool {
        self.steps.iter().any(|step| step.op().is_none())
    }

    /// Gives every such step these axes.
    pub fn reduce_over(&mut self, axes: Over) {
        for step in &mut self.steps {
            if let Action::Reduce(_, over) | Action::Count(_, over) | Action::RequireTerms(_, over) =
                &mut step.action
            {
                *over = axes;
            }
        }
    }

    /// Makes whatever reads or stores one node take another.
    pub fn replace(&mut self, old: Node, new: Node) {
        let nodes = self.steps.iter_mut().flat_map(|step| &mut step.operands).chain(&mut self.outputs);
        nodes.filter(|node| **node == old).for_each(|node| *node = new);
    }

    /// The graph that stores these nodes, without the steps that lead to none. It keeps every input.
    pub fn storing(&self, nodes: &[Node], ops: BasicOps) -> Self {
        self.extract(nodes, &mut (0..self.inputs.len()).map(Node::Input).collect(), |_| false, ops)
    }

    /// As [`storing`](Self::storing), where the results of the steps that `is_given` picks are inputs too. `leaves` says
    /// what each input of the new graph stands for, and gains any that it lacks.
    pub fn extract(
        &self,
        nodes: &[Node],
        leaves: &mut Vec<Node>,
        is_given: impl Fn(usize) -> bool,
        ops: BasicOps,
    ) -> Self {
        let mut needed = vec![false; self.steps.len()];
        let mut pending = nodes.to_vec();
        while let Some(node) = pending.pop() {
            if let Node::Step(step, _) = node
                && !is_given(step)
                && !std::mem::replace(&mut needed[step], true)
            {
                pending.extend(&self.steps[step].operands);
            }
        }
        let mut part = Self { scalar: self.scalar, numbers: self.numbers.clone(), ..Self::default() };
        let mut places = vec![0; self.steps.len()];
        let mut moved = |node, places: &[usize]| match node {
            Node::Number(_) | Node::Constant(..) => node,
            Node::Step(step, result) if needed[step] => Node::Step(places[step], result),
            Node::Step(..) | Node::Input(_) => {
                leaves.extend((!leaves.contains(&node)).then_some(node));
                Node::Input(leaves.iter().take_while(|&&leaf| leaf != node).count())
            }
        };
        for (index, step) in self.steps.iter().enumerate().filter(|&(index, _)| needed[index]) {
            let mut operands: Vec<_> = step.operands.iter().map(|&node| moved(node, &places)).collect();
            // Terms need a tensor or a step to lie in.
            if let (Action::Reduce(reduction, _), Node::Number(_) | Node::Constant(..)) =
                (step.action, operands[0])
            {
                operands[0] = part.apply((ops.cast)(reduction.term(), reduction.term()), [operands[0]]);
            }
            places[index] = part.steps.len();
            part.steps.push(Step { operands, ..*step });
        }
        for &stored in nodes {
            let (mut node, dtype) = (moved(stored, &places), self.dtype(stored));
            if !matches!(node, Node::Step(..)) || part.outputs.contains(&node) {
                part.steps.push(Step::new(Action::Apply((ops.cast)(dtype, dtype)), [node]));
                node = Node::Step(part.steps.len() - 1, 0);
            }
            part.outputs.push(node);
        }
        part.inputs = leaves.iter().map(|&leaf| self.dtype(leaf)).collect();
        part
    }

    /// If the one reduction is only stored, as the last output: which it is, and the elementwise graph that has its terms in that output's place.
    /// The terms may be an input, or another output.
    pub fn terms(&self) -> Option<(Reduction, Self)> {
        let Node::Step(last, _) = *self.outputs.last()? else { return None };
        let Action::Reduce(reduction, _) = self.steps[last].action else { return None };
        let reductions = self.steps.iter().filter(|step| step.op().is_none()).count();
        if reductions > 1 || self.last_reader(Node::Step(last, 0)).is_some() {
            return None;
        }
        let mut terms = self.clone();
        *terms.outputs.last_mut()? = terms.steps.remove(last).operands[0];
        let nodes = terms.steps.iter_mut().flat_map(|step| &mut step.operands).chain(&mut terms.outputs);
        for node in nodes {
            if let Node::Step(step, _) = node {
                *step -= usize::from(*step > last);
            }
        }
        Some((reduction, terms))
    }

    /// A graph that reduces along rows, as elementwise ones: the terms of each reduction in turn, and then the outputs.
    /// Each has the results of the reductions before it as further numbers.
    pub fn phases(&self, ops: BasicOps) -> (Vec<(Reduction, Self)>, Self) {
        let (mut rest, mut phases) = (self.clone(), Vec::new());
        for (index, step) in self.steps.iter().enumerate() {
            if let Action::Reduce(reduction, _) = step.action {
                phases.push((reduction, rest.storing(&rest.steps[index].operands, ops)));
                rest.replace(Node::Step(index, 0), Node::Number(rest.numbers.len()));
                rest.numbers.push(reduction.dtype);
            }
        }
        (phases, rest.storing(&rest.outputs, ops))
    }

    /// Records the elementwise steps for one element, and gives each output's value. `leaf` gives the inputs and numbers.
    pub fn record(&self, leaf: &dyn Fn(Node) -> ValueId, may_relax: bool) -> Vec<ValueId> {
        let mut results: Vec<Vec<ValueId>> = Vec::new();
        let value = |node, results: &[Vec<ValueId>]| match node {
            Node::Step(step, result) => results[step][result],
            Node::Constant(bits, dtype) => builder::number(dtype, Expr::Constant(bits)),
            Node::Input(_) | Node::Number(_) => leaf(node),
        };
        for step in &self.steps {
            let operands: Vec<_> = step.operands.iter().map(|&node| value(node, &results)).collect();
            results.push(step.op().map_or(operands.clone(), |op| op.record(&operands, may_relax)));
        }
        self.outputs.iter().map(|&node| value(node, &results)).collect()
    }

    /// The program for one element. Its inputs are the graph's, and then the graph's numbers. A reduction gives its term.
    pub fn program(&self) -> Program {
        let leaf = |node| {
            let (Node::Input(index) | Node::Number(index)) = node else {
                unreachable!("these are the leaves")
            };
            let skipped = if matches!(node, Node::Number(_)) { self.inputs.len() } else { 0 };
            builder::number(self.dtype(node), Expr::Input(skipped + index))
        };
        builder::capture(|| self.record(&leaf, false))
    }
}
