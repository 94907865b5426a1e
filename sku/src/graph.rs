//! A fused region as a backend gets it: steps in order, with no shape and no number's value. Equal graphs
//! share a kernel.

use crate::{DType, MAX_TENSORS};

/// The most steps in a region.
pub const MAX_STEPS: usize = 256;
/// The most steps in a graph, where a region's step may become two and an output may need one.
pub const MAX_GRAPH_STEPS: usize = 2 * MAX_STEPS + MAX_TENSORS;
/// The most numbers that a region's steps read.
pub const MAX_NUMBERS: usize = 256;

/// Elementwise steps from inputs to outputs. Every step leads to an output.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Graph {
    /// The dtype of each input tensor.
    pub inputs: Vec<DType>,
    /// The dtype that each number is held in.
    pub numbers: Vec<DType>,
    /// Each reads only earlier ones.
    pub steps: Vec<Step>,
    /// The step that each output stores. No two are the same.
    pub outputs: Vec<usize>,
}

/// One op of a [`Graph`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Step {
    /// What it computes.
    pub action: Action,
    /// What it reads. Beside 16-bit floats, an operand that comes only from numbers may be an f32.
    pub operands: [Option<Node>; 3],
    /// The result's dtype.
    pub dtype: DType,
}

/// What a [`Step`] computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    /// This row of the op table, on `a`, `b` and a weight.
    Apply(usize),
    /// The first operand where the third is not zero, and the second elsewhere.
    Select,
}

/// Something that a [`Step`] reads, by its place in one of the [`Graph`]'s lists.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[expect(missing_docs, reason = "each is the list of that name")]
pub enum Node {
    Input(usize),
    Number(usize),
    Step(usize),
}

impl Graph {
    /// A node's dtype.
    pub fn dtype(&self, node: Node) -> DType {
        match node {
            Node::Input(index) => self.inputs[index],
            Node::Number(index) => self.numbers[index],
            Node::Step(index) => self.steps[index].dtype,
        }
    }

    /// The dtype of each input, and then of each output.
    pub fn tensors(&self) -> impl Iterator<Item = DType> {
        self.inputs.iter().copied().chain(self.outputs.iter().map(|&step| self.steps[step].dtype))
    }

    /// The last step that reads a node.
    pub fn last_reader(&self, node: Node) -> Option<usize> {
        self.steps.iter().rposition(|step| step.operands.contains(&Some(node)))
    }
}
