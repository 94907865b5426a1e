use anyhow::{Context, Result};
use skudo::{AnyOperand, DType, Device, DynLayout, DynTensor, Scalar};

use crate::{files, literal, number};

/// An operand that is ready to run.
#[expect(clippy::large_enum_variant, reason = "there are only a few")]
pub enum Operand {
    Number(Scalar),
    /// A tensor's memory, seen through a layout that may not be its own.
    Tensor(DynTensor, DynLayout),
}

/// What a plan needs to know of an operand.
#[derive(Clone, Copy)]
pub struct Form {
    /// A number has none.
    pub dtype: Option<DType>,
    pub layout: DynLayout,
}

impl Form {
    pub const NUMBER: Self = Self { dtype: None, layout: DynLayout::SCALAR };
}

impl Operand {
    pub fn whole(tensor: DynTensor) -> Self {
        let layout = tensor.layout();
        Self::Tensor(tensor, layout)
    }

    pub fn tensor(&self) -> Option<&DynTensor> {
        match self {
            Self::Number(_) => None,
            Self::Tensor(tensor, _) => Some(tensor),
        }
    }

    pub fn form(&self) -> Form {
        match self {
            Self::Number(_) => Form::NUMBER,
            Self::Tensor(tensor, layout) => Form { dtype: Some(tensor.dtype()), layout: *layout },
        }
    }

    pub fn view(&self) -> Result<AnyOperand<'_>> {
        Ok(match self {
            Self::Number(number) => AnyOperand::Number(*number),
            Self::Tensor(tensor, layout) => AnyOperand::Tensor(tensor.strided(*layout, 0)?),
        })
    }
}

/// An operand as it was typed. Only a file knows its dtype.
pub enum Given<'a> {
    File(Box<Operand>),
    Literal(&'a str),
    Number(&'a str),
}

impl<'a> Given<'a> {
    pub fn read(text: &'a str, device: &Device) -> Result<Self> {
        Ok(if number::is_number(text) {
            Self::Number(text.trim())
        } else if text.trim_start().starts_with('[') && !files::is_named_by(text) {
            Self::Literal(text)
        } else {
            Self::File(Box::new(files::read(text, device)?))
        })
    }

    pub fn dtype(&self) -> Option<DType> {
        match self {
            Self::File(operand) => operand.tensor().map(DynTensor::dtype),
            _ => None,
        }
    }

    pub fn into_operand(self, device: &Device, dtype: DType) -> Result<Operand> {
        Ok(match self {
            Self::File(operand) => *operand,
            Self::Literal(text) => {
                Operand::whole(literal::parse(text, device, dtype).context("cannot read a literal")?)
            }
            Self::Number(text) => Operand::Number(number::parse(text, dtype)?),
        })
    }
}
