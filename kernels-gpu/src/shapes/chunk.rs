//! Applying a graph to one chunk. The loop shapes differ only in where their chunks are.

use skudo_graph::{
    Graph, Node,
    program::{
        Expr, Unary, ValueId, builder,
        convert::widen,
        values::{cast, constant},
    },
};
use skudo_sku::DType;

use super::{
    Dialect,
    access::{Access, Held, Reach, assign, read},
    params::{OperandFlag, has, number, scalar},
    subroutines,
    words::Words,
};

/// One graph, applied a chunk at a time.
#[derive(Clone, Copy)]
pub struct Chunks<'a> {
    pub graph: &'a Graph,
    pub dialect: Dialect,
    /// A chunk of the widest input or output in memory. All have as many lanes.
    pub widest: Words,
    /// The kernel's count of operands, which its numbers follow.
    pub kernel_operands: usize,
    /// The graph's last numbers, which are the results of reductions.
    pub totals: &'a [ValueId],
}

impl<'a> Chunks<'a> {
    pub fn new(graph: &'a Graph, dialect: Dialect, widest: Words) -> Self {
        Self { graph, dialect, widest, kernel_operands: graph.tensors().count(), totals: &[] }
    }

    /// How many operands are inputs, which is also the place of the first output.
    pub fn inputs(&self) -> usize {
        self.graph.inputs.len()
    }

    pub fn operands(&self) -> usize {
        self.inputs() + self.graph.outputs.len()
    }

    pub fn words(&self, operand: usize) -> Words {
        Words { size: self.graph.tensors().nth(operand).map_or(1, DType::size), ..self.widest }
    }

    pub fn access(&self, operand: usize) -> Access {
        Access { operand, words: self.words(operand), dialect: self.dialect }
    }

    /// Starts to load every input that a step reads.
    pub fn load<R: Reach>(&self, reach: impl Fn(usize) -> R) -> Vec<Held> {
        let load = |input| match self.graph.reads(input) {
            true => self.access(input).load(&reach(input), self.graph.scalar.is_some()),
            false => Vec::new(),
        };
        (0..self.inputs()).map(load).collect()
    }

    /// Applies the graph to each lane, and stores the results.
    pub fn compute_and_store<R: Reach>(&self, inputs: &[Held], reach: impl Fn(usize) -> R) {
        builder::when(reach(self.inputs()).any_inside().0, || self.store(&self.compute(inputs), reach));
    }

    /// Stores the words of the first outputs.
    pub fn store<R: Reach>(&self, outputs: &[Vec<ValueId>], reach: impl Fn(usize) -> R) {
        for (operand, words) in (self.inputs()..).zip(outputs) {
            self.access(operand).store(words, &reach(operand));
        }
    }

    /// Each output's words.
    pub fn compute(&self, inputs: &[Held]) -> Vec<Vec<ValueId>> {
        let parts = (0..self.operands()).map(|operand| self.words(operand).count()).min().unwrap_or(1);
        if self.dialect == Dialect::Portable && parts > 1 && self.is_long() {
            self.compute_in_a_loop(parts, inputs)
        } else {
            self.compute_first(self.widest.lanes, &self.read_all(inputs))
        }
    }

    /// Whether the graph is more than a few instructions.
    fn is_long(&self) -> bool {
        self.graph.steps.len() > 8
            || self.graph.steps.iter().filter_map(|step| step.op()).any(|op| op.cost > 1)
    }

    /// For each output, the words of this many lanes.
    fn compute_first(&self, lanes: usize, inputs: &[Vec<ValueId>]) -> Vec<Vec<ValueId>> {
        let calls = (self.dialect == Dialect::Portable).then(|| subroutines::calls(self.graph)).flatten();
        let of_lane = |lane| {
            let leaf = |node| match node {
                Node::Input(input) => self.input(inputs, input, lane),
                Node::Number(which) => {
                    match (which + self.totals.len()).checked_sub(self.graph.numbers.len()) {
                        Some(total) => self.totals[total],
                        None => number(self.kernel_operands, which, self.graph.numbers[which]),
                    }
                }
                Node::Constant(bits, dtype) => builder::number(dtype, Expr::Constant(bits)),
                Node::Step(..) => unreachable!("a step is no leaf"),
            };
            match &calls {
                Some(calls) => subroutines::record(self.graph, calls, &leaf),
                None => self.graph.record(&leaf, self.dialect == Dialect::Portable),
            }
        };
        let by_lane: Vec<_> = (0..lanes).map(of_lane).collect();
        let packed = |output: usize| {
            let words = self.words(self.inputs() + output);
            let elements =
                by_lane.iter().map(|results| cast(Unary::Bitcast, results[output], words.element()));
            words.pack(&elements.collect::<Vec<_>>())
        };
        (0..self.graph.outputs.len()).map(packed).collect()
    }

    /// Takes a part of the lanes at a time, so that there is less to compile. Inputs and results move along like queues.
    fn compute_in_a_loop(&self, parts: usize, inputs: &[Held]) -> Vec<Vec<ValueId>> {
        let queue =
            |words: Words| (0..words.count()).map(move |_| builder::declare(constant(0, words.word())));
        let outputs = (self.inputs()..self.operands()).map(|operand| self.words(operand));
        let outputs: Vec<(Held, _)> = outputs.map(|words| (queue(words).collect(), words)).collect();
        builder::repeat(parts, || {
            let loaded = self.read_all(inputs);
            let results = self.compute_first(self.widest.lanes / parts, &loaded);
            for ((held, words), results) in outputs.iter().zip(results) {
                assign(held, [read(&held[results.len()..], *words), results].concat());
            }
            for (held, loaded) in inputs.iter().zip(loaded) {
                assign(held, loaded[held.len() / parts..].to_vec());
            }
        });
        outputs.iter().map(|(held, words)| read(held, *words)).collect()
    }

    fn read_all(&self, inputs: &[Held]) -> Vec<Vec<ValueId>> {
        inputs.iter().enumerate().map(|(input, held)| read(held, self.words(input))).collect()
    }

    /// One lane of an input. A number beside narrow floats is an f32, so it cannot stand in for their words.
    fn input(&self, inputs: &[Vec<ValueId>], input: usize, lane: usize) -> ValueId {
        let (element, dtype) = (self.words(input).lane(&inputs[input], lane), self.graph.inputs[input]);
        match self.graph.scalar {
            Some(held) if dtype.is_narrow_float() && held == dtype.compute() => {
                let choice = Expr::Select(
                    has(input, OperandFlag::Number).0,
                    scalar(input, held),
                    widen(element, dtype),
                );
                builder::number(held, choice)
            }
            _ => element,
        }
    }
}
