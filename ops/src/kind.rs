use std::{
    fmt,
    str::FromStr,
    sync::{PoisonError, RwLock},
};

use skudo_sku::{DType, Error, KernelSku, OpCategory, Result, unknown_name};

use crate::{
    BinaryCmpKind, BinaryKind, BinaryOp, FloatBitKind, GradientKind, PredicateKind, ReduceKind, RowKind,
    TernaryKind, UnaryKind, WideMatmulKind,
};

/// An op of any enum, for code that learns which at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum OpKind {
    /// An op on two operands, whose result has their dtype.
    Binary(BinaryKind),
    /// A comparison.
    Compare(BinaryCmpKind),
    /// An op on one operand.
    Unary(UnaryKind),
    /// A test of one float.
    Predicate(PredicateKind),
    /// An op on three operands.
    Ternary(TernaryKind),
    /// A bit op on floats.
    FloatBit(FloatBitKind),
    /// A cast to this dtype.
    Cast(DType),
    /// The same bits as this dtype, which has the operand's size. Neither is bool.
    Bitcast(DType),
    /// An integer matrix product.
    Matmul,
    /// A product of 8-bit matrices, with 32-bit sums.
    WideMatmul(WideMatmulKind),
    /// The gradient of another op.
    Gradient(GradientKind),
    /// A reduction.
    Reduce(ReduceKind),
    /// Softmax or a norm.
    Row(RowKind),
    /// Whichever of the above a [`BinaryOp`] lowers to. No SKU has this as its op.
    Lowered(BinaryOp),
    /// An op or a region that the host has registered.
    Custom(&'static CustomOp),
}

/// What is known of an [`OpKind::Custom`].
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct CustomOp {
    number: u16,
    name: &'static str,
    tensors: usize,
    /// The dtype of its first result, unless that is its operands'.
    output: Option<DType>,
}

static CUSTOM: RwLock<Vec<OpKind>> = RwLock::new(Vec::new());

