//! Runs a formula on values that write down each step, and so turns it into a [`Program`].
//!
//! A program describes one element's work, as one GPU thread would do it. "If any lane" becomes a plain
//! branch there, and "while any lane" a plain loop.

mod evaluate;
mod lanes;
mod listing;
mod program;
mod tape;

pub use program::{Binary, Comparison, Expr, Program, Statement, Type, Unary, Value, Variable};
use skudo_sku::{DType, Element};

use self::lanes::{Recordable, Recorded, RecordedMask};
use crate::{
    OpKind,
    table::{Builds, Formula, Target, Variant, build_all},
};

/// The program for one op on one dtype, from stored operands to a stored result, if the op takes that dtype.
pub fn record(op: OpKind, dtype: DType) -> Option<Program> {
    let mut finder = Finder { wanted: (op, dtype), found: None };
    build_all(&mut finder);
    finder.found
}

struct Finder {
    wanted: (OpKind, DType),
    found: Option<Program>,
}

impl Finder {
    fn offer(&mut self, variant: Variant, body: fn() -> Value) {
        if (variant.op, variant.dtype) == self.wanted {
            self.found = Some(tape::capture(body));
        }
    }
}

impl Target for Finder {}

impl<E: Recordable> Builds<E> for Finder {
    type Lanes = Recorded<E::Computed>;

    fn values<F: Formula<Self::Lanes>>(&mut self, variant: Variant) {
        self.offer(variant, || E::store(apply::<E, F, _>()));
    }

    fn truths<F: Formula<Self::Lanes, RecordedMask>>(&mut self, variant: Variant) {
        self.offer(variant, || apply::<E, F, _>().to_byte());
    }
}

fn apply<E: Recordable, F: Formula<Recorded<E::Computed>, Output>, Output>() -> Output {
    let input = |index, dtype| tape::define(Type::Number(dtype), Expr::Input(index));
    let [a, b] = [0, 1].map(|index| E::load(input(index, E::DTYPE)));
    F::apply(a, b, Recorded::new(input(2, E::Computed::DTYPE)))
}
