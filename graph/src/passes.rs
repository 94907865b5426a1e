//! Cuts a graph into passes that a backend can run. A pass has one shape.
//!
//! If every reduction runs along the same rows, the whole graph may be one pass. Otherwise each reduction is a pass,
//! whose result waits in a temporary unless it is an output. Elementwise steps are worked out again in every pass that
//! needs them, which costs less than storing them, unless a pass would then have too many tensors.

use skudo_sku::DType;

use crate::{Action, BasicOps, Graph, Node, Over, Shape, Step, reduction::collapsed};

/// One graph over one shape.
#[derive(Clone, Debug)]
pub struct Pass {
    /// What it computes.
    pub graph: Graph,
    /// Each of its inputs and outputs, by its place among those of the whole graph and then the temporaries.
    pub tensors: Vec<usize>,
    /// The shape that they broadcast to.
    pub shape: Shape,
    /// The axes that it reduces, as in [`Over::Shaped`].
    pub reduced: u8,
}

impl Pass {
    /// A settled graph as one pass, if its reductions all have the same terms, and each output has their shape or that of
    /// their results. `shapes` are those of the inputs and outputs.
    pub fn whole(graph: &Graph, shapes: &[Shape]) -> Option<Self> {
        let mut all = graph.steps.iter().filter_map(terms_of);
        let (shape, reduced) = all.next().filter(|(shape, _)| !shape.contains(&0))?;
        let mut outputs = shapes[graph.inputs.len()..].iter();
        let is_whole = all.all(|other| other == (shape, reduced))
            && outputs.all(|&output| output == shape || output == collapsed(shape, reduced));
        is_whole.then(|| Self {
            graph: unshaped(graph.clone()),
            tensors: (0..shapes.len()).collect(),
            shape,
            reduced,
        })
    }
}

fn terms_of(step: &Step) -> Option<(Shape, u8)> {
    if let Action::Reduce(_, Over::Shaped(shape, reduced)) = step.action {
        Some((shape, reduced))
    } else {
        None
    }
}

/// So that other extents share a kernel.
fn unshaped(mut graph: Graph) -> Graph {
    graph.reduce_over(Over::Space);
    graph
}

/// The passes of a graph, in order. Each reduces only into its last output.
#[derive(Debug, Default)]
pub struct Passes {
    /// Each pass.
    pub passes: Vec<Pass>,
    /// The dtype and shape of each result that one pass leaves for another.
    pub temporaries: Vec<(DType, Shape)>,
}

/// What the cutting of a graph must keep to.
#[derive(Clone, Copy)]
pub struct Limits {
    /// The most tensors in a pass, unless one output needs more.
    pub tensors: usize,
    /// Whether the largest outputs wait for the last pass, so that they may overwrite inputs.
    pub stores_last: bool,
}

impl Passes {
    /// For a settled graph. `shapes` are those of the inputs and outputs.
    pub fn of(graph: &Graph, shapes: &[Shape], limits: Limits, ops: BasicOps) -> Self {
        let (first_output, mut all) = (graph.inputs.len(), Self::default());
        let mut pending: Vec<_> = (first_output..shapes.len()).collect();
        if !graph.reduces()
            && !pending.is_empty()
            && shapes.len() <= limits.tensors
            && pending.windows(2).all(|two| shapes[two[0]] == shapes[two[1]])
        {
            let (tensors, shape) = ((0..shapes.len()).collect(), shapes[first_output]);
            all.passes.push(Pass { graph: graph.clone(), tensors, shape, reduced: 0 });
            return all;
        }

        let mut cutter = Cutter::new(graph, shapes, limits, ops);
        for (index, step) in graph.steps.iter().enumerate() {
            while let Some(spilled) = cutter.to_spill(index) {
                let (node, shape) = (Node::Step(spilled, 0), cutter.step_shapes[spilled]);
                let home = shapes.len() + all.temporaries.len();
                all.temporaries.push((graph.dtype(node), shape));
                all.passes.push(cutter.pass(shape, &[(node, home)]));
                cutter.stored[spilled] = Some(home);
            }
            let (Action::Reduce(reduction, _), Some((terms, reduced))) = (step.action, terms_of(step)) else {
                continue;
            };
            let (node, shape) = (Node::Step(index, 0), collapsed(terms, reduced));
            if terms.contains(&0) {
                cutter.graph.replace(node, Node::Constant(reduction.identity(), reduction.dtype));
                continue;
            }
            let is_own =
                |&output: &usize| graph.outputs[output - first_output] == node && shapes[output] == shape;
            let home = pending.iter().position(is_own).map(|own| pending.remove(own)).unwrap_or_else(|| {
                all.temporaries.push((reduction.dtype, shape));
                shapes.len() + all.temporaries.len() - 1
            });
            let early = if limits.stores_last { &mut Vec::new() } else { &mut pending };
            all.passes.push(Pass { reduced, ..cutter.fill(terms, (node, home), early) });
            cutter.stored[index] = Some(home);
        }
        pending.sort_by_key(|&output| {
            std::cmp::Reverse(shapes[output].iter().filter(|&&extent| extent != 1).count())
        });
        while let Some(output) = pending.pop() {
            let last = (cutter.graph.outputs[output - first_output], output);
            all.passes.push(cutter.fill(shapes[output], last, &mut pending));
        }
        all
    }
}