/// Gives a host's op its number, or says why it cannot have this name.
pub fn claim_name(name: &str) -> Result<(&'static str, u16), &'static str> {
    let number = CUSTOM
        .read()
        .unwrap_or_else(PoisonError::into_inner)
        .len()
        .try_into()
        .or(Err("there are 65,536 already"))?;
    if name.is_empty() || OpKind::all().any(|op| op.name() == name || op.to_string() == name) {
        return Err("its name is empty, or another op's");
    }
    Ok((String::leak(name.to_owned()), number))
}

/// Makes a host's op known. No other may be added between [`claim_name`] and this.
pub fn add_custom((name, number): (&'static str, u16), tensors: usize, output: Option<DType>) -> OpKind {
    let op = OpKind::Custom(Box::leak(Box::new(CustomOp { number, name, tensors, output })));
    CUSTOM.write().unwrap_or_else(PoisonError::into_inner).push(op);
    op
}

impl OpKind {
    /// Every op that has SKUs. The reserved variants of [`BinaryKind`] are left out.
    pub fn all() -> impl Iterator<Item = Self> {
        fn each<Kind: Copy + Into<OpKind>>(kinds: &'static [Kind]) -> impl Iterator<Item = OpKind> {
            kinds.iter().map(|&kind| kind.into())
        }
        (each(BinaryKind::ALL).filter(|op| !op.is_reserved()))
            .chain(each(BinaryCmpKind::ALL))
            .chain(each(UnaryKind::ALL))
            .chain(each(PredicateKind::ALL))
            .chain(each(TernaryKind::ALL))
            .chain(each(FloatBitKind::ALL))
            .chain(DType::ALL.map(Self::Cast))
            .chain(DType::ALL.into_iter().filter(|&to| to != DType::Bool).map(Self::Bitcast))
            .chain([Self::Matmul])
            .chain(each(WideMatmulKind::ALL))
            .chain(each(GradientKind::ALL))
            .chain(each(ReduceKind::ALL))
            .chain(each(RowKind::ALL))
            .chain(CUSTOM.read().unwrap_or_else(PoisonError::into_inner).clone())
    }

    /// The op that a SKU computes.
    pub fn of(sku: &KernelSku) -> Option<Self> {
        // Add and eq on bool would have the same key, but only eq exists.
        let is_it = |op: &Self| {
            key_of(*op) == (sku.category, sku.op) && op.output(sku.dtype.input) == sku.dtype.output
        };
        Self::all().filter(is_it).last()
    }

    /// The op whose SKU computes this one on a dtype.
    #[inline]
    pub const fn on(self, dtype: DType) -> Self {
        match self {
            Self::Lowered(op) => op.lower(dtype),
            _ => self,
        }
    }

    /// The name in snake case. Every cast is called `cast`, and every bitcast `bitcast`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Binary(kind) => kind.name(),
            Self::Compare(kind) => kind.name(),
            Self::Unary(kind) => kind.name(),
            Self::FloatBit(kind) => kind.name(),
            Self::Predicate(kind) => kind.name(),
            Self::Ternary(kind) => kind.name(),
            Self::Cast(_) => "cast",
            Self::Bitcast(_) => "bitcast",
            Self::WideMatmul(kind) => kind.name(),
            Self::Matmul => "matmul",
            Self::Gradient(kind) => kind.name(),
            Self::Reduce(kind) => kind.name(),
            Self::Row(kind) => kind.name(),
            Self::Lowered(op) => op.lower(DType::I32).name(),
            Self::Custom(op) => op.name,
        }
    }

    /// Whether this is one of the variants that [`BinaryKind`] only keeps a number for.
    pub const fn is_reserved(self) -> bool {
        use BinaryKind::{Eq, Ge, Gt, Le, Lt, Ne};
        matches!(self, Self::Binary(Eq | Ne | Gt | Ge | Lt | Le))
    }

    /// Whether each result depends on one element of each operand.
    pub const fn is_elementwise(self) -> bool {
        self.is_fusable() && !matches!(self, Self::Reduce(_) | Self::Row(_))
    }

    /// Whether a region can carry it.
    pub const fn is_fusable(self) -> bool {
        !matches!(self, Self::Matmul | Self::WideMatmul(_) | Self::Gradient(_))
    }

    /// How many operands it has, not counting a weight, scalars or a `dy`.
    #[inline]
    pub const fn operands(self) -> usize {
        match self {
            Self::Unary(_) | Self::Predicate(_) | Self::Cast(_) | Self::Bitcast(_) | Self::Reduce(_) => 1,
            Self::Ternary(_) => 3,
            Self::Row(kind) => kind.operands(),
            Self::Gradient(kind) => kind.op().operands(),
            Self::Custom(op) => op.tensors,
            _ => 2,
        }
    }

    /// Whether a run needs a weight.
    #[inline]
    pub const fn takes_weight(self) -> bool {
        matches!(self, Self::Binary(BinaryKind::Lerp) | Self::Gradient(GradientKind::Lerp))
    }

    /// The result's dtype, given the operands'.
    pub const fn output(self, dtype: DType) -> DType {
        match self {
            Self::Compare(_) | Self::Predicate(_) => DType::Bool,
            Self::WideMatmul(_) => DType::I32,
            Self::Reduce(kind) => match kind.index() {
                Some(index) => index,
                None => dtype,
            },
            Self::Cast(to) | Self::Bitcast(to) | Self::Custom(&CustomOp { output: Some(to), .. }) => to,
            _ => dtype,
        }
    }

    /// The family that its SKUs are listed under.
    pub fn category(self) -> OpCategory {
        key_of(self).0
    }
}

/// An op's family, and its number there.
pub fn key_of(op: OpKind) -> (OpCategory, u16) {
    match op {
        OpKind::Binary(kind) => (OpCategory::BinaryElementwise, kind as u16),
        OpKind::Compare(kind) => (OpCategory::BinaryElementwise, kind as u16),
        OpKind::Unary(kind) => (OpCategory::UnaryElementwise, kind as u16),
        OpKind::FloatBit(kind) => (OpCategory::FloatBitwise, kind as u16),
        OpKind::Cast(_) => (OpCategory::Cast, 0),
        OpKind::Bitcast(_) => (OpCategory::Cast, 1),
        OpKind::Predicate(kind) => (OpCategory::UnaryElementwise, kind as u16),
        OpKind::Ternary(kind) => (OpCategory::TernaryElementwise, kind as u16),
        OpKind::WideMatmul(kind) => (OpCategory::Matmul, kind as u16),
        OpKind::Matmul => (OpCategory::Matmul, 0),
        OpKind::Gradient(kind) => (OpCategory::Gradient, kind as u16),
        OpKind::Reduce(kind) => (OpCategory::Reduction, kind as u16),
        OpKind::Row(kind @ (RowKind::Softmax | RowKind::LogSoftmax)) => (OpCategory::Softmax, kind as u16),
        OpKind::Row(kind) => (OpCategory::Normalization, kind as u16),
        OpKind::Lowered(op) => key_of(op.lower(DType::I32)),
        OpKind::Custom(op) => (OpCategory::Custom, op.number),
    }
}

