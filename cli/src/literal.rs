//! Tensors as text, such as `[[1, 2], [3, 4]]`. What is printed can be read back.

use std::io::Write;

use anyhow::{Context, Result, bail, ensure};
use skudo::{DType, Device, DynTensor, MAX_RANK, Scalar};

use crate::number;

pub fn parse(text: &str, device: &Device, dtype: DType) -> Result<DynTensor> {
    let mut parser = Parser { rest: text, dtype, elements: Vec::new() };
    let shape = parser.item(0)?;
    ensure!(parser.rest.trim().is_empty(), "`{}` follows the last bracket", parser.rest.trim());
    Ok(DynTensor::from_bytes(device, dtype, &shape, &dtype.pack(parser.elements))?)
}

struct Parser<'a> {
    rest: &'a str,
    dtype: DType,
    elements: Vec<u64>,
}

impl Parser<'_> {
    /// Reads a number or a list, and returns its shape.
    fn item(&mut self, depth: usize) -> Result<Vec<usize>> {
        if !self.eat('[') {
            let end = self.rest.find([',', ']']).or((depth == 0).then_some(self.rest.len()));
            let end = end.context("a closing bracket is missing")?;
            let (text, rest) = self.rest.split_at(end);
            self.elements.push(number::parse(text, self.dtype)?.to_bits(self.dtype)?);
            self.rest = rest;
            return Ok(Vec::new());
        }
        ensure!(depth < MAX_RANK, "brackets may nest at most {MAX_RANK} deep");
        let (mut count, mut inner) = (0, Vec::new());
        while !self.eat(']') {
            let shape = self.item(depth + 1)?;
            ensure!(
                count == 0 || shape == inner,
                "items of a list must have one shape, not {inner:?} and {shape:?}"
            );
            (count, inner) = (count + 1, shape);
            if !self.eat(',') && !self.rest.starts_with(']') {
                bail!("a comma or a closing bracket is missing");
            }
        }
        inner.insert(0, count);
        Ok(inner)
    }

    fn eat(&mut self, wanted: char) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(wanted).inspect(|rest| self.rest = rest).is_some()
    }
}

/// Prints each innermost row on a line.
pub fn print(tensor: &DynTensor, out: &mut impl Write) -> Result<()> {
    let (dtype, layout, bytes) = (tensor.dtype(), tensor.layout(), tensor.to_bytes()?);
    if bytes.is_empty() {
        return Ok(writeln!(out, "[]")?);
    }
    let rank = layout.shape().len();
    write!(out, "{}", "[".repeat(rank))?;
    for (index, bits) in dtype.unpack(&bytes).enumerate() {
        let starts_list = |stride: &&isize| index.is_multiple_of(stride.unsigned_abs());
        match layout.strides().iter().rev().skip(1).take_while(starts_list).count() {
            _ if index == 0 => {}
            0 => write!(out, ", ")?,
            lists => write!(out, "{},\n{:>rank$}", "]".repeat(lists), "[".repeat(lists))?,
        }
        match Scalar::from_bits(bits, dtype) {
            _ if dtype == DType::Bool => write!(out, "{}", bits != 0)?,
            Scalar::Float(value) if dtype != DType::F64 => write!(out, "{:?}", value as f32)?,
            value => write!(out, "{value}")?,
        }
    }
    Ok(writeln!(out, "{}", "]".repeat(rank))?)
}
