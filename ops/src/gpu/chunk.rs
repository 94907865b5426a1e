//! Loading, computing and storing one chunk. The loop shapes differ only in where their chunks are.

use skudo_sku::{
    DType,
    graph::{Action, Graph, Node, Step},
};

use super::{
    Dialect, Shape,
    params::{Index, Trait, has, index, location, number, param, scalar},
    words::Words,
};
use crate::{
    primitives::{Int, Lanes},
    record::{
        Expr, Recipe, Statement, Type, Unary, Value, Variable,
        convert::{cast, constant},
        inline,
        lanes::RecordedMask as Truth,
        tape, widen,
    },
};

/// Where one chunk of one operand lies.
pub trait Reach {
    /// Whether any lane is inside the tensor.
    fn any_inside(&self) -> Truth;

    /// Whether every lane is.
    fn all_inside(&self) -> Truth;

    /// Whether this lane is, given that some lane is.
    fn inside(&self, lane: usize) -> Truth;

    /// The index of a lane's element, or of some other element of the tensor if the lane is outside.
    fn index(&self, lane: usize) -> Index;

    /// The index of the first lane's element, if the operand is dense and the chunk whole.
    fn first(&self) -> Index;
}

/// A chunk within one row.
pub struct InRow {
    pub operand: usize,
    pub lanes: usize,
    pub first: Index,
    /// Elements from the first lane to the row's end.
    pub left: Index,
    pub row_exists: Truth,
}

impl Reach for InRow {
    fn any_inside(&self) -> Truth {
        self.row_exists & self.inside(0)
    }

    fn all_inside(&self) -> Truth {
        self.inside(self.lanes - 1)
    }

    fn inside(&self, lane: usize) -> Truth {
        index(lane).lt(self.left)
    }

    fn index(&self, lane: usize) -> Index {
        let within = || index(lane).min(self.left - index(1));
        if lane == 0 { self.first } else { self.first + within() * param!(self.operand => steps[0]) }
    }

    fn first(&self) -> Index {
        self.first
    }
}

/// An operand's words, in variables. An input that no step reads has none.
pub type Held = Vec<Variable>;

/// One graph, applied a chunk at a time.
pub struct Chunks<'a> {
    graph: &'a Graph,
    pub dialect: Dialect,
    /// A chunk of the widest operand. All have as many lanes.
    pub widest: Words,
    /// The dtype that an input is held in if it is a number. A region's inputs never are.
    scalar: Option<DType>,
}