impl GradientKind {
    /// The op whose gradient this is.
    pub const fn op(self) -> OpKind {
        match self as usize {
            number @ ..64 => OpKind::Binary(BinaryKind::ALL[number]),
            number @ 64..128 => OpKind::Unary(UnaryKind::ALL[number - 64]),
            128.. => OpKind::Lowered(BinaryOp::Mod),
        }
    }

    /// The gradient of an op. A gradient stands for itself.
    pub fn of(op: impl Into<OpKind>) -> Result<Self> {
        let op = op.into();
        let own = |op: OpKind| Self::ALL.iter().copied().find(|kind| kind.op() == op);
        match op.on(DType::F32) {
            OpKind::Gradient(kind) => Ok(kind),
            OpKind::Custom(_) | OpKind::Ternary(_) | OpKind::Reduce(_) | OpKind::Row(_) => {
                Err(Error::Region {
                    reason: "a host's own op, or one that reduces or has three operands, gets its gradient from Plan::gradient",
                })
            }
            // Both are flat between their jumps.
            OpKind::FloatBit(_) => Ok(Self::FloorDivide),
            lowered => own(op).or_else(|| own(lowered)).ok_or(Error::NoGradient { op: op.name() }),
        }
    }
}

impl WideMatmulKind {
    /// The one whose `b` has this dtype.
    pub fn of(b: DType) -> Result<Self> {
        Self::ALL.iter().copied().find(|kind| kind.b() == b).ok_or_else(|| Error::UnsupportedDType {
            op: "a matmul into i32",
            dtype: b,
            supported: Self::ALL.iter().map(|kind| kind.b()).collect(),
        })
    }

    /// The dtype of `b`.
    pub const fn b(self) -> DType {
        match self {
            Self::ByI8 => DType::I8,
            Self::ByU8 => DType::U8,
        }
    }
}

impl BinaryOp {
    /// Whether a fused region can carry the op. Regions carry every elementwise SKU, and each of these is one.
    pub const fn region_fusable(self) -> bool {
        self.lower(DType::F32).is_elementwise() && self.lower(DType::I32).is_elementwise()
    }

    /// The op that computes this on a dtype.
    pub const fn lower(self, dtype: DType) -> OpKind {
        use BinaryKind as Kind;
        use OpKind::{Binary, FloatBit};
        let (on_floats, on_others) = match self {
            Self::Add => return Binary(Kind::Add),
            Self::Sub => return Binary(Kind::Sub),
            Self::Mul => return Binary(Kind::Mul),
            Self::Div => return Binary(Kind::Div),
            Self::Pow => return Binary(Kind::Pow),
            Self::Mod => return Binary(Kind::Remainder),
            Self::Atan2 => return Binary(Kind::Atan2),
            Self::Max => (Binary(Kind::Fmax), Kind::Maximum),
            Self::Min => (Binary(Kind::Fmin), Kind::Minimum),
            Self::BitAnd => (FloatBit(FloatBitKind::And), Kind::BitwiseAnd),
            Self::BitOr => (FloatBit(FloatBitKind::Or), Kind::BitwiseOr),
            Self::BitXor => (FloatBit(FloatBitKind::Xor), Kind::BitwiseXor),
            Self::Shl => (FloatBit(FloatBitKind::LeftShift), Kind::BitwiseLeftShift),
            Self::Shr => (FloatBit(FloatBitKind::RightShift), Kind::BitwiseRightShift),
        };
        if dtype.is_float() { on_floats } else { Binary(on_others) }
    }
}

macro_rules! conversions {
    ($($kind:ty => $variant:ident),*) => {$(
        impl From<$kind> for OpKind {
            #[inline]
            fn from(kind: $kind) -> Self {
                Self::$variant(kind)
            }
        }
    )*};
}

conversions! {
    BinaryKind => Binary, BinaryCmpKind => Compare, UnaryKind => Unary, FloatBitKind => FloatBit,
    GradientKind => Gradient, BinaryOp => Lowered, ReduceKind => Reduce, RowKind => Row,
    PredicateKind => Predicate, TernaryKind => Ternary, WideMatmulKind => WideMatmul
}

/// As an expression would call it: the name, a cast's dtype, or such as `bitcast_u32`.
impl fmt::Display for OpKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cast(to) => f.pad(to.name()),
            Self::Bitcast(to) => f.pad(&format!("bitcast_{to}")),
            _ => f.pad(self.name()),
        }
    }
}

/// Reads what [`Display`](fmt::Display) writes.
impl FromStr for OpKind {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::all().find(|op| op.to_string() == name).ok_or_else(|| {
            unknown_name("op", name, Self::all().filter(|op| !matches!(op, Self::Gradient(_))))
        })
    }
}
