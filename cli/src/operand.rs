use anyhow::{Context, Result};
use skudo::{DType, Device, DynLayout, DynTensor, Scalar};

use crate::{files, literal};

/// An operand that is ready to run.
#[expect(clippy::large_enum_variant, reason = "there are only two")]
pub enum Operand {
    Number(Scalar),
    /// A tensor's memory, seen through a layout that may not be its own.
    Tensor(DynTensor, DynLayout),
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

    pub fn layout(&self) -> DynLayout {
        match self {
            Self::Number(_) => DynLayout::SCALAR,
            Self::Tensor(_, layout) => *layout,
        }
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
        Ok(if text.parse::<Scalar>().is_ok() {
            Self::Number(text)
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
            Self::Number(text) => Operand::Number(literal::number(text, dtype)?),
        })
    }
}
