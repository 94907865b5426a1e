//! What a command is asked to compute.

use std::fmt;

use anyhow::{Result, bail, ensure};
use skudo::{DType, OpCategory, OpKind, ReduceKind, TernaryKind};

pub enum What {
    /// An op. For a gradient, one side may be skipped.
    Op(OpKind, Option<Side>),
    /// A reduction or a row op, or with `true` its gradient.
    Reducing(OpKind, Settings, bool),
    /// A product whose SKU depends on both operands' dtypes.
    WideMatmul,
    Expression(String),
}

/// The flags of an op that reduces.
#[derive(Clone, Default, PartialEq, clap::Args)]
pub struct Settings {
    /// The axes to reduce, such as 0,2 or -1. By default a reduction takes all, and softmax the last
    #[arg(long, value_delimiter = ',', allow_hyphen_values = true)]
    pub axes: Option<Vec<isize>>,
    /// Keep each reduced axis, with an extent of 1
    #[arg(long)]
    pub keepdims: bool,
    /// What a norm adds to the mean square [default: 1e-5]
    #[arg(long)]
    eps: Option<f64>,
    /// What var takes off the count [default: 0]
    #[arg(long)]
    correction: Option<f64>,
}

impl Settings {
    /// `what`, with these if it reduces.
    pub fn apply(&self, what: What, is_gradient: bool) -> Result<What> {
        let op = if let What::Op(op, _) = what { Some(op) } else { None };
        let is = |category| op.is_some_and(|op| op.category() == category);
        let (reduces, is_norm) = (is(OpCategory::Reduction), is(OpCategory::Normalization));
        ensure!(
            self.axes.is_none() || reduces || is(OpCategory::Softmax),
            "only a reduction or a softmax takes --axes"
        );
        ensure!(!self.keepdims || reduces, "only a reduction takes --keepdims");
        ensure!(self.eps.is_none() || is_norm, "only rms_norm and layer_norm take --eps");
        ensure!(
            self.correction.is_none() || op == Some(ReduceKind::Var.into()),
            "only var takes --correction"
        );
        Ok(match op {
            Some(op @ (OpKind::Reduce(_) | OpKind::Row(_))) => What::Reducing(op, self.clone(), is_gradient),
            _ => what,
        })
    }

    /// The number that follows an op's tensors, if it has one.
    pub fn scalar(&self, op: OpKind) -> Option<f64> {
        match op.category() {
            OpCategory::Normalization => Some(self.eps.unwrap_or(1e-5)),
            _ => (op == ReduceKind::Var.into()).then_some(self.correction.unwrap_or(0.0)),
        }
    }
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
    /// The dtype that cast or bitcast gives, or i32 for the sums of an 8-bit matmul
    #[arg(long, value_name = "T")]
    to: Option<DType>,
    /// Leave out one result of a gradient, such as mul_grad
    #[arg(long)]
    skip: Option<Side>,
    #[command(flatten)]
    settings: Settings,
}

impl WhatArgs {
    pub fn read(&self) -> Result<What> {
        let text = self.what.trim();
        let is_name = text.len() > 1 && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let what = match (text, self.to) {
            ("cast", Some(to)) => What::Op(OpKind::Cast(to), None),
            ("bitcast", Some(to)) => What::Op(OpKind::Bitcast(to), None),
            ("cast" | "bitcast", None) => bail!("{text} needs --to, such as --to f16"),
            ("matmul", Some(DType::I32)) => What::WideMatmul,
            ("matmul", Some(to)) => bail!("matmul can widen 8-bit operands only to i32, not to {to}"),
            (_, Some(_)) => bail!("only cast, bitcast and matmul take --to"),
            _ if is_name => What::Op(text.parse()?, self.skip),
            _ => What::Expression(self.what.clone()),
        };
        let is_gradient = matches!(what, What::Op(OpKind::Gradient(_), _));
        ensure!(self.skip.is_none() || is_gradient, "only a gradient, such as mul_grad, takes --skip");
        self.settings.apply(what, false)
    }
}

impl What {
    pub fn takes_weight(&self) -> bool {
        matches!(self, Self::Op(op, _) if op.takes_weight())
    }

    /// Whether the first operand is a bool, whatever the others are.
    pub fn has_mask(&self) -> bool {
        matches!(self, Self::Op(OpKind::Ternary(TernaryKind::Where), _))
    }

    /// The dtype of the first operand that has one. An op's operands must agree, and be as many as it takes.
    pub fn dtype(&self, operands: &[Option<DType>]) -> Result<Option<DType>> {
        let masks = usize::from(self.has_mask());
        let agreeing = if matches!(self, Self::WideMatmul | Self::Op(OpKind::WideMatmul(_), _)) {
            1
        } else {
            usize::MAX
        };
        let mut dtypes = operands.iter().skip(masks).flatten().copied().take(agreeing);
        let first = dtypes.next();
        let (op, mut names, has_dy) = match *self {
            Self::Op(op, _) => (op, vec!["a", "b", "c"], matches!(op, OpKind::Gradient(_))),
            Self::Reducing(op, _, is_gradient) => (op, vec!["x", "weight", "bias"], is_gradient),
            Self::WideMatmul => (OpKind::Matmul, vec!["a", "b"], false),
            Self::Expression(_) => return Ok(first),
        };
        names.truncate(op.operands());
        names.extend(has_dy.then_some("dy"));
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
            Self::Op(op, _) | Self::Reducing(op, ..) => op.name(),
            Self::WideMatmul => "matmul",
            Self::Expression(text) => text,
        })
    }
}
