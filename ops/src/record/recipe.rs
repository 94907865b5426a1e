use std::{collections::HashMap, sync::LazyLock};

use skudo_sku::{
    DType, Result,
    graph::{Action, Graph, Node, Step},
};

use super::{
    Binary, Expr, Unary, Value,
    convert::{cast, constant, convert, dtype_of},
    lanes::{Recordable, Recorded, RecordedMask},
    tape,
};
use crate::{
    OpKind,
    gpu::Dialect,
    primitives::Int,
    table::{Builds, Formula, Target, Variant, build_all},
};

/// One elementwise op on one dtype, ready to be recorded inside any loop.
#[derive(Debug)]
pub struct Recipe {
    /// What it computes.
    pub variant: Variant,
    /// The type that operands are read as.
    stored: DType,
    /// From computed `a`, `b` and weight to a stored result. A cast has none.
    formula: Option<fn([Value; 3]) -> Value>,
}

impl Recipe {
    /// The elementwise rows of the op table, in its order.
    pub fn all() -> &'static [Self] {
        static ALL: LazyLock<Vec<Recipe>> = LazyLock::new(|| {
            let mut recipes = Vec::new();
            build_all(&mut recipes);
            recipes
        });
        &ALL
    }

    /// The row for an op on a dtype, and its number.
    pub fn find(op: OpKind, dtype: DType) -> Result<(usize, &'static Self)> {
        static ROWS: LazyLock<HashMap<(OpKind, DType), usize>> = LazyLock::new(|| {
            Recipe::all().iter().map(|Recipe { variant, .. }| (variant.op, variant.dtype)).zip(0..).collect()
        });
        op.find(dtype, |op, dtype| ROWS.get(&(op, dtype))).map(|&row| (row, &Self::all()[row]))
    }

    /// A row as a graph of one step. It has `a`, `b` and a weight, whether or not it reads them all.
    pub fn graph(row: usize) -> Graph {
        let variant = Self::all()[row].variant;
        let b = (variant.op.operands() == 2).then_some(Node::Input(1));
        let operands = [Some(Node::Input(0)), b, variant.op.takes_weight().then_some(Node::Number(0))];
        Graph {
            inputs: vec![variant.dtype; 2],
            numbers: vec![variant.scalar],
            steps: vec![Step { action: Action::Apply(row), operands, dtype: variant.output() }],
            outputs: vec![0],
        }
    }

    /// Records the op on stored operands, and gives its stored result.
    pub(crate) fn apply(&self, operands: &[Value], dialect: Dialect) -> Value {
        let relaxed = dialect == Dialect::Portable && self.variant.relaxed_ulp.is_some();
        let computed = |place: usize| widen(*operands.get(place).unwrap_or(&operands[0]), self.stored);
        let [a, b, third] = [0, 1, 2].map(computed);
        tape::relaxed(relaxed, || match self.formula {
            Some(formula) if relaxed && self.variant.cost > 1 => formula([a, b, third].map(times_one)),
            Some(formula) => formula([a, b, third]),
            None => convert(a, self.variant.output()),
        })
    }
}

/// From the bits of a stored element to the value that formulas see. A value that is already wider stays.
pub fn widen(bits: Value, stored: DType) -> Value {
    match stored {
        _ if dtype_of(bits).size() > stored.size() => cast(Unary::Bitcast, bits, stored.compute()),
        DType::Bool => Recorded::<u8>::new(cast(Unary::Bitcast, bits, DType::U8)).min(Int::splat(1)).0,
        _ => cast(Unary::Convert, cast(Unary::Bitcast, bits, stored), stored.compute()),
    }
}

/// Where arithmetic flushes subnormals, this makes one a zero for the formula's comparisons too.
fn times_one(value: Value) -> Value {
    let dtype = dtype_of(value);
    tape::number(dtype, Expr::Binary(Binary::Mul, value, constant(1, dtype)))
}

impl Target for Vec<Recipe> {
    fn cast(&mut self, variant: Variant) {
        self.push(Recipe { variant, stored: variant.dtype, formula: None });
    }
}

impl<E: Recordable> Builds<E> for Vec<Recipe> {
    type Lanes = Recorded<E::Computed>;

    fn values<F: Formula<Self::Lanes>>(&mut self, variant: Variant) {
        let formula = |inputs| {
            let result = apply::<E, F, _>(inputs).0;
            if E::DTYPE.is_float() { cast(Unary::Convert, result, E::DTYPE) } else { result }
        };
        self.push(Recipe { variant, stored: E::DTYPE, formula: Some(formula) });
    }

    fn truths<F: Formula<Self::Lanes, RecordedMask>>(&mut self, variant: Variant) {
        let formula = |inputs| apply::<E, F, _>(inputs).to_byte();
        self.push(Recipe { variant, stored: E::DTYPE, formula: Some(formula) });
    }
}

fn apply<E: Recordable, F: Formula<Recorded<E::Computed>, Output>, Output>(
    [a, b, weight]: [Value; 3],
) -> Output {
    F::apply(Recorded::new(a), Recorded::new(b), Recorded::new(weight))
}
