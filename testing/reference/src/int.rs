use skudo_ops::BinaryKind::{self, *};
use skudo_sku::DType;

/// Computes in 128 bits, and then wraps.
pub fn expected(kind: BinaryKind, dtype: DType, a: i128, b: i128) -> Option<u64> {
    let width = i128::from(dtype.bits());
    let count = if (0..width).contains(&b) { b } else { width };
    let floor = || if b < 0 { (-a).div_euclid(-b) } else { a.div_euclid(b) };
    let value = match kind {
        Add => a + b,
        Sub => a - b,
        Mul => a.wrapping_mul(b),
        Div | FloorDivide | Mod | Remainder if b == 0 => 0,
        Div => a / b,
        FloorDivide => floor(),
        Mod => a - b * floor(),
        Remainder => a % b,
        Pow if b < 0 && a.abs() != 1 => 0,
        Pow => wrapping_pow(a, b.unsigned_abs()),
        Minimum => a.min(b),
        Maximum => a.max(b),
        LogicalAnd | BitwiseAnd => a & b,
        LogicalOr | BitwiseOr => a | b,
        LogicalXor | BitwiseXor => a ^ b,
        BitwiseLeftShift => a << count,
        BitwiseRightShift => a >> count,
        _ => return None,
    };
    Some(dtype.truncate(value as u64))
}

/// `std` takes only 32-bit exponents, so this goes 16 bits at a time.
fn wrapping_pow(base: i128, exponent: u128) -> i128 {
    let high = if exponent >> 16 == 0 { 1 } else { wrapping_pow(base, exponent >> 16).wrapping_pow(1 << 16) };
    high.wrapping_mul(base.wrapping_pow(exponent as u32 & 0xffff))
}
