//! Applying a graph to one chunk. The loop shapes differ only in where their chunks are.

use skudo_sku::{
    DType,
    graph::{Action, Graph, Node, Step},
};

use super::{
    Dialect,
    access::{Access, Held, Reach, assign, read},
    params::{Trait, has, number, scalar},
    words::Words,
};
use crate::record::{
    Expr, Recipe, Statement, Unary, Value,
    convert::{cast, constant},
    inline, tape, widen,
};

/// One graph, applied a chunk at a time.
pub struct Chunks<'a> {
    pub graph: &'a Graph,
    pub dialect: Dialect,
    /// A chunk of the widest input or output in memory. All have as many lanes.
    pub widest: Words,
    /// The dtype that an input is held in if it is a number. A region's inputs never are.
    pub scalar: Option<DType>,
}

impl Chunks<'_> {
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

    fn access(&self, operand: usize) -> Access {
        Access { operand, words: self.words(operand), dialect: self.dialect }
    }

    /// Starts to load every input that a step reads.
    pub fn load<R: Reach>(&self, reach: impl Fn(usize) -> R) -> Vec<Held> {
        let load = |input| match self.graph.last_reader(Node::Input(input)) {
            Some(_) => self.access(input).load(&reach(input), self.scalar.is_some()),
            None => Vec::new(),
        };
        (0..self.inputs()).map(load).collect()
    }

    /// Applies the graph to each lane, and stores the results.
    pub fn compute_and_store<R: Reach>(&self, inputs: &[Held], reach: impl Fn(usize) -> R) {
        tape::when(reach(self.inputs()).any_inside().0, || {
            let number = |which| number(self.operands(), which, self.graph.numbers[which]);
            for (operand, results) in (self.inputs()..).zip(self.compute(inputs, &number)) {
                self.access(operand).store(&results, &reach(operand));
            }
        });
    }

    /// Each output's words.
    pub fn compute(&self, inputs: &[Held], number: &dyn Fn(usize) -> Value) -> Vec<Vec<Value>> {
        let parts = (0..self.operands()).map(|operand| self.words(operand).count()).min().unwrap_or(1);
        if self.dialect == Dialect::Portable && parts > 1 && self.is_long() {
            self.compute_in_a_loop(parts, inputs, number)
        } else {
            self.compute_first(self.widest.lanes, &self.read_all(inputs), number)
        }
    }

    /// Whether the graph is more than a few instructions.
    fn is_long(&self) -> bool {
        let cost = |step: &Step| match step.action {
            Action::Apply(row) => Recipe::all()[row].variant.cost,
            Action::Select => 1,
        };
        self.graph.steps.len() > 8 || self.graph.steps.iter().any(|step| cost(step) > 1)
    }

    /// For each output, the words of this many lanes.
    fn compute_first(
        &self,
        lanes: usize,
        inputs: &[Vec<Value>],
        number: &dyn Fn(usize) -> Value,
    ) -> Vec<Vec<Value>> {
        let of_lane =
            |lane| inline::graph(self.graph, self.dialect, |input| self.input(inputs, input, lane), number);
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
    fn compute_in_a_loop(
        &self,
        parts: usize,
        inputs: &[Held],
        number: &dyn Fn(usize) -> Value,
    ) -> Vec<Vec<Value>> {
        let queue = |words: Words| (0..words.count()).map(move |_| tape::declare(constant(0, words.word())));
        let outputs = (self.inputs()..self.operands()).map(|operand| self.words(operand));
        let outputs: Vec<(Held, _)> = outputs.map(|words| (queue(words).collect(), words)).collect();
        let step = tape::block(|| {
            let loaded = self.read_all(inputs);
            let results = self.compute_first(self.widest.lanes / parts, &loaded, number);
            for ((held, words), results) in outputs.iter().zip(results) {
                assign(held, [read(&held[results.len()..], *words), results].concat());
            }
            for (held, loaded) in inputs.iter().zip(loaded) {
                assign(held, loaded[held.len() / parts..].to_vec());
            }
        });
        tape::push(Statement::Loop(parts as u32, step));
        outputs.iter().map(|(held, words)| read(held, *words)).collect()
    }

    fn read_all(&self, inputs: &[Held]) -> Vec<Vec<Value>> {
        inputs.iter().enumerate().map(|(input, held)| read(held, self.words(input))).collect()
    }

    /// One lane of an input. A number beside 16-bit floats is an f32, so it cannot stand in for their words.
    fn input(&self, inputs: &[Vec<Value>], input: usize, lane: usize) -> Value {
        let (element, dtype) = (self.words(input).lane(&inputs[input], lane), self.graph.inputs[input]);
        match self.scalar {
            Some(held) if held != dtype => {
                let choice =
                    Expr::Select(has(input, Trait::Number).0, scalar(input, held), widen(element, dtype));
                tape::number(held, choice)
            }
            _ => element,
        }
    }
}
