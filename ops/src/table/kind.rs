use std::{fmt, str::FromStr};

use skudo_sku::{DType, DeviceId, Error, KernelSku, OpCategory, Result, Signature, SkuKey};

use super::{BinaryCmpKind, BinaryKind, BinaryOp, FloatBitKind, TermKind, UnaryKind};
use crate::GradientKind;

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
    /// A bit op on floats.
    FloatBit(FloatBitKind),
    /// A cast to this dtype.
    Cast(DType),
    /// An integer matrix product.
    Matmul,
    /// The gradient of another op.
    Gradient(GradientKind),
    /// Whichever of the above a [`BinaryOp`] lowers to. No SKU has this as its op.
    Lowered(BinaryOp),
    #[doc(hidden)]
    Term(TermKind),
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
            .chain(each(FloatBitKind::ALL))
            .chain(DType::ALL.map(Self::Cast))
            .chain([Self::Matmul])
            .chain(each(GradientKind::ALL))
    }

    /// The op that a SKU computes.
    pub fn of(sku: &KernelSku) -> Option<Self> {
        Self::all().find(|op| op.name() == sku.name && op.key(sku.dtype.input, sku.device) == sku.key())
    }

    /// The op whose SKU computes this one on a dtype.
    #[inline]
    pub const fn on(self, dtype: DType) -> Self {
        match self {
            Self::Lowered(op) => op.lower(dtype),
            _ => self,
        }
    }

    /// The name in snake case. Every cast is called `cast`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Binary(kind) => kind.name(),
            Self::Compare(kind) => kind.name(),
            Self::Unary(kind) => kind.name(),
            Self::FloatBit(kind) => kind.name(),
            Self::Cast(_) => "cast",
            Self::Matmul => "matmul",
            Self::Gradient(kind) => kind.name(),
            Self::Lowered(op) => op.lower(DType::I32).name(),
            Self::Term(kind) => kind.name(),
        }
    }

    /// Whether this is one of the variants that [`BinaryKind`] only keeps a number for.
    pub const fn is_reserved(self) -> bool {
        use BinaryKind::{Eq, Ge, Gt, Le, Lt, Ne};
        matches!(self, Self::Binary(Eq | Ne | Gt | Ge | Lt | Le))
    }

    /// Whether each result depends on one element of each operand. A region can carry any such op.
    pub const fn is_elementwise(self) -> bool {
        !matches!(self, Self::Matmul | Self::Gradient(_))
    }

    /// How many operands it has, not counting a weight or a `dy`.
    #[inline]
    pub const fn operands(self) -> usize {
        match self {
            Self::Unary(_) | Self::Cast(_) => 1,
            Self::Gradient(kind) => kind.op().operands(),
            Self::Term(_) => 3,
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
            Self::Compare(_) => DType::Bool,
            Self::Cast(to) => to,
            _ => dtype,
        }
    }

    /// Where a registry would keep this op. Add and eq on bool share a key, so a lookup checks the name too.
    pub fn key(self, dtype: DType, device: DeviceId) -> SkuKey {
        let (category, op) = match self {
            Self::Binary(kind) => (OpCategory::BinaryElementwise, kind as u16),
            Self::Compare(kind) => (OpCategory::BinaryElementwise, kind as u16),
            Self::Unary(kind) => (OpCategory::UnaryElementwise, kind as u16),
            Self::FloatBit(kind) => (OpCategory::FloatBitwise, kind as u16),
            Self::Cast(_) => (OpCategory::Cast, 0),
            Self::Matmul => (OpCategory::Matmul, 0),
            Self::Gradient(kind) => (OpCategory::Gradient, kind as u16),
            Self::Term(_) => (OpCategory::Gradient, u16::MAX),
            Self::Lowered(op) => return op.lower(dtype).key(dtype, device),
        };
        SkuKey { category, op, dtype: Signature { input: dtype, output: self.output(dtype) }, device }
    }

    /// What `find` has for this op on a dtype, or an error that lists the dtypes that would do.
    #[inline]
    pub fn find<T>(self, dtype: DType, find: impl Fn(Self, DType) -> Option<T>) -> Result<T> {
        if self.is_reserved() {
            return Err(Error::ReservedKind { op: self.name() });
        }
        let find = |dtype| find(self.on(dtype), dtype);
        find(dtype).ok_or_else(|| {
            let supported = DType::ALL.into_iter().filter(|&other| find(other).is_some()).collect();
            Error::UnsupportedDType { op: self.name(), dtype, supported }
        })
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
    GradientKind => Gradient, BinaryOp => Lowered, TermKind => Term
}

/// The name, or for a cast its dtype's, as an expression would call it.
impl fmt::Display for OpKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(if let Self::Cast(to) = self { to.name() } else { self.name() })
    }
}

/// Reads what [`Display`](fmt::Display) writes.
impl FromStr for OpKind {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        Self::all().find(|op| op.to_string() == name).ok_or_else(|| {
            Error::unknown_name("op", name, Self::all().filter(|op| !matches!(op, Self::Gradient(_))))
        })
    }
}