struct Cutter<'a> {
    graph: Graph,
    /// For each step, the tensor that an earlier pass has left its result in.
    stored: Vec<Option<usize>>,
    shapes: &'a [Shape],
    step_shapes: Vec<Shape>,
    limits: Limits,
    ops: BasicOps,
}

impl<'a> Cutter<'a> {
    fn new(graph: &Graph, shapes: &'a [Shape], limits: Limits, ops: BasicOps) -> Self {
        let mut step_shapes: Vec<Shape> = Vec::new();
        for step in &graph.steps {
            let operands = step.operands.iter().filter_map(|&node| match node {
                Node::Input(input) => Some(shapes[input]),
                Node::Step(earlier, _) => Some(step_shapes[earlier]),
                Node::Number(_) | Node::Constant(..) => None,
            });
            let joined = |all: Shape, own: Shape| {
                std::array::from_fn(|axis| if own[axis] == 1 { all[axis] } else { own[axis] })
            };
            let shape = operands.fold([1; _], joined);
            step_shapes.push(terms_of(step).map_or(shape, |(terms, reduced)| collapsed(terms, reduced)));
        }
        Self { graph: graph.clone(), stored: vec![None; graph.steps.len()], shapes, step_shapes, limits, ops }
    }

    /// If a step rests on too many tensors for a pass, the operand to store first: the one that rests on the most.
    fn to_spill(&self, step: usize) -> Option<usize> {
        let tensors = |step: usize| self.pass([1; _], &[(Node::Step(step, 0), 0)]).tensors.len();
        let spillable = |&node: &Node| match node {
            Node::Step(earlier, _) => {
                self.graph.steps[earlier].op().filter(|op| op.results == 1).map(|_| earlier)
            }
            _ => None,
        };
        let may_overflow =
            self.graph.inputs.len() + self.stored.iter().flatten().count() >= self.limits.tensors;
        let operands = self.graph.steps[step].operands.iter().filter_map(spillable);
        let operands = operands.filter(|_| may_overflow && tensors(step) > self.limits.tensors);
        operands.filter(|&earlier| tensors(earlier) > 2).max_by_key(|&earlier| tensors(earlier))
    }

    /// The pass that stores `last`, and before it every pending output of this shape that it has room for.
    fn fill(&self, shape: Shape, last: (Node, usize), pending: &mut Vec<usize>) -> Pass {
        let mut stores = vec![last];
        let mut pass = self.pass(shape, &stores);
        let reductions = |pass: &Pass| pass.graph.steps.iter().filter(|step| step.op().is_none()).count();
        pending.retain(|&output| {
            stores.insert(stores.len() - 1, (self.graph.outputs[output - self.graph.inputs.len()], output));
            let larger = (self.shapes[output] == shape).then(|| self.pass(shape, &stores)).filter(|larger| {
                larger.tensors.len() <= self.limits.tensors
                    && reductions(larger) == reductions(&pass)
                    && larger.graph.terms().is_some() == pass.graph.terms().is_some()
            });
            let is_left = larger.map(|larger| pass = larger).is_none();
            if is_left {
                stores.remove(stores.len() - 2);
            }
            is_left
        });
        pass
    }

    fn pass(&self, shape: Shape, stores: &[(Node, usize)]) -> Pass {
        let ((nodes, outputs), mut leaves): ((Vec<_>, Vec<_>), _) =
            (stores.iter().copied().unzip(), Vec::new());
        let graph = self.graph.extract(&nodes, &mut leaves, |step| self.stored[step].is_some(), self.ops);
        let inputs = leaves.into_iter().filter_map(|leaf| match leaf {
            Node::Input(input) => Some(input),
            Node::Step(step, _) => self.stored[step],
            Node::Number(_) | Node::Constant(..) => None,
        });
        Pass { graph: unshaped(graph), tensors: inputs.chain(outputs).collect(), shape, reduced: 0 }
    }
}
