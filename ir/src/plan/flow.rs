//! A checked program: ops in order, and the values that flow between them.

use std::iter;

use skudo_ops::OpKind;
use skudo_sku::{DType, DynLayout, Scalar};

use crate::{TensorIr, error::Site};

/// A place in [`Flow::values`].
pub type ValueIndex = usize;

#[derive(Default)]
pub struct Flow<'a> {
    pub nodes: Vec<Node>,
    pub values: Vec<Value>,
    /// Each layout once.
    pub layouts: Vec<DynLayout>,
    /// In the caller's order. An input that nothing reads has none.
    pub inputs: Vec<Option<Mention<'a>>>,
    /// In the order that they are written.
    pub outputs: Vec<Mention<'a>>,
}

/// One op of the op table.
pub struct Node {
    pub site: Site,
    pub op: OpKind,
    pub lhs: ValueIndex,
    pub rhs: Option<ValueIndex>,
    pub number: Option<Scalar>,
    pub out: ValueIndex,
}

impl Node {
    pub fn reads(&self) -> impl Iterator<Item = ValueIndex> {
        iter::once(self.lhs).chain(self.rhs)
    }
}

/// A tensor that is written once.
#[derive(Clone, Copy)]
pub struct Value {
    pub dtype: DType,
    /// A place in [`Flow::layouts`], so equal shapes have equal numbers.
    pub layout: usize,
    pub len: usize,
    /// How many nodes must have run before it is no longer needed. An output is needed [`FOR_GOOD`].
    pub needed_until: usize,
}

pub const FOR_GOOD: usize = usize::MAX;

impl Value {
    pub fn bytes(&self) -> usize {
        self.len * self.dtype.size()
    }
}

/// Where a program first names a tensor.
#[derive(Clone, Copy)]
pub struct Mention<'a> {
    pub site: Site,
    pub tensor: &'a TensorIr,
    pub value: ValueIndex,
}
