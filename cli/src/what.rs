//! What a command is asked to compute.

use std::fmt;

use anyhow::{Result, bail, ensure};
use skudo::{DType, OpKind};

pub enum What {
    /// An op. For a gradient, one side may be skipped.
    Op(OpKind, Option<Side>),
    Expression(String),
}

/// One of a gradient's two results.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Side {
    Da,
    Db,
}

#[derive(clap::Args)]
pub struct WhatArgs {
    /// An op that `skudo list` shows, such as floor_divide, or an expression such as "maximum(a*b+c,0)"
    #[arg(allow_hyphen_values = true)]
    what: String,
    /// The dtype that cast converts to
    #[arg(long, value_name = "T")]
    to: Option<DType>,
    /// Leave out one result of a gradient, such as mul_grad
    #[arg(long)]
    skip: Option<Side>,
}

impl WhatArgs {
    pub fn read(&self) -> Result<What> {
        let text = self.what.trim();
        let is_name = text.len() > 1 && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let what = match (text, self.to) {
            ("cast", Some(to)) => What::Op(OpKind::Cast(to), None),
            ("cast", None) => bail!("cast needs --to, such as --to f16"),
            (_, Some(_)) => bail!("only cast takes --to"),
            _ if is_name => What::Op(text.parse()?, self.skip),
            _ => What::Expression(self.what.clone()),
        };
        let is_gradient = matches!(what, What::Op(OpKind::Gradient(_), _));
        ensure!(self.skip.is_none() || is_gradient, "only a gradient, such as mul_grad, takes --skip");
        Ok(what)
    }
}

impl What {
    pub fn takes_weight(&self) -> bool {
        matches!(self, Self::Op(op, _) if op.takes_weight())
    }

    /// The dtype of the first operand that has one. An op's operands must agree, and be as many as it takes.
    pub fn dtype(&self, operands: &[Option<DType>]) -> Result<Option<DType>> {
        let mut dtypes = operands.iter().flatten().copied();
        let first = dtypes.next();
        let Self::Op(op, _) = self else { return Ok(first) };
        let mut names = ["a", "b"][..op.operands()].to_vec();
        names.extend(matches!(op, OpKind::Gradient(_)).then_some("dy"));
        let given = operands.len();
        ensure!(given == names.len(), "{self} takes the operands ({}), but got {given}", names.join(", "));
        if let (Some(first), Some(other)) = (first, dtypes.find(|&dtype| Some(dtype) != first)) {
            bail!(
                "{self} needs operands of one dtype, but got {first} and {other}; nothing is promoted, so cast one first"
            );
        }
        Ok(first)
    }
}

impl fmt::Display for What {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Op(op, _) => op.name(),
            Self::Expression(text) => text,
        })
    }
}
