use std::{fmt, str::FromStr};

use crate::Error;

/// The type of a tensor's elements, as a value. [`Element`](crate::Element) is the same as a type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant is the Rust type of that name")]
pub enum DType {
    F16,
    BF16,
    F32,
    F64,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    Bool,
}

impl DType {
    /// Every dtype: the floats, the signed integers, the unsigned ones, then bool.
    pub const ALL: [Self; 13] = {
        use DType::*;
        [F16, BF16, F32, F64, I8, I16, I32, I64, U8, U16, U32, U64, Bool]
    };

    /// The lower-case name, such as `bf16`.
    pub const fn name(self) -> &'static str {
        ["f16", "bf16", "f32", "f64", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "bool"]
            [self as usize]
    }

    /// Bytes in one element.
    #[inline]
    pub const fn size(self) -> usize {
        match self {
            Self::I8 | Self::U8 | Self::Bool => 1,
            Self::F16 | Self::BF16 | Self::I16 | Self::U16 => 2,
            Self::F32 | Self::I32 | Self::U32 => 4,
            Self::F64 | Self::I64 | Self::U64 => 8,
        }
    }

    /// Bits in one element.
    #[inline]
    pub const fn bits(self) -> u32 {
        8 * self.size() as u32
    }

    /// Whether this is one of the four float types.
    #[inline]
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::BF16 | Self::F32 | Self::F64)
    }

    /// Whether this is one of the four signed integer types.
    #[inline]
    pub const fn is_signed_int(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    /// The type that arithmetic is done in: f32 for the 16-bit floats, otherwise the type itself.
    #[inline]
    pub const fn compute(self) -> Self {
        match self {
            Self::F16 | Self::BF16 => Self::F32,
            _ => self,
        }
    }

    /// The unsigned integer type of the same size.
    #[inline]
    pub const fn bits_type(self) -> Self {
        [Self::U8, Self::U16, Self::U32, Self::U64][self.size().ilog2() as usize]
    }

    /// The least and greatest value of an integer type or bool, and `None` for a float.
    #[inline]
    pub const fn int_range(self) -> Option<(i128, i128)> {
        let values = 1i128 << self.bits();
        match self {
            Self::Bool => Some((0, 1)),
            _ if self.is_float() => None,
            _ if self.is_signed_int() => Some((-values / 2, values / 2 - 1)),
            _ => Some((0, values - 1)),
        }
    }

    /// Keeps the low bits that one element occupies. Elements travel untyped as such a `u64`.
    #[inline]
    pub const fn truncate(self, bits: u64) -> u64 {
        bits & (u64::MAX >> (64 - self.bits()))
    }

    /// Reads elements from little-endian bytes, each as its bits.
    pub fn unpack(self, bytes: &[u8]) -> impl ExactSizeIterator<Item = u64> {
        bytes.chunks_exact(self.size()).map(move |element| {
            let mut word = [0; 8];
            word[..self.size()].copy_from_slice(element);
            u64::from_le_bytes(word)
        })
    }

    /// Writes elements, each given as its bits, to little-endian bytes.
    pub fn pack(self, elements: impl IntoIterator<Item = u64>) -> Vec<u8> {
        let mut bytes = Vec::new();
        for bits in elements {
            bytes.extend_from_slice(&bits.to_le_bytes()[..self.size()]);
        }
        bytes
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for DType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let found = Self::ALL.into_iter().find(|dtype| dtype.name() == name);
        found.ok_or_else(|| Error::unknown_name("dtype", name, Self::ALL))
    }
}
