//! How formulas reach whatever compiles them. That implements [`Builds`] for each element type, and so names no op.

use half::{bf16, f16};
use skudo_sku::{Bool, DType, Element};

use crate::primitives::{Float, Int, Lanes};

/// A formula as a type, so that a backend can compile a loop around it.
pub trait Formula<V, Output = V> {
    /// How many of its operands it reads, from the first.
    const OPERANDS: usize = 3;

    /// Computes one result in each lane.
    fn apply(operands: [V; 3]) -> Output;
}

/// A [`Formula`] with any number of operands and results.
pub trait GeneralFormula<V> {
    /// How many operands it has.
    const OPERANDS: usize;
    /// How many results it gives.
    const RESULTS: usize;

    /// Whether an operand is always a number.
    fn is_scalar(operand: usize) -> bool;

    /// Reads every operand, and then gives every result.
    fn apply(operand: impl Fn(usize) -> V, result: impl FnMut(usize, V));
}

/// Some general formulas, which every [`Target`] gets in the same order.
pub trait Definitions {
    /// Hands them over.
    fn build(target: &mut impl Target);
}

/// Compiles formulas over elements stored as `E`.
///
/// Loading widens a narrow float to f32 and turns a bool into 0 or 1. Storing rounds a narrow float once.
pub trait Builds<E: Element> {
    /// What a loaded element becomes.
    type Lanes: Lanes;

    /// Takes a formula that gives an `E`. Any third operand is a number.
    fn values<F: Formula<Self::Lanes>>(&mut self, spec: OpSpec);

    /// As [`values`](Self::values), where the third operand may differ from element to element.
    fn ternary<F: Formula<Self::Lanes>>(&mut self, spec: OpSpec) {
        self.values::<F>(spec);
    }

    /// Takes a formula whose operands and results are all `E`s.
    fn general<F: GeneralFormula<Self::Lanes>>(&mut self, spec: OpSpec);

    /// Takes a formula whose result is stored as a byte, 0 or 1.
    fn truths<F: Formula<Self::Lanes, <Self::Lanes as Lanes>::Mask>>(&mut self, spec: OpSpec);
}

/// Compiles formulas over every element type.
pub trait Target:
    Builds<f16, Lanes: Float>
    + Builds<bf16, Lanes: Float>
    + Builds<f32, Lanes: Float>
    + Builds<f64, Lanes: Float>
    + Builds<i8, Lanes: Int>
    + Builds<i16, Lanes: Int>
    + Builds<i32, Lanes: Int>
    + Builds<i64, Lanes: Int>
    + Builds<u8, Lanes: Int>
    + Builds<u16, Lanes: Int>
    + Builds<u32, Lanes: Int>
    + Builds<u64, Lanes: Int>
    + Builds<Bool, Lanes: Int>
{
    /// Takes a conversion between dtypes. It mixes lanes of two widths, so it is a primitive and has no formula.
    fn cast(&mut self, spec: OpSpec);

    /// Takes a choice by a mask of bytes, which is a primitive likewise.
    fn select(&mut self, spec: OpSpec);
}

/// All that is known of an op on one dtype, besides its formula.
#[derive(Clone, Copy, Debug)]
pub struct OpSpec {
    /// The name in snake case.
    pub name: &'static str,
    /// The operands' dtype. A kernel may store it as another type of the same size.
    pub dtype: DType,
    /// The dtype that a number is held in, as an operand.
    pub scalar: DType,
    /// The results' dtype.
    pub output: DType,
    /// How many operands it has.
    pub operands: usize,
    /// How many of the last operands must be numbers, as lerp's weight must.
    pub scalars: usize,
    /// How many results it gives.
    pub results: usize,
    /// The formula's error bound, where every primitive is exact.
    pub max_ulp: u8,
    /// Its bound on WGSL's own arithmetic, which may flush subnormals, split an fma, and divide or take a root a few
    /// ulps off. Without one, WGSL kernels work out each primitive exactly, in integers, and keep `max_ulp`.
    pub relaxed_ulp: Option<u8>,
    /// Roughly how many times longer than an addition it takes. This decides when threads pay.
    pub cost: u8,
}

impl OpSpec {
    /// An exact and cheap op with one result, on f32 until [`on`](Self::on) says otherwise.
    pub const fn new(name: &'static str, operands: usize) -> Self {
        Self {
            name,
            dtype: DType::F32,
            scalar: DType::F32,
            output: DType::F32,
            operands,
            scalars: 0,
            results: 1,
            max_ulp: 0,
            relaxed_ulp: None,
            cost: 1,
        }
    }

    /// The same op from a dtype to itself, with its numbers held in `scalar`.
    #[must_use]
    pub const fn on(self, dtype: DType, scalar: DType) -> Self {
        Self { dtype, scalar, output: dtype, ..self }
    }
}
