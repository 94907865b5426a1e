use std::{fmt, str::FromStr};

use skudo_sku::{DType, DeviceId, Error, KernelSku, OpCategory, Signature, SkuKey};

use super::{BinaryCmpKind, BinaryKind};

/// An op of either enum, for code that learns which at run time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum OpKind {
    /// An op whose result has its operands' dtype.
    Binary(BinaryKind),
    /// A comparison.
    Compare(BinaryCmpKind),
}

impl OpKind {
    /// Every op that can be planned. The reserved variants of [`BinaryKind`] are left out.
    pub fn all() -> impl Iterator<Item = Self> {
        let binary = BinaryKind::ALL.iter().map(|&kind| Self::Binary(kind));
        binary.filter(|op| !op.is_reserved()).chain(BinaryCmpKind::ALL.iter().map(|&kind| kind.into()))
    }

    /// The op that a SKU computes.
    pub fn of(sku: &KernelSku) -> Option<Self> {
        sku.name.parse().ok()
    }

    /// The name in snake case.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Binary(kind) => kind.name(),
            Self::Compare(kind) => kind.name(),
        }
    }

    /// Whether this is one of the variants that [`BinaryKind`] only keeps a number for.
    pub const fn is_reserved(self) -> bool {
        use BinaryKind::{Eq, Ge, Gt, Le, Lt, Ne};
        matches!(self, Self::Binary(Eq | Ne | Gt | Ge | Lt | Le))
    }

    /// Whether a run needs a weight.
    #[inline]
    pub const fn takes_weight(self) -> bool {
        matches!(self, Self::Binary(BinaryKind::Lerp))
    }

    /// Where a registry would keep this op. Add and eq on bool share a key, so a lookup checks the name too.
    pub fn key(self, dtype: DType, device: DeviceId) -> SkuKey {
        let (op, output) = match self {
            Self::Binary(kind) => (kind as u16, dtype),
            Self::Compare(kind) => (kind as u16, DType::Bool),
        };
        SkuKey {
            category: OpCategory::BinaryElementwise,
            op,
            dtype: Signature { input: dtype, output },
            device,
        }
    }
}

impl From<BinaryKind> for OpKind {
    fn from(kind: BinaryKind) -> Self {
        Self::Binary(kind)
    }
}

impl From<BinaryCmpKind> for OpKind {
    fn from(kind: BinaryCmpKind) -> Self {
        Self::Compare(kind)
    }
}

impl fmt::Display for OpKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for OpKind {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::all().find(|op| op.name() == name).ok_or_else(|| Error::unknown_name("op", name, Self::all()))
    }
}
