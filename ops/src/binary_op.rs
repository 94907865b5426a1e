use serde::{Deserialize, Serialize};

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
}
