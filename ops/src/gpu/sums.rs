//! [`Shape::Sums`] and [`Shape::Totals`]: a thread walks a short stretch of one axis in order, and adds up a
//! gradient's terms along it. Nothing is shared between threads, so the order of a sum never changes.

use skudo_sku::{DType, backend::GradientPass, graph::Node};

use super::{
    BLOCK_THREADS, Dialect, Shape,
    chunk::widened_or_scalar,
    params::{Index, Trait, has, index, location, number, param},
    walk,
};
use crate::{
    GradientKind,
    gradient::Term,
    primitives::Lanes,
    record::{
        Binary, Expr, Statement, Type, Unary, Value,
        convert::{cast, constant, unsigned},
        inline, tape, widen,
    },
    region::Number,
};

/// The longest stretch.
pub const MOST_TURNS: usize = 64;
pub const OPERANDS: usize = GradientPass::WORKSPACE + 1;

pub fn record(kind: GradientKind, dtype: DType, shape: Shape, dialect: Dialect) {
    let kernel = Gradient { kind, dtype, dialect };
    let unit = Index::define(Expr::Block) * index(BLOCK_THREADS) + Index::define(Expr::Thread);
    tape::when(unit.lt(param!(units)).0, || {
        let (starts, computed) = (walk::locate_all(unit, OPERANDS), dtype.compute());
        let (turn, sum) = (tape::declare(index(0).0), tape::declare(constant(0, computed)));
        let step = tape::block(|| {
            let now = Index::read(turn);
            tape::push(Statement::BreakUnless(now.lt(param!(turns)).0));
            let place = |operand: usize| starts[operand] + now * param!(operand => steps[1]);
            let term = match shape {
                Shape::Totals => load(GradientPass::DY, place(GradientPass::DY), computed),
                _ => kernel.apply_terms(place),
            };
            tape::push(Statement::Assign(sum, kernel.add(tape::number(computed, Expr::Read(sum)), term)));
            tape::push(Statement::Assign(turn, (now + index(1)).0));
        });
        tape::push(Statement::Loop(MOST_TURNS as u32, step));

        let sum = tape::number(computed, Expr::Read(sum));
        for (operand, stored) in (GradientPass::DA..).zip([dtype, dtype, computed]) {
            tape::when(has(operand, Trait::GetsSum).0, || {
                kernel.update(operand, starts[operand], sum, stored)
            });
        }
    });
}

struct Gradient {
    kind: GradientKind,
    dtype: DType,
    dialect: Dialect,
}

impl Gradient {
    /// Gives each term to a gradient that takes them one by one, and returns the term that is summed.
    fn apply_terms(&self, place: impl Fn(usize) -> Index) -> Value {
        let region = self.kind.region(self.dtype, [Term::Raw; 2]).expect("every gradient takes every float");
        let (graph, numbers) = region.parts();
        let input = |operand| {
            let held = tape::declare(constant(0, self.dtype.compute()));
            tape::when((!has(operand, Trait::Number)).0, || {
                tape::push(Statement::Assign(held, load(operand, place(operand), self.dtype)));
            });
            widened_or_scalar(tape::number(self.dtype.compute(), Expr::Read(held)), self.dtype, operand)
        };
        let is_read = |operand| graph.last_reader(Node::Input(operand)).is_some();
        let inputs: Vec<_> =
            (0..GradientPass::DA).map(|operand| is_read(operand).then(|| input(operand))).collect();
        let number = |which: usize| match numbers[which] {
            Number::Constant(bits) => tape::number(graph.numbers[which], Expr::Constant(bits)),
            Number::Parameter(_) => number(OPERANDS, 0, graph.numbers[which]),
        };
        let input = |operand: usize| inputs[operand].expect("a raw term reads no old gradient");
        let terms = inline::graph(graph, self.dialect, input, number);
        let terms = [0, 1].map(|side| cast(Unary::Bitcast, terms[side], self.dtype.compute()));

        for (operand, term) in (GradientPass::DA..).zip(terms) {
            tape::when(has(operand, Trait::GetsTerms).0, || {
                self.update(operand, place(operand), term, self.dtype)
            });
        }
        tape::number(
            self.dtype.compute(),
            Expr::Select(has(GradientPass::DA, Trait::Summed).0, terms[0], terms[1]),
        )
    }

    fn update(&self, operand: usize, place: Index, value: Value, stored: DType) {
        let total = tape::declare(value);
        tape::when(has(operand, Trait::Accumulates).0, || {
            tape::push(Statement::Assign(total, self.add(load(operand, place, stored), value)));
        });
        let rounded = cast(Unary::Convert, tape::number(stored.compute(), Expr::Read(total)), stored);
        let bits = cast(Unary::Bitcast, rounded, unsigned(stored.size()));
        tape::push(Statement::Store(location(operand, place, stored.size()), vec![bits]));
    }

    fn add(&self, x: Value, y: Value) -> Value {
        let sum = || tape::number(self.dtype.compute(), Expr::Binary(Binary::Add, x, y));
        tape::relaxed(self.dialect == Dialect::Portable, sum)
    }
}

/// An element, as it is computed.
fn load(operand: usize, place: Index, stored: DType) -> Value {
    let bits = Type::Number(unsigned(stored.size()));
    widen(tape::load(bits, location(operand, place, stored.size()), 1)[0], stored)
}
