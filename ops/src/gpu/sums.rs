//! [`Shape::Sums`] and [`Shape::Totals`]: a thread takes a chunk along a short stretch of one axis, and adds up a
//! gradient's terms in order, lane by lane. Nothing is shared between threads, so the order of a sum never changes.

use skudo_sku::{DType, backend::GradientPass, graph::Node};

use super::{
    Dialect, Shape,
    access::{Access, Held, InRow, Reach, assign, read},
    chunk::Chunks,
    params::{Index, Trait, has, index, number, param},
    rows,
    words::Words,
};
use crate::{
    GradientKind,
    gradient::Term,
    primitives::{Lanes, Mask},
    record::{
        Binary, Expr, Statement, Unary, Value,
        convert::{cast, constant},
        tape, widen,
    },
    region::Number,
};

/// The longest stretch.
pub const MOST_TURNS: usize = 64;
pub const OPERANDS: usize = GradientPass::WORKSPACE + 1;

const DY: usize = GradientPass::DY;
const DA: usize = GradientPass::DA;

/// The totals of a few threads would otherwise wait for one load after another.
const TOTALS_IN_FLIGHT: usize = 16;

pub fn record(kind: GradientKind, dtype: DType, shape: Shape, dialect: Dialect) {
    let sums = Sums { dtype, lanes: shape.lanes(dtype.size()), dialect };
    let chunk = rows::locate(OPERANDS, sums.lanes);
    tape::when(chunk(DY).row_exists.0, || {
        let totals: Held = (0..sums.lanes).map(|_| tape::declare(constant(0, dtype.compute()))).collect();
        match shape {
            Shape::Totals => sums.add_partial_sums(&totals, &chunk),
            _ => sums.add_terms(kind, &totals, &chunk),
        }
        let mut totals = sums.read(&totals);
        // Where the chunk lies along a summed axis, its lanes have one sum between them.
        let gets_sum = |operand| has(operand, Trait::GetsSum);
        let folds = (DA..OPERANDS).map(|operand| gets_sum(operand) & has(operand, Trait::Repeated));
        let folds = folds.reduce(|any, next| any | next).expect("there are three");
        totals[0] = sums.select(folds.0, sums.fold(&totals, &chunk(DY)), totals[0]);
        for (operand, stored) in (DA..).zip([dtype, dtype, dtype.compute()]) {
            let reach = InRow { left: folds.select(index(1), chunk(operand).left), ..chunk(operand) };
            tape::when(gets_sum(operand).0, || sums.update(&reach, &totals, stored));
        }
    });
}

struct Sums {
    dtype: DType,
    lanes: usize,
    dialect: Dialect,
}

impl Sums {
    /// Gives each term to a gradient that takes them one by one, and adds up those of a gradient that is summed.
    fn add_terms(&self, kind: GradientKind, totals: &Held, chunk: &dyn Fn(usize) -> InRow) {
        let region = kind.region(self.dtype, [Term::Raw; 2]).expect("every gradient takes every float");
        let ((graph, numbers), computed) = (region.parts(), self.dtype.compute());
        let chunks =
            Chunks { graph, dialect: self.dialect, widest: self.words(self.dtype), scalar: Some(computed) };
        let number = |which: usize| match numbers[which] {
            Number::Constant(bits) => tape::number(graph.numbers[which], Expr::Constant(bits)),
            Number::Parameter(..) => number(OPERANDS, 0, graph.numbers[which]),
        };
        // One chunk of `dy` alone would not keep the memory busy.
        let reads_only_dy = (0..DY).all(|input| graph.last_reader(Node::Input(input)).is_none());
        let in_flight = if reads_only_dy && self.dialect == Dialect::Native { 2 } else { 1 };
        each_turn(
            in_flight,
            chunk,
            |reach| chunks.load(reach),
            |inputs, reach| {
                for (operand, terms) in (DA..).zip(chunks.compute(&inputs, &number)) {
                    let terms: Vec<_> =
                        terms.into_iter().map(|term| cast(Unary::Bitcast, term, computed)).collect();
                    tape::when(has(operand, Trait::GetsTerms).0, || {
                        self.update(&reach(operand), &terms, self.dtype)
                    });
                    tape::when(has(operand, Trait::Summed).0, || self.add_to(totals, &terms));
                }
            },
        );
    }

