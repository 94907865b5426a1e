//! Orders a graph's steps into instructions on a tile. Each value is kept only along the ways in which it varies.

use std::collections::HashMap;

use skudo_graph::{Action, Graph, Node, Reduction, Step};
use skudo_ops::fusions::{FIRST_SCALAR, Match, OPERANDS, cast_operand};
use skudo_sku::{DType, IterationSpace};

use crate::{combine::Fusion, kernels::pairs::fuse_pairs};

/// Something for each way through a tile: along the terms of a row, and from row to row.
pub type Ways<T> = [T; 2];
pub const TERMS: usize = 0;
pub const ROWS: usize = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    Tensor(usize),
    Number(usize),
    Constant(u64),
    Temporary(usize),
}

#[derive(Clone, Copy, Debug)]
pub struct Value {
    pub home: Home,
    pub dtype: DType,
    pub varies: Ways<bool>,
}

#[derive(Clone, Copy, Debug)]
pub enum Work {
    Step(Action),
    /// A chain of steps, and the place of each operand in it.
    Fused(&'static Fusion, [usize; OPERANDS]),
    Copy,
}

impl Work {
    pub fn reduction(self) -> Option<Reduction> {
        match self {
            Self::Step(Action::Reduce(reduction, _)) => Some(reduction),
            Self::Fused(fusion, _) => fusion.reduction,
            Self::Step(_) | Self::Copy => None,
        }
    }
}

#[derive(Debug)]
pub struct Instruction {
    pub work: Work,
    pub operands: Vec<Value>,
    /// A reduction down a tile has a second, for its lanes.
    pub results: Vec<Value>,
    /// Which sweep it is a part of. An even number is a stretch between two, and 0 is the same for every tile.
    pub segment: usize,
}

/// How a tile lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Whole rows, with their terms adjacent.
    Across,
    /// Whole rows, side by side.
    Down,
    /// One row, a strip at a time.
    Swept,
}

impl Mode {
    /// The way in which a value's elements are adjacent.
    pub fn inner(self, varies: Ways<bool>) -> usize {
        if varies[TERMS] && !(varies[ROWS] && self == Self::Down) { TERMS } else { ROWS }
    }
}

struct Builder<'a> {
    graph: &'a Graph,
    space: &'a IterationSpace,
    mode: Mode,
    fusions: &'static [Fusion],
    steps: Vec<Option<Step>>,
    varies: Vec<Ways<bool>>,
    known: HashMap<Node, Value>,
    instructions: Vec<Instruction>,
    segment: usize,
    temporaries: usize,
}

/// The instructions, by segment. Each temporary is written once.
pub fn instructions(
    graph: &Graph,
    space: &IterationSpace,
    mode: Mode,
    fusions: &'static [Fusion],
) -> Vec<Instruction> {
    let (known, instructions) = (HashMap::new(), Vec::new());
    let mut builder = Builder {
        graph,
        space,
        mode,
        fusions,
        steps: Vec::new(),
        varies: Vec::new(),
        known,
        instructions,
        segment: 2,
        temporaries: 0,
    };
    for step in &graph.steps {
        let any = |way: usize| step.operands.iter().any(|&node| builder.varies(node)[way]);
        builder.varies.push(if step.op().is_some() { [any(TERMS), any(ROWS)] } else { [false, true] });
    }
    builder.steps = fuse_pairs(graph, |first, second| builder.varies[first] == builder.varies[second]);
    for index in 0..graph.steps.len() {
        if builder.steps[index].is_some() && !builder.varies[index][TERMS] {
            builder.value(Node::Step(index, 0));
        }
    }
    builder.store();
    builder.instructions.sort_by_key(|instruction| instruction.segment);
    builder.instructions
}

