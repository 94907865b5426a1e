//! Cuts a graph into passes that a backend can run. A pass has one shape, and reduces only into its last output.
//!
//! Each reduction is a pass, whose result waits in a temporary unless it is an output. Elementwise steps are worked out
//! again in every pass that needs them, which costs less than storing them.

use skudo_sku::{DType, Result, broadcast_shapes};

use crate::{Action, BasicOps, Graph, Node};

/// One graph over one shape.
#[derive(Debug)]
pub struct Pass {
    /// What it computes.
    pub graph: Graph,
    /// Each of its inputs and outputs, by its place among those of the whole graph and then the temporaries.
    pub tensors: Vec<usize>,
    /// The shape that they broadcast to.
    pub shape: Vec<usize>,
    /// The axes that it reduces, as in [`Action::Reduce`].
    pub reduced: u8,
}

/// The passes of a graph, in order.
#[derive(Debug, Default)]
pub struct Passes {
    /// Each pass.
    pub passes: Vec<Pass>,
    /// The dtype and shape of each result that one pass leaves for another.
    pub temporaries: Vec<(DType, Vec<usize>)>,
}

impl Passes {
    /// `shapes` are those of the inputs and outputs. A pass has at most `most_tensors`, unless one output needs more.
    pub fn of(graph: &Graph, shapes: &[&[usize]], most_tensors: usize, ops: BasicOps) -> Result<Self> {
        let (first_output, mut all) = (graph.inputs.len(), Self::default());
        let is_elementwise = graph.steps.iter().all(|step| step.op().is_some());
        let mut pending: Vec<_> = (first_output..shapes.len()).collect();
        if is_elementwise
            && !pending.is_empty()
            && shapes.len() <= most_tensors
            && pending.windows(2).all(|two| shapes[two[0]] == shapes[two[1]])
        {
            let (tensors, shape) = ((0..shapes.len()).collect(), shapes[first_output].to_vec());
            all.passes.push(Pass { graph: graph.clone(), tensors, shape, reduced: 0 });
            return Ok(all);
        }

        let mut cutter =
            Cutter { graph: graph.clone(), stored: vec![None; graph.steps.len()], shapes, most_tensors, ops };
        let mut step_shapes: Vec<Vec<usize>> = Vec::new();
        for (index, step) in graph.steps.iter().enumerate() {
            let mut shape = step.operands.iter().try_fold(Vec::new(), |shape, &node| match node {
                Node::Input(input) => broadcast_shapes(&shape, shapes[input]),
                Node::Step(earlier, _) => broadcast_shapes(&shape, &step_shapes[earlier]),
                Node::Number(_) | Node::Constant(..) => Ok(shape),
            })?;
            if let Action::Reduce(reduction, reduced) = step.action {
                let (terms, node) = (shape.clone(), Node::Step(index, 0));
                let marked =
                    shape.iter_mut().rev().enumerate().filter(|(depth, _)| reduced >> depth & 1 != 0);
                marked.for_each(|(_, extent)| *extent = 1);
                if terms.contains(&0) {
                    cutter.replace(node, Node::Constant(0, reduction.dtype));
                } else {
                    let own = pending.iter().position(|&output| graph.outputs[output - first_output] == node);
                    let home = own.map(|own| pending.remove(own)).unwrap_or_else(|| {
                        all.temporaries.push((reduction.dtype, shape.clone()));
                        shapes.len() + all.temporaries.len() - 1
                    });
                    cutter.graph.steps[index].action = Action::Reduce(reduction, 0);
                    all.passes.push(Pass { reduced, ..cutter.fill(&terms, (node, home), &mut pending) });
                    cutter.stored[index] = Some(home);
                }
            }
            step_shapes.push(shape);
        }
        while let Some(output) = pending.pop() {
            let last = (cutter.graph.outputs[output - first_output], output);
            all.passes.push(cutter.fill(shapes[output], last, &mut pending));
        }
        Ok(all)
    }
}

struct Cutter<'a> {
    graph: Graph,
    /// For each step, the tensor that an earlier pass has left its result in.
    stored: Vec<Option<usize>>,
    shapes: &'a [&'a [usize]],
    most_tensors: usize,
    ops: BasicOps,
}

impl Cutter<'_> {
    /// The pass that stores `last`, and before it every pending output of this shape that it has room for.
    fn fill(&self, shape: &[usize], last: (Node, usize), pending: &mut Vec<usize>) -> Pass {
        let mut stores = vec![last];
        let mut pass = self.pass(shape, &stores);
        let reductions = |pass: &Pass| pass.graph.steps.iter().filter(|step| step.op().is_none()).count();
        pending.retain(|&output| {
            stores.insert(stores.len() - 1, (self.graph.outputs[output - self.graph.inputs.len()], output));
            let larger = (self.shapes[output] == shape).then(|| self.pass(shape, &stores)).filter(|larger| {
                let needs_the_result = reductions(&pass) > 0
                    && larger.graph.last_reader(larger.graph.outputs[stores.len() - 1]).is_some();
                larger.tensors.len() <= self.most_tensors
                    && reductions(larger) == reductions(&pass)
                    && !needs_the_result
            });
            let is_left = larger.map(|larger| pass = larger).is_none();
            if is_left {
                stores.remove(stores.len() - 2);
            }
            is_left
        });
        pass
    }

    fn pass(&self, shape: &[usize], stores: &[(Node, usize)]) -> Pass {
        let ((nodes, outputs), mut leaves): ((Vec<_>, Vec<_>), _) =
            (stores.iter().copied().unzip(), Vec::new());
        let graph = self.graph.extract(&nodes, &mut leaves, |step| self.stored[step].is_some(), self.ops);
        let inputs = leaves.into_iter().filter_map(|leaf| match leaf {
            Node::Input(input) => Some(input),
            Node::Step(step, _) => self.stored[step],
            Node::Number(_) | Node::Constant(..) => None,
        });
        Pass { graph, tensors: inputs.chain(outputs).collect(), shape: shape.to_vec(), reduced: 0 }
    }

    fn replace(&mut self, old: Node, new: Node) {
        let Graph { steps, outputs, .. } = &mut self.graph;
        let nodes = steps.iter_mut().flat_map(|step| &mut step.operands).chain(outputs);
        nodes.filter(|node| **node == old).for_each(|node| *node = new);
    }
}
