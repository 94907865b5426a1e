use std::{
    any::Any,
    fmt,
    hash::{Hash, Hasher},
    ops::Deref,
    sync::{LazyLock, OnceLock},
};

use skudo_sku::DType;

use crate::{
    Builds, Formula, GeneralFormula, OpSpec, Target,
    program::{
        Binary, Expr, Program, Unary, ValueId, builder,
        convert::{convert, widen},
        lanes::{Recordable, Recorded, RecordedMask, Typed},
        replay,
        values::{cast, constant, dtype_of, is_true},
    },
};

/// One elementwise op on one dtype. Each lives as long as the process, so graphs hold plain references.
pub struct Op {
    /// No two ops have the same. The built-in ones count from 0, in the order in which a [`Target`] gets them.
    pub id: usize,
    /// What is known of it. The op dereferences to this.
    pub spec: OpSpec,
    /// What it computes.
    pub body: Body,
    /// One for each operand, if it has a gradient.
    pub derivatives: OnceLock<Vec<Derivative>>,
    /// A host's op keeps its CPU loops here, since its own crate compiles them.
    pub compiled: OnceLock<Box<dyn Any + Send + Sync>>,
}

/// What an [`Op`] computes.
pub enum Body {
    /// A formula on operands that are read as this dtype. It is recorded once, when it is first needed.
    Formula(DType, LazyLock<Program>),
    /// A conversion.
    Cast,
    /// The first operand where the third is not zero, and the second elsewhere.
    Select,
}

/// An operand's share of the gradient, given `dy`, that of each result.
#[derive(Clone, Debug)]
pub enum Derivative {
    /// Zero, even where `dy` is not finite.
    Zero,
    /// `dy` itself.
    Dy,
    /// A result of another op, on the type that this one computes in.
    Result {
        /// That op.
        op: &'static Op,
        /// Its operands, by their place among this op's operands and then each `dy`.
        operands: Vec<usize>,
        /// Which of its results.
        result: usize,
    },
}

/// The few ops that a transform adds to a graph, by dtype.
#[derive(Clone, Copy)]
pub struct BasicOps {
    /// From the first dtype to the second. Between equal ones it copies.
    pub cast: fn(DType, DType) -> &'static Op,
    /// See [`Body::Select`].
    pub select: fn(DType) -> &'static Op,
    /// Adds floats.
    pub add: fn(DType) -> &'static Op,
    /// Multiplies them.
    pub mul: fn(DType) -> &'static Op,
    /// Divides them.
    pub div: fn(DType) -> &'static Op,
    /// Compares them.
    pub equal: fn(DType) -> &'static Op,
}

impl Op {
    /// Records the op on stored operands, and gives its stored results. Values have their dtype's size but not always
    /// its type, and a narrow float that came from a number may be an f32.
    pub fn record(&self, operands: &[ValueId], may_relax: bool) -> Vec<ValueId> {
        match &self.body {
            Body::Formula(stored, program) => {
                let relaxed = may_relax && self.relaxed_ulp.is_some();
                let operands: Vec<_> = operands.iter().map(|&operand| widen(operand, *stored)).collect();
                builder::relaxed(relaxed, || match relaxed && self.cost > 1 {
                    true => replay(program, &operands.into_iter().map(times_one).collect::<Vec<_>>()),
                    false => replay(program, &operands),
                })
            }
            // A copy keeps an infinity, which a conversion would saturate.
            Body::Cast if self.dtype == self.output && self.dtype.minifloat().is_some() => operands.to_vec(),
            Body::Cast => vec![convert(widen(operands[0], self.dtype), self.output)],
            Body::Select => {
                let [yes, no] =
                    [0, 1].map(|side| cast(Unary::Bitcast, operands[side], self.dtype.bits_type()));
                let mask = is_true(cast(Unary::Bitcast, operands[2], DType::U8));
                vec![builder::number(self.dtype.bits_type(), Expr::Select(mask, yes, no))]
            }
        }
    }
}

/// Where arithmetic flushes subnormals, this makes one a zero for the formula's comparisons too.
fn times_one(value: ValueId) -> ValueId {
    let dtype = dtype_of(value);
    builder::number(dtype, Expr::Binary(Binary::Mul, value, constant(1, dtype)))
}

impl Deref for Op {
    type Target = OpSpec;

    fn deref(&self) -> &OpSpec {
        &self.spec
    }
}

impl PartialEq for Op {
    fn eq(&self, other: &Self) -> bool {
        self.id == other.id
    }
}

impl Eq for Op {}

impl Hash for Op {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.id.hash(state);
    }
}

impl fmt::Debug for Op {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {} -> {}", self.name, self.dtype, self.output)
    }
}

/// The [`Target`] that makes an [`Op`] of each formula.
pub struct Recorder {
    /// The id of the first op.
    pub first_id: usize,
    /// The ops so far.
    pub ops: Vec<Op>,
}

impl Recorder {
    #[inline(never)]
    fn add(&mut self, spec: OpSpec, body: Body) {
        self.ops.push(Op {
            id: self.first_id + self.ops.len(),
            spec,
            body,
            derivatives: OnceLock::new(),
            compiled: OnceLock::new(),
        });
    }
}

impl Target for Recorder {
    fn cast(&mut self, spec: OpSpec) {
        self.add(spec, Body::Cast);
    }

    fn select(&mut self, spec: OpSpec) {
        self.add(spec, Body::Select);
    }
}

impl<E: Recordable> Builds<E> for Recorder {
    type Lanes = Recorded<E::Computed>;

    fn values<F: Formula<Self::Lanes>>(&mut self, spec: OpSpec) {
        let record = || builder::capture(|| vec![stored::<E>(F::apply(inputs(F::OPERANDS)))]);
        self.add(spec, Body::Formula(E::DTYPE, LazyLock::new(record)));
    }

    fn general<F: GeneralFormula<Self::Lanes>>(&mut self, spec: OpSpec) {
        let record = || {
            builder::capture(|| {
                let mut results = Vec::new();
                F::apply(
                    |index| Recorded::define(Expr::Input(index)),
                    |_, result| results.push(stored::<E>(result)),
                );
                results
            })
        };
        self.add(spec, Body::Formula(E::DTYPE, LazyLock::new(record)));
    }

    fn truths<F: Formula<Self::Lanes, RecordedMask>>(&mut self, spec: OpSpec) {
        let record = || builder::capture(|| vec![F::apply(inputs(F::OPERANDS)).to_byte()]);
        self.add(spec, Body::Formula(E::DTYPE, LazyLock::new(record)));
    }
}

fn stored<E: Recordable>(result: Recorded<E::Computed>) -> ValueId {
    if E::DTYPE.is_narrow_float() { cast(Unary::Convert, result.0, E::DTYPE) } else { result.0 }
}

/// The first input stands in for those that a formula does not read.
fn inputs<T: Typed>(read: usize) -> [Recorded<T>; 3] {
    std::array::from_fn(|index| Recorded::define(Expr::Input(if index < read { index } else { 0 })))
}