impl Builder<'_> {
    fn varies(&self, node: Node) -> Ways<bool> {
        match node {
            Node::Input(input) => self.tensor(input, self.graph.inputs[input]).varies,
            Node::Step(step, _) => self.varies[step],
            Node::Number(_) | Node::Constant(..) => [false; 2],
        }
    }

    fn tensor(&self, operand: usize, dtype: DType) -> Value {
        let ways = [&self.space.reduced, &self.space.parallel];
        let varies = ways.map(|axes| axes.iter().any(|axis| axis.strides[operand] != 0));
        Value { home: Home::Tensor(operand), dtype, varies }
    }

    /// How many elements apart a value's adjacent ones would be, if its axes make one row.
    fn stride(&self, value: Value) -> Option<isize> {
        let Home::Tensor(operand) = value.home else { return Some(1) };
        let is_one_row = self.space.reduced.windows(2).all(|two| two[0].continues_into(&two[1], operand));
        let axis = [self.space.reduced[0], self.space.parallel[0]][self.mode.inner(value.varies)];
        is_one_row.then_some(if axis.extent == 1 { 1 } else { axis.strides[operand] })
    }

    fn value(&mut self, node: Node) -> Value {
        if let Some(&value) = self.known.get(&node) {
            return value;
        }
        let (dtype, varies) = (self.graph.dtype(node), self.varies(node));
        let value = match node {
            Node::Number(number) => Value { home: Home::Number(number), dtype, varies },
            Node::Constant(bits, _) => Value { home: Home::Constant(bits), dtype, varies },
            Node::Input(input) => match self.tensor(input, dtype) {
                tensor if matches!(self.stride(tensor), Some(0 | 1)) => tensor,
                tensor => self.copied(tensor, varies),
            },
            Node::Step(index, result) => {
                let Step { action, operands, .. } =
                    self.steps[index].clone().unwrap_or_else(|| self.graph.steps[index].clone());
                let results = match action {
                    Action::Reduce(reduction, _) => vec![self.reduce(action, reduction, operands[0])],
                    _ => {
                        let (work, operands) = self.fused(node, None).unwrap_or_else(|| {
                            (Work::Step(action), operands.into_iter().map(|node| self.value(node)).collect())
                        });
                        let results = 0..self.graph.steps[index].op().map_or(1, |op| op.results);
                        let results: Vec<_> = results.map(|_| self.temporary(dtype, varies)).collect();
                        self.push(work, operands, results.clone());
                        results
                    }
                };
                self.known.extend((0..).map(|result| Node::Step(index, result)).zip(results.iter().copied()));
                results[result]
            }
        };
        self.known.insert(node, value);
        value
    }

    fn reduce(&mut self, action: Action, reduction: Reduction, terms: Node) -> Value {
        self.sweep(|builder| {
            let (work, operands) = builder
                .fused(terms, Some(reduction))
                .unwrap_or_else(|| (Work::Step(action), vec![builder.dense(terms)]));
            let mut results = vec![builder.temporary(reduction.dtype, [false, true])];
            if builder.mode == Mode::Down {
                results.push(builder.temporary(reduction.dtype, [true; 2]));
            }
            builder.push(work, operands, results.clone());
            results[0]
        })
    }

    /// The longest chain that gives a node, to be stored or reduced, and its operands.
    fn fused(&mut self, node: Node, reduction: Option<Reduction>) -> Option<(Work, Vec<Value>)> {
        let (graph, is_shared) = (self.graph, |step| {
            let readers = self.graph.steps.iter().flat_map(|step| &step.operands).chain(&self.graph.outputs);
            readers.filter(|&&read| read == Node::Step(step, 0)).count() > 1
        });
        // A costly step that others read is worked out once, if its row is kept.
        let may_absorb = &|step: usize| {
            let is_cheap = graph.steps[step].op().is_some_and(|op| op.cost == 1);
            is_cheap
                || self.mode == Mode::Swept
                || (reduction.is_none() && node == Node::Step(step, 0))
                || !is_shared(step)
        };
        let varies = &|node| self.varies(node)[TERMS];
        let suits = self.mode != Mode::Down && self.space.terms() >= Reduction::LANES;
        let (fusion, nodes) = self
            .fusions
            .iter()
            .filter(|fusion| suits && fusion.reduction == reduction)
            .find_map(|fusion| {
                let is_rounded = reduction.is_none() && fusion.stored != DType::F32;
                let root =
                    if is_rounded { cast_operand(graph, node, [DType::F32, fusion.stored])? } else { node };
                let none =
                    Match { graph, stored: fusion.stored, varies, may_absorb, operands: [None; OPERANDS] };
                Some((fusion, (fusion.find)(root, none)?.operands))
            })?;
        let (mut places, mut operands) = ([usize::MAX; OPERANDS], Vec::new());
        for (place, node) in nodes.into_iter().enumerate().filter_map(|(place, node)| Some((place, node?))) {
            places[place] = operands.len();
            operands.push(if place < FIRST_SCALAR { self.dense(node) } else { self.value(node) });
        }
        Some((Work::Fused(fusion, places), operands))
    }

    /// A value whose terms are adjacent, or down a tile whose rows are.
    fn dense(&mut self, node: Node) -> Value {
        let value = self.value(node);
        let is_spread = value.varies[TERMS] && (value.varies[ROWS] || self.mode != Mode::Down);
        if is_spread && self.stride(value) == Some(1) { value } else { self.copied(value, [true; 2]) }
    }

    fn store(&mut self) {
        let graph = self.graph;
        self.sweep(|builder| {
            let values: Vec<_> = graph.outputs.iter().map(|&node| builder.value(node)).collect();
            for (operand, value) in (graph.inputs.len()..).zip(values) {
                let output = builder.tensor(operand, value.dtype);
                if !builder.redirect(value, output) {
                    builder.push(Work::Copy, vec![value], vec![output]);
                }
            }
        });
    }

    /// Has a value computed straight into its output, unless that might be an input which is read later.
    fn redirect(&mut self, value: Value, output: Value) -> bool {
        let writes = |instruction: &Instruction| instruction.results[0].home == value.home;
        let Some(writer) = self.instructions.iter().position(writes) else { return false };
        let (IterationSpace { parallel, reduced, inputs, .. }, Home::Tensor(stored)) =
            (self.space, output.home)
        else {
            return false;
        };
        let may_be_output = |operand: &Value| {
            let mut axes = parallel.iter().chain(reduced).filter(|axis| axis.extent > 1);
            matches!(operand.home, Home::Tensor(input) if input < *inputs
                && operand.dtype.size() == output.dtype.size()
                && axes.all(|axis| axis.strides[input] == axis.strides[stored]))
        };
        let Instruction { work, segment, .. } = self.instructions[writer];
        let is_swept_total = self.mode == Mode::Swept && work.reduction().is_some();
        let can = (value.varies[TERMS] == output.varies[TERMS]
            && (value.varies[ROWS] || parallel[0].extent == 1))
            && self.stride(output) == Some(1)
            && self.mode.inner(value.varies) == self.mode.inner(output.varies)
            && segment != 0
            && !is_swept_total
            && !self.instructions[writer + 1..].iter().flat_map(|later| &later.operands).any(may_be_output);
        let values =
            self.instructions.iter_mut().flat_map(|all| all.operands.iter_mut().chain(&mut all.results));
        values.filter(|own| can && own.home == value.home).for_each(|own| own.home = output.home);
        can
    }

    /// What `body` adds runs once for each strip, or for the first if it does not vary along a row.
    fn sweep<T>(&mut self, body: impl FnOnce(&mut Self) -> T) -> T {
        self.segment += 1;
        let result = body(self);
        self.segment += 1;
        if self.mode == Mode::Swept {
            self.known.retain(|_, value| !value.varies[TERMS]);
        }
        result
    }

    fn copied(&mut self, value: Value, varies: Ways<bool>) -> Value {
        let copy = self.temporary(value.dtype, varies);
        self.push(Work::Copy, vec![value], vec![copy]);
        copy
    }

    fn temporary(&mut self, dtype: DType, varies: Ways<bool>) -> Value {
        self.temporaries += 1;
        Value { home: Home::Temporary(self.temporaries - 1), dtype, varies }
    }

    fn push(&mut self, work: Work, operands: Vec<Value>, results: Vec<Value>) {
        let Value { varies, home, .. } = results[0];
        let has_other_tiles = self.space.parallel[0].extent > 1 && matches!(home, Home::Temporary(_));
        let is_shared = has_other_tiles && !varies[ROWS] && !(varies[TERMS] && self.mode == Mode::Swept);
        self.instructions.push(Instruction {
            work,
            operands,
            results,
            segment: if is_shared { 0 } else { self.segment },
        });
    }
}
