use serde::{Deserialize, Serialize};
use skudo_sku::DType;

use super::{BinaryKind, FloatBitKind, OpKind};

/// A graph compiler's binary ops. Each [lowers](Self::lower) to a SKU, so plans and regions take them as they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum BinaryOp {
    /// `a + b`.
    Add,
    /// `a - b`.
    Sub,
    /// `a * b`.
    Mul,
    /// `a / b`.
    Div,
    /// The greater. A NaN loses.
    Max,
    /// The lesser. A NaN loses.
    Min,
    /// `a` to the power `b`.
    Pow,
    /// C's `fmod`, with the sign of `a`. Its gradient treats `b` as a constant.
    Mod,
    /// `a & b`, on integers or on floats that hold them.
    BitAnd,
    /// `a | b`, likewise.
    BitOr,
    /// `a ^ b`, likewise.
    BitXor,
    /// `a << b`, likewise.
    Shl,
    /// `a >> b`, likewise.
    Shr,
    /// The angle of the point whose y is `a` and whose x is `b`.
    Atan2,
}

impl BinaryOp {
    /// Every op, in the order of their opcodes.
    pub const ALL: [Self; 14] = {
        use BinaryOp::*;
        [Add, Sub, Mul, Div, Max, Min, Pow, Mod, BitAnd, BitOr, BitXor, Shl, Shr, Atan2]
    };

    /// The op's number, from 0 to 13. It is the same on every backend.
    pub const fn opcode(self) -> u32 {
        self as u32
    }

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
