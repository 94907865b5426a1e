use std::fmt;

use skudo_sku::Error;

use super::{DTypeIr, TensorId, TensorStatus};

/// The most operations in a program. Its tensors have at most [`MAX_RANK`](skudo_sku::MAX_RANK) axes.
pub const MAX_OPERATIONS: usize = 10_000_000;

/// Why a program was refused, and where. Nothing has run, unless the cause is a failing device.
#[derive(Clone, Debug)]
pub struct IrError {
    site: Option<Site>,
    cause: Box<Cause>,
}

/// What is wrong with a program or its data.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's message is its documentation")]
pub enum Cause {
    #[error("{message}")]
    Json { message: String },

    #[error("a program has at most {MAX_OPERATIONS} operations; split it in two")]
    TooLong,

    #[error("tensor {id} is neither an input nor written by an earlier operation")]
    UnknownTensor { id: TensorId },

    #[error("tensor {id} had its last use in operation {last_use}; make that one ReadOnly")]
    UseAfterLastUse { id: TensorId, last_use: usize },

    #[error("tensor {id} was already written by operation {first}; give each result a new id")]
    WrittenTwice { id: TensorId, first: usize },

    #[error("tensor {id} is an input, so it cannot be written; give each result a new id")]
    InputWritten { id: TensorId },

    #[error("tensor {id} is given twice as an input")]
    InputTwice { id: TensorId },

    #[error("tensor {id} has status {status:?}; an operand is ReadOnly or ReadWrite, and a result NotInit")]
    Status { id: TensorId, status: TensorStatus },

    #[error("tensor {id} is declared with shape {declared:?}, but {witness} shape {actual:?}")]
    Shape { id: TensorId, declared: Vec<usize>, witness: &'static str, actual: Vec<usize> },

    #[error("tensor {id} is declared as {declared}, but {witness} {actual}")]
    DType { id: TensorId, declared: DTypeIr, witness: &'static str, actual: DTypeIr },

    #[error("tensor {id} is declared as {declared}, but the operation needs {needed}")]
    DTypeClass { id: TensorId, declared: DTypeIr, needed: &'static str },

    #[error("input {id} cannot be in place of output {output}: {reason}")]
    InPlace { id: TensorId, output: usize, reason: &'static str },

    /// Anything that a plan or a device refuses.
    #[error(transparent)]
    Plan(#[from] Error),
}

/// An operation of a program.
#[derive(Clone, Copy, Debug)]
pub(super) struct Site {
    pub position: usize,
    /// JSON that cannot be read has none.
    pub name: Option<&'static str>,
}

impl Site {
    #[cold]
    pub fn refuse(self, cause: impl Into<Cause>) -> IrError {
        IrError { site: Some(self), cause: Box::new(cause.into()) }
    }
}

impl IrError {
    /// The place of the operation at fault, counted from 0, if the fault is one operation's.
    pub fn position(&self) -> Option<usize> {
        self.site.map(|site| site.position)
    }

    /// What is wrong.
    pub fn cause(&self) -> &Cause {
        &self.cause
    }
}

impl<C: Into<Cause>> From<C> for IrError {
    fn from(cause: C) -> Self {
        Self { site: None, cause: Box::new(cause.into()) }
    }
}

impl fmt::Display for IrError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.site {
            Some(Site { position, name: Some(name) }) => write!(f, "operation {position}, {name}: ")?,
            Some(Site { position, name: None }) => write!(f, "operation {position}: ")?,
            None => {}
        }
        self.cause.fmt(f)
    }
}

impl std::error::Error for IrError {}
