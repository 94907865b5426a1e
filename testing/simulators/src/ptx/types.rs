//! PTX's fundamental types.

use super::invalid;
use crate::machine::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Predicate,
    Bits,
    Unsigned,
    Signed,
    Float,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Type {
    pub class: Class,
    pub bits: u32,
}

impl Type {
    pub const PRED: Self = Self { class: Class::Predicate, bits: 1 };
    pub const U32: Self = Self { class: Class::Unsigned, bits: 32 };
    pub const U64: Self = Self { class: Class::Unsigned, bits: 64 };

    /// Reads a name such as `u32`.
    pub fn named(name: &str) -> Result<Self> {
        let (class, bits) = match name.split_at_checked(1) {
            Some(("p", "red")) => return Ok(Self::PRED),
            Some(("b", bits)) => (Class::Bits, bits),
            Some(("u", bits)) => (Class::Unsigned, bits),
            Some(("s", bits)) => (Class::Signed, bits),
            Some(("f", bits)) if bits != "8" => (Class::Float, bits),
            _ => (Class::Bits, ""),
        };
        match bits.parse() {
            Ok(bits @ (8 | 16 | 32 | 64)) => Ok(Self { class, bits }),
            _ => Err(invalid(format!("`{name}` is not a type"))),
        }
    }

    pub fn bytes(self) -> usize {
        self.bits as usize / 8
    }

    pub fn is_integer(self) -> bool {
        matches!(self.class, Class::Unsigned | Class::Signed)
    }

    pub fn is_signed(self) -> bool {
        self.class == Class::Signed
    }

    /// Whether an operand of this type may be a register declared as `register`. Only loads, stores and
    /// conversions allow a wider one.
    pub fn fits(self, register: Self, may_be_wider: bool) -> bool {
        let untyped = self.class == Class::Bits || register.class == Class::Bits;
        let classes_agree =
            untyped || self.class == register.class || (self.is_integer() && register.is_integer());
        let widens = may_be_wider && register.bits > self.bits && (untyped || self.is_integer());
        classes_agree && (register.bits == self.bits || widens)
    }

    pub fn width(self) -> Width {
        Width { mask: u64::MAX >> (64 - self.bits), sign: u64::from(self.is_signed()) << (self.bits - 1) }
    }
}

/// Reads an integer type out of a 64-bit lane without branches, so that one loop serves every type.
#[derive(Clone, Copy)]
pub struct Width {
    pub mask: u64,
    /// The sign bit, or 0 for a type that has none.
    pub sign: u64,
}

impl Width {
    /// A key whose unsigned order is the type's order.
    #[inline(always)]
    pub fn rank(self, lane: u64) -> u64 {
        (lane & self.mask) ^ self.sign
    }

    /// The value, extended to 64 bits with zeros or its sign.
    #[inline(always)]
    pub fn extend(self, lane: u64) -> u64 {
        self.rank(lane).wrapping_sub(self.sign)
    }

    #[inline(always)]
    pub fn value(self, lane: u64) -> i128 {
        i128::from(self.rank(lane)) - i128::from(self.sign)
    }
}