impl<'a> Chunks<'a> {
    pub fn new(graph: &'a Graph, shape: Shape, dialect: Dialect, scalar: Option<DType>) -> Self {
        let size = graph.tensors().map(DType::size).max().unwrap_or(1);
        Self { graph, dialect, widest: Words { size, lanes: shape.lanes(size) }, scalar }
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

    /// Starts to load every input's words. They stay packed, so that nothing waits for one load before the next.
    pub fn load<R: Reach>(&self, reach: impl Fn(usize) -> R) -> Vec<Held> {
        let is_read = |input| self.graph.last_reader(Node::Input(input)).is_some();
        let load = |input| if is_read(input) { self.load_input(input, &reach(input)) } else { Vec::new() };
        (0..self.inputs()).map(load).collect()
    }

    fn load_input(&self, operand: usize, reach: &impl Reach) -> Held {
        let words = self.words(operand);
        let (initial, wanted) = match self.scalar {
            Some(_) => (scalar(operand, words.word()), reach.any_inside() & !has(operand, Trait::Number)),
            None => (constant(0, words.word()), reach.any_inside()),
        };
        let held: Vec<_> = (0..words.count()).map(|_| tape::declare(initial)).collect();
        let at = |index: Index| location(operand, index, words.size);
        let element = |lane| tape::load(Type::Number(words.element()), at(reach.index(lane)), 1)[0];

        tape::when(wanted.0, || {
            if words.lanes == 1 {
                return assign(&held, vec![element(0)]);
            }
            let (whole, repeated) = (self.is_whole(operand, reach), has(operand, Trait::Repeated));
            tape::when(whole.0, || {
                assign(&held, tape::load(Type::Number(words.word()), at(reach.first()), words.count()))
            });
            // One branch skips both. An instruction that is only predicated off would still wait for the load above.
            tape::when((!whole).0, || {
                tape::when(repeated.0, || assign(&held, words.pack(&vec![element(0); words.lanes])));
                tape::when((!repeated).0, || {
                    assign(&held, words.pack(&(0..words.lanes).map(element).collect::<Vec<_>>()))
                });
            });
        });
        held
    }

    /// Applies the graph to each lane, and stores the results.
    pub fn compute_and_store<R: Reach>(&self, inputs: &[Held], reach: impl Fn(usize) -> R) {
        tape::when(reach(self.inputs()).any_inside().0, || {
            let same_words = self.graph.tensors().all(|dtype| dtype.size() == self.widest.size);
            let loops = self.dialect == Dialect::Portable && same_words && self.widest.count() > 1;
            let results = if loops && self.is_long() {
                self.compute_in_a_loop(inputs)
            } else {
                self.compute_first(self.widest.lanes, &self.read_all(inputs))
            };
            for (operand, results) in (self.inputs()..).zip(results) {
                self.store(operand, &results, &reach(operand));
            }
        });
    }

    /// Whether the graph is more than a few instructions.
    fn is_long(&self) -> bool {
        match self.graph.steps[..] {
            [Step { action: Action::Apply(row), .. }] => Recipe::all()[row].variant.cost > 1,
            _ => true,
        }
    }

    /// For each output, the elements of this many lanes.
    fn compute_first(&self, lanes: usize, inputs: &[Vec<Value>]) -> Vec<Vec<Value>> {
        let by_lane: Vec<_> = (0..lanes).map(|lane| self.compute(inputs, lane)).collect();
        let elements = |output: usize| {
            let element = self.words(self.inputs() + output).element();
            by_lane.iter().map(|results| cast(Unary::Bitcast, results[output], element)).collect()
        };
        (0..self.graph.outputs.len()).map(elements).collect()
    }

    /// Takes a word at a time, so that there is less to compile. Inputs and results move along like queues.
    fn compute_in_a_loop(&self, inputs: &[Held]) -> Vec<Vec<Value>> {
        let words = self.widest;
        let queue = |_| (0..words.count()).map(|_| tape::declare(constant(0, words.word()))).collect();
        let outputs: Vec<Held> = self.graph.outputs.iter().map(queue).collect();
        let step = tape::block(|| {
            let loaded = self.read_all(inputs);
            for (held, results) in outputs.iter().zip(self.compute_first(words.lanes_a_word(), &loaded)) {
                assign(held, [read(&held[1..], words), words.pack(&results)].concat());
            }
            for (held, loaded) in inputs.iter().zip(loaded) {
                assign(held, loaded.into_iter().skip(1).collect());
            }
        });
        tape::push(Statement::Loop(words.count() as u32, step));
        let elements = |held: &Held| {
            let packed = read(held, words);
            (0..words.lanes).map(|lane| words.lane(&packed, lane)).collect()
        };
        outputs.iter().map(elements).collect()
    }

    fn read_all(&self, inputs: &[Held]) -> Vec<Vec<Value>> {
        inputs.iter().enumerate().map(|(input, held)| read(held, self.words(input))).collect()
    }

    fn compute(&self, inputs: &[Vec<Value>], lane: usize) -> Vec<Value> {
        let input = |input: usize| {
            let element = self.words(input).lane(&inputs[input], lane);
            match (self.graph.inputs[input], self.scalar) {
                (dtype, Some(held)) if held != dtype => widened_or_scalar(element, dtype, input),
                _ => element,
            }
        };
        let number = |which| number(self.operands(), which, self.graph.numbers[which]);
        inline::graph(self.graph, self.dialect, input, number)
    }

    fn store(&self, operand: usize, results: &[Value], reach: &impl Reach) {
        let words = self.words(operand);
        let store =
            |index, values| tape::push(Statement::Store(location(operand, index, words.size), values));
        if words.lanes == 1 {
            return store(reach.index(0), results.to_vec());
        }
        let whole = self.is_whole(operand, reach);
        tape::when(whole.0, || store(reach.first(), words.pack(results)));
        tape::when((!whole).0, || {
            for (lane, &result) in results.iter().enumerate() {
                tape::when(reach.inside(lane).0, || store(reach.index(lane), vec![result]));
            }
        });
    }

    /// Whether one access can move the chunk.
    fn is_whole(&self, operand: usize, reach: &impl Reach) -> Truth {
        let dense = has(operand, Trait::Dense) & reach.all_inside();
        let whole = dense & (reach.first() & index(self.widest.lanes - 1)).eq(index(0));
        if self.dialect == Dialect::Portable { whole | has(operand, Trait::Whole) } else { whole }
    }
}

/// An element as it is computed, or the number that stands in for its operand.
pub fn widened_or_scalar(element: Value, dtype: DType, operand: usize) -> Value {
    let (is_number, computed) = (has(operand, Trait::Number), dtype.compute());
    tape::number(computed, Expr::Select(is_number.0, scalar(operand, computed), widen(element, dtype)))
}

pub fn read(held: &[Variable], words: Words) -> Vec<Value> {
    held.iter().map(|&word| tape::number(words.word(), Expr::Read(word))).collect()
}

pub fn assign(held: &[Variable], words: Vec<Value>) {
    for (&variable, word) in held.iter().zip(words) {
        tape::push(Statement::Assign(variable, word));
    }
}
