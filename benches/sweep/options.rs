//! The command line.

use std::{env, error::Error, fmt::Display, num::NonZeroUsize};

use skudo::{DType, OpKind};

use crate::{layouts::Family, values::Values};

const USAGE: &str = "\
usage: sweep [OPTION VALUE[,VALUE]...]...
  --slice    keeps these of: skus, tiny, values, layouts, gradients, shapes, sizes, memory
  --dtype    keeps the SKUs that read these dtypes
  --op       replaces each slice's ops: add, exp, cast, mul_grad... or all
  --layout   replaces its layouts: scalar-b, row, transposed, in-place, column-7... or all
  --size     replaces its numbers of elements
  --values   replaces its values: everyday, negative, zeros, masks, quotients, subnormals or all
  --top      the lines in each table (default 15)
  --csv      a file for every case's times";

#[derive(Default)]
pub struct Options {
    slices: Vec<String>,
    dtypes: Vec<DType>,
    ops: Vec<String>,
    layouts: Vec<String>,
    sizes: Vec<usize>,
    values: Vec<String>,
    pub top: usize,
    pub csv: Option<String>,
}

impl Options {
    pub fn parse() -> Result<Self, Box<dyn Error>> {
        let mut options = Self { top: 15, ..Self::default() };
        let mut words = env::args().skip(1).filter(|word| word != "--bench");
        while let Some(option) = words.next() {
            let value = words.next().ok_or(USAGE)?;
            let list = value.split(',');
            match &*option {
                "--slice" => options.slices.extend(list.map(String::from)),
                "--dtype" => options.dtypes = list.map(str::parse).collect::<Result<_, _>>()?,
                "--op" => options.ops.extend(list.map(String::from)),
                "--layout" => options.layouts.extend(list.map(String::from)),
                "--size" => {
                    let sizes = list.map(|size| size.parse().map(NonZeroUsize::get));
                    options.sizes = sizes.collect::<Result<_, _>>()?;
                }
                "--values" => options.values.extend(list.map(String::from)),
                "--top" => options.top = value.parse()?,
                "--csv" => options.csv = Some(value),
                _ => return Err(USAGE.into()),
            }
        }
        Ok(options)
    }

    pub fn wants_slice(&self, name: &str) -> bool {
        self.slices.is_empty() || names(&self.slices, name)
    }

    pub fn skus(&self, usual: &[(OpKind, DType)], all: &[(OpKind, DType)]) -> Vec<(OpKind, DType)> {
        let mut skus = replaced(usual, all, &self.ops, |(op, _)| op.name());
        skus.retain(|(_, dtype)| self.dtypes.is_empty() || self.dtypes.contains(dtype));
        skus
    }

    pub fn layouts(&self, usual: &[Family], all: &[Family]) -> Vec<Family> {
        replaced(usual, all, &self.layouts, |layout| layout)
    }

    pub fn values(&self, usual: &[Values]) -> Vec<Values> {
        replaced(usual, &Values::ALL, &self.values, |values| values)
    }

    pub fn sizes<'a>(&'a self, usual: &'a [usize]) -> &'a [usize] {
        if self.sizes.is_empty() { usual } else { &self.sizes }
    }
}

fn replaced<T: Copy, Name: Display>(usual: &[T], all: &[T], asked: &[String], name: fn(T) -> Name) -> Vec<T> {
    if asked.is_empty() {
        return usual.to_vec();
    }
    all.iter().copied().filter(|&item| names(asked, &name(item).to_string())).collect()
}

fn names(asked: &[String], name: &str) -> bool {
    asked.iter().any(|word| word == name || word == "all")
}
