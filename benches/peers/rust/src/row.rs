//! A row of the table, with the operands that the driver wrote for it.

use std::fs;

use crate::Result;

pub struct Row<'a> {
    pub op: &'a str,
    pub dtype: &'a str,
    pub a: Operand,
    pub b: Operand,
    pub c: Operand,
}

pub struct Operand {
    /// The shape as stored, before any transpose. Empty for a scalar.
    pub shape: Vec<usize>,
    pub transposed: bool,
    pub scalar: Option<f64>,
    pub bytes: Vec<u8>,
}

impl<'a> Row<'a> {
    /// The first operand stands in for any that the row lacks.
    pub fn load(op: &'a str, specs: &[&'a str]) -> Result<Self> {
        let (dtype, _) =
            specs.iter().find_map(|spec| spec.split_once(':')).ok_or("no operand is a tensor")?;
        let place = |operand: usize| if operand < specs.len() { operand } else { 0 };
        let [a, b, c] =
            [0, 1, 2].map(place).map(|operand| Operand::load(specs[operand], ["a", "b", "c"][operand]));
        Ok(Self { op, dtype, a: a?, b: b?, c: c? })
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
