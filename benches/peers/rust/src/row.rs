//! A row of the table, with the operands that the driver wrote for it.

use std::fs;

use crate::Result;

pub struct Row<'a> {
    pub op: &'a str,
    pub dtype: &'a str,
    pub a: Operand,
    pub b: Operand,
}

pub struct Operand {
    /// The shape as stored, before any transpose. Empty for a scalar.
    pub shape: Vec<usize>,
    pub transposed: bool,
    pub scalar: Option<f64>,
    pub bytes: Vec<u8>,
}

impl<'a> Row<'a> {
    pub fn load(op: &'a str, a: &'a str, b: &'a str) -> Result<Self> {
        let (dtype, _) = a.split_once(':').or(b.split_once(':')).ok_or("both operands are scalars")?;
        Ok(Self { op, dtype, a: Operand::load(a, "a")?, b: Operand::load(b, "b")? })
    }

    pub fn rank(&self) -> usize {
        self.a.shape.len().max(self.b.shape.len())
    }
}

impl Operand {
    fn load(spec: &str, file: &str) -> Result<Self> {
        let shape = match spec.split(':').nth(1) {
            Some(shape) => shape.split('x').map(|extent| Ok(extent.parse()?)).collect::<Result<_>>()?,
            None => Vec::new(),
        };
        Ok(Self {
            shape,
            transposed: spec.ends_with(":T"),
            scalar: spec.parse().ok(),
            bytes: fs::read(file)?,
        })
    }

    /// The stored shape behind leading ones, for peers that want both operands to have one rank.
    pub fn shape_of_rank(&self, rank: usize) -> Vec<usize> {
        [&vec![1; rank - self.shape.len()][..], &self.shape].concat()
    }
}
