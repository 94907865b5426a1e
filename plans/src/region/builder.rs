use std::{
    cell::{Cell, OnceCell, RefCell},
    ptr,
};

use skudo_ops::{OpKind, TernaryKind};
use skudo_sku::{DType, Error, Result, Scalar, limits::MAX_STEPS};

use super::typing::{GraphBuilder, Item, Loose};
use crate::{
    axes::IntoAxes,
    registry::{ElementwiseRegion, Parameter},
};

/// An input of a region, or the result of a step. Operators and methods add steps, and take numbers too.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    pub(super) builder: &'a RegionBuilder,
    pub(super) item: usize,
}

/// Builds an [`ElementwiseRegion`] from inputs and from arithmetic on their [`Value`]s.
///
/// The first step that is wrong is remembered, and [`finish`](Self::finish) reports it. A region has at most 256
/// steps, 256 numbers, and 16 input and output tensors.
#[derive(Debug, Default)]
pub struct RegionBuilder {
    graph: RefCell<GraphBuilder>,
    steps: Cell<usize>,
    error: OnceCell<Error>,
}

impl ElementwiseRegion {
    /// The region that a closure computes from tensors of these dtypes. A [`RegionBuilder`] takes other kinds of input too.
    ///
    /// ```
    /// use skudo::{DType, ElementwiseRegion};
    ///
    /// let swiglu = ElementwiseRegion::new([DType::F32; 2], |[gate, up]| [gate.silu() * up])?;
    /// assert_eq!(swiglu.steps(), 2);
    /// # Ok::<(), skudo::Error>(())
    /// ```
    pub fn new<const I: usize, const O: usize>(
        dtypes: [DType; I],
        outputs: impl for<'a> FnOnce([Value<'a>; I]) -> [Value<'a>; O],
    ) -> Result<Self> {
        let region = RegionBuilder::new();
        region.finish(&outputs(dtypes.map(|dtype| region.input(dtype))))
    }
}

impl RegionBuilder {
    /// A region with no inputs yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// The next input: a tensor, which broadcasts to the outputs.
    pub fn input(&self, dtype: DType) -> Value<'_> {
        self.parameter(Parameter::Tensor(dtype))
    }

    /// Several [`input`](Self::input)s of one dtype.
    pub fn inputs<const N: usize>(&self, dtype: DType) -> [Value<'_>; N] {
        [(); N].map(|()| self.input(dtype))
    }

    /// The next input: a tensor of one element. Unlike a scalar, it can change between replays of a GPU graph.
    pub fn single(&self, dtype: DType) -> Value<'_> {
        self.parameter(Parameter::Single(dtype))
    }

    /// The next input: a number that each run gives. It takes the dtype of whatever it is combined with.
    pub fn scalar(&self) -> Value<'_> {
        self.parameter(Parameter::Scalar)
    }

    /// A number that never changes. Like a scalar's, its value is no part of the kernel.
    pub fn constant(&self, number: impl Into<Scalar>) -> Value<'_> {
        self.value(Item::Loose(Loose::Constant(number.into())))
    }

    /// Any op but a matrix product or a gradient. Any scalar, such as lerp's weight, follows its other operands.
    pub fn apply(&self, op: impl Into<OpKind>, operands: &[Value<'_>]) -> Value<'_> {
        let [result] = self.apply_many(op, operands);
        result
    }

    /// As [`apply`](Self::apply), for a host's op or named region with `N` outputs.
    pub fn apply_many<const N: usize>(
        &self,
        op: impl Into<OpKind>,
        operands: &[Value<'_>],
    ) -> [Value<'_>; N] {
        let op = op.into();
        self.step(op.name(), operands, |graph, items| {
            let results = graph.apply(op, None, items)?;
            results.try_into().map_err(|all: Vec<_>| Error::Count {
                op: op.name(),
                what: "outputs",
                expected: all.len(),
                given: N,
            })
        })
    }

    /// A reduction or a row op, over these axes. A reduction leaves each with an extent of 1.
    pub fn apply_over(
        &self,
        op: impl Into<OpKind>,
        axes: impl IntoAxes,
        operands: &[Value<'_>],
    ) -> Value<'_> {
        let op = op.into();
        self.step(op.name(), operands, |graph, items| {
            Ok([graph.apply(op, Some(axes.into_axes()?), items)?.remove(0)])
        })[0]
    }

    /// `yes` where `mask`, a bool or a u8, is not zero, and `no` elsewhere.
    pub fn select(&self, mask: Value<'_>, yes: Value<'_>, no: Value<'_>) -> Value<'_> {
        self.apply(TernaryKind::Where, &[mask, yes, no])
    }

    /// The first error so far.
    pub fn check(&self) -> Result<()> {
        self.error.get().map_or(Ok(()), |error| Err(error.clone()))
    }

    /// The region that stores these values, or the first error.
    pub fn finish(&self, outputs: &[Value<'_>]) -> Result<ElementwiseRegion> {
        self.check()?;
        self.graph.borrow().clone().finish(&self.items(outputs)?)
    }

    pub(super) fn dtype(&self, item: usize) -> Option<DType> {
        self.graph.borrow().dtype(item)
    }

    fn parameter(&self, parameter: Parameter) -> Value<'_> {
        let item = self.graph.borrow_mut().parameter(parameter);
        self.value(item)
    }

    fn value(&self, item: Item) -> Value<'_> {
        Value { builder: self, item: self.graph.borrow_mut().add(item) }
    }

    fn step<const N: usize>(
        &self,
        op: &'static str,
        operands: &[Value<'_>],
        add: impl FnOnce(&mut GraphBuilder, Vec<usize>) -> Result<[Item; N]>,
    ) -> [Value<'_>; N] {
        let step = self.steps.replace(self.steps.get() + 1);
        let added = self.check().and_then(|()| match step {
            MAX_STEPS.. => Err(Error::RegionLimit { what: "steps", limit: MAX_STEPS }),
            _ => add(&mut self.graph.borrow_mut(), self.items(operands)?),
        });
        added.map(|items| items.map(|item| self.value(item))).unwrap_or_else(|cause| {
            self.error.get_or_init(|| Error::Step { step, op, cause: Box::new(cause) });
            [Value { builder: self, item: usize::MAX }; N]
        })
    }

    fn items(&self, values: &[Value<'_>]) -> Result<Vec<usize>> {
        if !values.iter().all(|value| ptr::eq(value.builder, self)) {
            return Err(Error::Region { reason: "a value belongs to another region" });
        }
        Ok(values.iter().map(|value| value.item).collect())
    }
}
