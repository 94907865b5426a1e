//! Loading, computing and storing one chunk. The loop shapes differ only in where their chunks are.

use skudo_sku::{DType, OUT, Scalar};

use super::{
    Dialect,
    params::{Index, Trait, has, index, number, param},
    words::{Words, cast},
};
use crate::{
    primitives::{Int, Lanes},
    record::{
        Binary, Buffer, Expr, Location, Recipe, Statement, Type, Unary, Value, Variable,
        lanes::RecordedMask as Truth, tape,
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
        if lane == 0 { self.first } else { self.first + within() * param!(steps[0][self.operand]) }
    }

    fn first(&self) -> Index {
        self.first
    }
}

/// One recipe, applied a chunk at a time.
pub struct Chunks<'a> {
    recipe: &'a Recipe,
    pub dialect: Dialect,
    pub input: Words,
    output: Words,
}

impl<'a> Chunks<'a> {
    pub fn new(recipe: &'a Recipe, lanes: usize, dialect: Dialect) -> Self {
        Self {
            recipe,
            dialect,
            input: Words { size: recipe.stored.size(), lanes },
            output: Words { size: recipe.result_size, lanes },
        }
    }

    pub fn is_relaxed(&self) -> bool {
        self.dialect == Dialect::Portable && self.recipe.variant.relaxed_ulp.is_some()
    }

    /// Whether the formula is more than a few instructions.
    fn is_long(&self) -> bool {
        self.recipe.variant.cost > 1
    }

    /// Starts to load an operand's words. They stay packed, so that nothing waits for one load before the next.
    pub fn load(&self, operand: usize, reach: &impl Reach) -> Vec<Variable> {
        let words = self.input;
        let bits = number(operand, if words.size == 8 { DType::U64 } else { DType::U32 });
        let held: Vec<_> =
            (0..words.count()).map(|_| tape::declare(cast(Unary::Convert, bits, words.word()))).collect();
        let at =
            |index: Index| Location { buffer: Buffer::Operand(operand), index: index.0, size: words.size };
        let element = |lane| tape::load(Type::Number(words.element()), at(reach.index(lane)), 1)[0];

        tape::when((reach.any_inside() & !has(operand, Trait::Number)).0, || {
            if words.lanes == 1 {
                return assign(&held, vec![element(0)]);
            }
            let (whole, repeated) = (self.is_whole(operand, reach, words), has(operand, Trait::Repeated));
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

    /// Applies the formula to each lane, and stores the results.
    pub fn compute_and_store(&self, inputs: &[Vec<Variable>; 2], reach: &impl Reach) {
        tape::when(reach.any_inside().0, || {
            let same_words = self.input.size == self.output.size && self.input.count() > 1;
            let results = if self.dialect == Dialect::Portable && self.is_long() && same_words {
                self.compute_in_a_loop(inputs)
            } else {
                self.compute_first(self.input.lanes, &inputs.each_ref().map(|held| self.read(held)))
            };
            self.store(&results, reach);
        });
    }

    fn compute_first(&self, lanes: usize, inputs: &[Vec<Value>; 2]) -> Vec<Value> {
        (0..lanes).map(|lane| self.compute(inputs, lane)).collect()
    }

    /// Takes a word at a time, so that there is less to compile. Results queue up behind what is left of `a`.
    fn compute_in_a_loop(&self, held: &[Vec<Variable>; 2]) -> Vec<Value> {
        let step = tape::block(|| {
            let words = held.each_ref().map(|held| self.read(held));
            let result = self.output.pack(&self.compute_first(self.input.lanes_a_word(), &words));
            assign(&held[0], [&words[0][1..], &result].concat());
            assign(&held[1], words[1][1..].to_vec());
        });
        tape::push(Statement::Loop(self.input.count() as u32, step));
        let words = self.read(&held[0]);
        (0..self.output.lanes).map(|lane| self.output.lane(&words, lane)).collect()
    }

    pub fn read(&self, held: &[Variable]) -> Vec<Value> {
        held.iter().map(|&word| tape::define(Type::Number(self.input.word()), Expr::Read(word))).collect()
    }

    fn compute(&self, inputs: &[Vec<Value>; 2], lane: usize) -> Value {
        let Recipe { variant, stored, computed, widen, apply, .. } = *self.recipe;
        let [a, b] = [0, 1].map(|operand| {
            let element = widen(cast(Unary::Bitcast, self.input.lane(&inputs[operand], lane), stored));
            if variant.scalar == variant.dtype {
                return element;
            }
            let choice = Expr::Select(has(operand, Trait::Number).0, number(operand, computed), element);
            tape::define(Type::Number(computed), choice)
        });
        let [a, b] =
            if self.is_relaxed() && self.is_long() { [a, b].map(|x| times_one(x, computed)) } else { [a, b] };
        let weight = if variant.op.takes_weight() { number(2, computed) } else { a };
        cast(Unary::Bitcast, apply([a, b, weight]), self.output.element())
    }

    fn store(&self, results: &[Value], reach: &impl Reach) {
        let words = self.output;
        let store = |index: Index, values| {
            let location = Location { buffer: Buffer::Operand(OUT), index: index.0, size: words.size };
            tape::push(Statement::Store(location, values));
        };
        if words.lanes == 1 {
            return store(reach.index(0), results.to_vec());
        }
        let whole = self.is_whole(OUT, reach, words);
        tape::when(whole.0, || store(reach.first(), words.pack(results)));
        tape::when((!whole).0, || {
            for (lane, &result) in results.iter().enumerate() {
                tape::when(reach.inside(lane).0, || store(reach.index(lane), vec![result]));
            }
        });
    }

    /// Whether one access can move the chunk.
    fn is_whole(&self, operand: usize, reach: &impl Reach, words: Words) -> Truth {
        let dense = has(operand, Trait::Dense) & reach.all_inside();
        let whole = dense & (reach.first() & index(words.lanes - 1)).eq(index(0));
        if self.dialect == Dialect::Portable { whole | has(operand, Trait::Whole) } else { whole }
    }
}

/// Where arithmetic flushes subnormals, this makes one a zero for the formula's comparisons too.
fn times_one(value: Value, dtype: DType) -> Value {
    let one = Scalar::Float(1.0).to_bits(dtype).expect("every dtype holds 1");
    let define = |expr| tape::define(Type::Number(dtype), expr);
    define(Expr::Binary(Binary::Mul, value, define(Expr::Constant(one))))
}

pub fn assign(held: &[Variable], words: Vec<Value>) {
    for (&variable, word) in held.iter().zip(words) {
        tape::push(Statement::Assign(variable, word));
    }
}
