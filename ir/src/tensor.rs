use std::fmt;

use serde::{Deserialize, Serialize};

use super::DTypeIr;

/// Names a tensor within a program.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct TensorId {
    value: u64,
}

impl TensorId {
    /// The id with this number.
    pub const fn new(value: u64) -> Self {
        Self { value }
    }

    /// The id's number.
    pub const fn value(self) -> u64 {
        self.value
    }
}

/// The number, in decimal.
impl fmt::Display for TensorId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.value.fmt(f)
    }
}

/// The extents of a row-major tensor. An array, a slice or a vector converts into it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Shape {
    /// Outermost first.
    pub dims: Vec<usize>,
}

impl<Dims: Into<Vec<usize>>> From<Dims> for Shape {
    fn from(dims: Dims) -> Self {
        Self { dims: dims.into() }
    }
}

/// What an operation does with a tensor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum TensorStatus {
    /// Reads it, and leaves it for later operations or for the caller.
    ReadOnly,
    /// Reads it for the last time, so its memory may be reused.
    ReadWrite,
    /// Writes it.
    NotInit,
}

/// One mention of a tensor by an operation.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TensorIr {
    /// Which tensor.
    pub id: TensorId,
    /// Its shape, on which every mention must agree.
    pub shape: Shape,
    /// What this operation does with it.
    pub status: TensorStatus,
    /// Its dtype, on which every mention must agree.
    pub dtype: DTypeIr,
}

impl TensorIr {
    /// A tensor as the operation that writes it mentions it.
    pub fn uninit(id: TensorId, shape: impl Into<Shape>, dtype: impl Into<DTypeIr>) -> Self {
        Self { id, shape: shape.into(), status: TensorStatus::NotInit, dtype: dtype.into() }
    }

    /// The same tensor, as an operand with status [`ReadOnly`](TensorStatus::ReadOnly).
    #[must_use]
    pub fn read_only(&self) -> Self {
        Self { status: TensorStatus::ReadOnly, ..self.clone() }
    }

    /// The same tensor, as an operand with status [`ReadWrite`](TensorStatus::ReadWrite).
    #[must_use]
    pub fn last_use(&self) -> Self {
        Self { status: TensorStatus::ReadWrite, ..self.clone() }
    }
}
