use std::fmt;

use serde::{Deserialize, Serialize};
use skudo_sku::DType;

/// A dtype as a program declares it: any of burn's but the quantised ones, or an 8-bit float. A [`DType`] converts into it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[expect(missing_docs, reason = "the others are the Rust type of that name")]
pub enum DTypeIr {
    F64,
    F32,
    /// An f32 that burn may compute less precisely. Here it is a plain f32.
    Flex32,
    F16,
    BF16,
    I64,
    I32,
    I16,
    I8,
    U64,
    U32,
    U16,
    U8,
    /// A truth value, and how it is held.
    Bool(BoolStore),
    /// burn has no such dtype, so it cannot read a program that does.
    F8E4M3,
    /// Likewise.
    F8E5M2,
}

/// How a truth value is held. Anything but zero is true, and only 0 and 1 are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum BoolStore {
    /// In a bool tensor.
    Native,
    /// In a bool tensor too, for which a run may pass a u8 one.
    U8,
    /// In a u32 tensor.
    U32,
}

impl DTypeIr {
    /// The dtype of the tensor that holds the elements.
    pub const fn stored(self) -> DType {
        match self {
            Self::Bool(BoolStore::U32) => DType::U32,
            _ => self.element(),
        }
    }

    /// The dtype that ops see.
    pub(super) const fn element(self) -> DType {
        match self {
            Self::F64 => DType::F64,
            Self::F32 | Self::Flex32 => DType::F32,
            Self::F16 => DType::F16,
            Self::BF16 => DType::BF16,
            Self::I64 => DType::I64,
            Self::I32 => DType::I32,
            Self::I16 => DType::I16,
            Self::I8 => DType::I8,
            Self::U64 => DType::U64,
            Self::U32 => DType::U32,
            Self::U16 => DType::U16,
            Self::U8 => DType::U8,
            Self::Bool(_) => DType::Bool,
            Self::F8E4M3 => DType::F8E4M3,
            Self::F8E5M2 => DType::F8E5M2,
        }
    }
}

impl From<DType> for DTypeIr {
    fn from(dtype: DType) -> Self {
        use DTypeIr::*;
        let numbers = [F64, F32, F16, BF16, I64, I32, I16, I8, U64, U32, U16, U8, F8E4M3, F8E5M2];
        numbers.into_iter().find(|number| number.element() == dtype).unwrap_or(Bool(BoolStore::Native))
    }
}

impl fmt::Display for DTypeIr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Flex32 => "flex32",
            Self::Bool(BoolStore::U8) => "bool(u8)",
            Self::Bool(BoolStore::U32) => "bool(u32)",
            _ => self.element().name(),
        })
    }
}
