//! Conversions, and the bit ops on floats that are defined by them.

use std::cmp::Ordering;

use skudo_ops::{BinaryKind, FloatBitKind};
use skudo_sku::{DType, Scalar};

use crate::int;

pub fn expected(number: Scalar, to: DType) -> Option<u64> {
    let Some((min, max)) = to.int_range() else {
        // The value is already one of the type's own, or past them all, so this only encodes it.
        return Scalar::Float(nearest(number, to)).to_bits(to).ok();
    };
    Some(match number {
        _ if to == DType::Bool => u64::from(number.to_f64() != 0.0),
        Scalar::Int(whole) => to.truncate(whole as u64),
        Scalar::Float(value) => to.truncate((value as i128).clamp(min, max) as u64),
    })
}

pub fn float_bit_op(kind: FloatBitKind, dtype: DType, operands: [Scalar; 2]) -> Option<u64> {
    let kind = match kind {
        FloatBitKind::And => BinaryKind::BitwiseAnd,
        FloatBitKind::Or => BinaryKind::BitwiseOr,
        FloatBitKind::Xor => BinaryKind::BitwiseXor,
        FloatBitKind::LeftShift => BinaryKind::BitwiseLeftShift,
        FloatBitKind::RightShift => BinaryKind::BitwiseRightShift,
        _ => return None,
    };
    let whole = if dtype == DType::F64 { DType::I64 } else { DType::I32 };
    match operands.map(|number| Some(Scalar::from_bits(expected(number, whole)?, whole))) {
        [Some(Scalar::Int(a)), Some(Scalar::Int(b))] => {
            expected(Scalar::from_bits(int::expected(kind, whole, a, b)?, whole), dtype)
        }
        _ => None,
    }
}

/// Rounds to a float type's precision, with ties to even.
fn nearest(number: Scalar, to: DType) -> f64 {
    let (digits, least_exponent) = match to {
        DType::F16 => (11, -24),
        DType::BF16 => (8, -133),
        DType::F32 => (24, -149),
        DType::F8E4M3 => (4, -9),
        DType::F8E5M2 => (3, -16),
        _ => (53, -1074),
    };
    match number {
        Scalar::Float(value) => {
            let last_place = (libm::frexp(value).1 - digits).max(least_exponent);
            libm::ldexp(libm::ldexp(value, -last_place).round_ties_even(), last_place)
        }
        Scalar::Int(whole) => {
            let length = (u128::BITS - whole.unsigned_abs().leading_zeros()) as i32;
            let step = 1i128 << (length - digits).max(0);
            let below = whole.div_euclid(step);
            let rounds_up = match (2 * whole.rem_euclid(step)).cmp(&step) {
                Ordering::Equal => below % 2 != 0,
                order => order.is_gt(),
            };
            (below + i128::from(rounds_up)) as f64 * step as f64
        }
    }
}
