//! Loading and storing one chunk: in wide accesses where it is whole and aligned, and otherwise element by element.

use skudo_graph::{
    primitives::{Int, Lanes},
    program::{
        Expr, Statement, Type, ValueId, Variable, builder, lanes::RecordedMask as Truth, values::constant,
    },
};

use super::{
    CHUNK_BYTES, Dialect,
    params::{Index, OperandFlag, has, index, location, param, scalar},
    words::Words,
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
#[derive(Clone, Copy)]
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

/// Moves one operand's chunks.
#[derive(Clone, Copy)]
pub struct Access {
    pub operand: usize,
    pub words: Words,
    pub dialect: Dialect,
}

impl Access {
    /// Starts to load a chunk. Its words stay packed, so that nothing waits for one load before the next.
    pub fn load(self, reach: &impl Reach, may_be_number: bool) -> Held {
        let Self { operand, words, .. } = self;
        let (initial, wanted) = match may_be_number {
            true => (scalar(operand, words.word()), reach.any_inside() & !has(operand, OperandFlag::Number)),
            false => (constant(0, words.word()), reach.any_inside()),
        };
        let held: Vec<_> = (0..words.count()).map(|_| builder::declare(initial)).collect();
        let at = |index: Index| location(operand, index, words.size);
        let element = |lane| builder::load(Type::Number(words.element()), at(reach.index(lane)), 1)[0];

        builder::when(wanted.0, || {
            if words.lanes == 1 {
                return assign(&held, vec![element(0)]);
            }
            let (whole, repeated) = (self.is_whole(reach), has(operand, OperandFlag::Repeated));
            builder::when(whole.0, || {
                for (first, part) in self.accesses(reach, &held) {
                    assign(part, builder::load(Type::Number(words.word()), at(first), part.len()));
                }
            });
            // One branch skips both. An instruction that is only predicated off would still wait for the load above.
            builder::when((!whole).0, || {
                builder::when(repeated.0, || assign(&held, words.pack(&vec![element(0); words.lanes])));
                builder::when((!repeated).0, || {
                    assign(&held, words.pack(&(0..words.lanes).map(element).collect::<Vec<_>>()))
                });
            });
        });
        held
    }

    /// Stores a chunk's words, given that some lane is inside.
    pub fn store(self, packed: &[ValueId], reach: &impl Reach) {
        let Self { operand, words, .. } = self;
        let store =
            |index, values| builder::push(Statement::Store(location(operand, index, words.size), values));
        if words.lanes == 1 {
            return store(reach.index(0), packed.to_vec());
        }
        let whole = self.is_whole(reach);
        builder::when(whole.0, || {
            self.accesses(reach, packed).for_each(|(first, values)| store(first, values.to_vec()));
        });
        builder::when((!whole).0, || {
            for lane in 0..words.lanes {
                builder::when(reach.inside(lane).0, || {
                    store(reach.index(lane), vec![words.lane(packed, lane)])
                });
            }
        });
    }

    /// Where each access to a whole chunk starts, and its words. A reduction's wide operands take several.
    fn accesses<'a, T>(self, reach: &impl Reach, words: &'a [T]) -> impl Iterator<Item = (Index, &'a [T])> {
        let (first, lanes) = (reach.first(), CHUNK_BYTES / self.words.size);
        let parts = words.chunks(CHUNK_BYTES / self.words.word().size()).enumerate();
        parts.map(move |(part, words)| (if part == 0 { first } else { first + index(part * lanes) }, words))
    }

    fn is_whole(self, reach: &impl Reach) -> Truth {
        let dense = has(self.operand, OperandFlag::Dense) & reach.all_inside();
        let whole = dense & (reach.first() & index(self.words.lanes - 1)).eq(index(0));
        if self.dialect == Dialect::Portable {
            whole | Truth::define(Expr::Whole(self.operand))
        } else {
            whole
        }
    }
}

pub fn read(held: &[Variable], words: Words) -> Vec<ValueId> {
    held.iter().map(|&word| builder::number(words.word(), Expr::Read(word))).collect()
}

pub fn assign(held: &[Variable], words: Vec<ValueId>) {
    for (&variable, word) in held.iter().zip(words) {
        builder::assign(variable, word);
    }
}