    fn add_partial_sums(&self, totals: &Held, chunk: &dyn Fn(usize) -> InRow) {
        let computed = self.dtype.compute();
        let load = |reach: &dyn Fn(usize) -> InRow| self.access(DY, computed).load(&reach(DY), false);
        each_turn(TOTALS_IN_FLIGHT, chunk, load, |held, _| self.add_to(totals, &self.widen(&held, computed)));
    }

    /// The sum of the lanes that are inside, pairwise.
    fn fold(&self, totals: &[Value], reach: &InRow) -> Value {
        let zero = constant(0, self.dtype.compute());
        let inside = |(lane, &total)| self.select(reach.inside(lane).0, total, zero);
        let mut sums: Vec<_> = totals.iter().enumerate().map(inside).collect();
        while sums.len() > 1 {
            sums = sums.chunks(2).map(|pair| self.add(pair[0], pair[1])).collect();
        }
        sums[0]
    }

    /// Stores a chunk, or adds it to what is there.
    fn update(&self, reach: &InRow, values: &[Value], stored: DType) {
        let access = self.access(reach.operand, stored);
        let totals: Held = values.iter().map(|&value| tape::declare(value)).collect();
        if reach.operand != GradientPass::WORKSPACE {
            tape::when(has(reach.operand, Trait::Accumulates).0, || {
                self.add_to(&totals, &self.widen(&access.load(reach, false), stored))
            });
        }
        let round = |total| cast(Unary::Bitcast, cast(Unary::Convert, total, stored), access.words.element());
        access
            .store(&access.words.pack(&self.read(&totals).into_iter().map(round).collect::<Vec<_>>()), reach);
    }

    fn add_to(&self, totals: &Held, terms: &[Value]) {
        assign(
            totals,
            self.read(totals).into_iter().zip(terms).map(|(total, &term)| self.add(total, term)).collect(),
        );
    }

    /// A loaded chunk's elements, as they are computed.
    fn widen(&self, held: &Held, stored: DType) -> Vec<Value> {
        let (words, packed) = (self.words(stored), read(held, self.words(stored)));
        (0..self.lanes).map(|lane| widen(words.lane(&packed, lane), stored)).collect()
    }

    fn access(&self, operand: usize, stored: DType) -> Access {
        Access { operand, words: self.words(stored), dialect: self.dialect }
    }

    fn words(&self, stored: DType) -> Words {
        Words { size: stored.size(), lanes: self.lanes }
    }

    fn read(&self, totals: &Held) -> Vec<Value> {
        totals.iter().map(|&total| tape::number(self.dtype.compute(), Expr::Read(total))).collect()
    }

    fn select(&self, mask: Value, yes: Value, no: Value) -> Value {
        tape::number(self.dtype.compute(), Expr::Select(mask, yes, no))
    }

    fn add(&self, x: Value, y: Value) -> Value {
        let sum = || tape::number(self.dtype.compute(), Expr::Binary(Binary::Add, x, y));
        tape::relaxed(self.dialect == Dialect::Portable, sum)
    }
}

/// Records the thread's loop, unrolled so that `in_flight` turns are loaded before the first is used.
fn each_turn<Loaded>(
    in_flight: usize,
    chunk: &dyn Fn(usize) -> InRow,
    load: impl Fn(&dyn Fn(usize) -> InRow) -> Loaded,
    consume: impl Fn(Loaded, &dyn Fn(usize) -> InRow),
) {
    let next = tape::declare(index(0).0);
    let step = tape::block(|| {
        let now = Index::read(next);
        tape::push(Statement::BreakUnless(now.lt(param!(turns)).0));
        let reach = |ahead: usize| {
            let turn = now + index(ahead);
            move |operand: usize| InRow {
                first: chunk(operand).first + turn * param!(operand => steps[1]),
                row_exists: turn.lt(param!(turns)),
                ..chunk(operand)
            }
        };
        let loaded: Vec<_> = (0..in_flight).map(|ahead| load(&reach(ahead))).collect();
        for (ahead, loaded) in loaded.into_iter().enumerate() {
            tape::when(reach(ahead)(DY).row_exists.0, || consume(loaded, &reach(ahead)));
        }
        tape::push(Statement::Assign(next, (now + index(in_flight)).0));
    });
    tape::push(Statement::Loop(MOST_TURNS.div_ceil(in_flight) as u32, step));
}
