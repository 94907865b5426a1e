use fastrand::Rng;
use skudo_ops::{BinaryKind, TernaryKind};
use skudo_sku::{DType, Scalar};

use crate::{
    expected, pairs,
    samples::{float, value},
    steps_apart,
};

/// The bits of each operand. Those of a mask are bytes.
pub fn ternary_samples(kind: TernaryKind, dtype: DType, count: usize, seed: u64) -> [Vec<u64>; 3] {
    let ([a, b], rng) = (pairs(dtype, count, seed), &mut Rng::with_seed(!seed));
    let third = |at: usize| match kind {
        TernaryKind::Where => rng.u64(0..2) * rng.u64(1..256),
        // This leaves only the product's rounding error.
        TernaryKind::Fma if rng.bool() => float(-value(a[at], dtype) * value(b[at], dtype), dtype),
        _ => a[rng.usize(..a.len())],
    };
    let third = (0..a.len()).map(third).collect();
    if kind == TernaryKind::Where { [third, a, b] } else { [a, b, third] }
}

/// Checks the bits of one result. Each of these ops is exact.
pub fn check_ternary(kind: TernaryKind, dtype: DType, operands: [u64; 3], got: u64) -> Result<(), String> {
    let number = |bits| Scalar::from_bits(bits, dtype);
    let binary = |kind: BinaryKind, a, b| expected(kind.into(), dtype, number(a), number(b), 0.0);
    let ([a, b, c], [x, y, z]) = (operands, operands.map(|bits| value(bits, dtype)));
    let want = match kind {
        TernaryKind::Where if dtype == DType::Bool => Some(u64::from(if a == 0 { c } else { b } != 0)),
        TernaryKind::Where => Some(if a == 0 { c } else { b }),
        TernaryKind::Clamp => {
            binary(BinaryKind::Maximum, a, b).and_then(|low| binary(BinaryKind::Minimum, low, c))
        }
        TernaryKind::Fma if dtype == DType::F64 => Some(x.mul_add(y, z).to_bits()),
        TernaryKind::Fma => Some(float((x as f32).mul_add(y as f32, z as f32).into(), dtype)),
        _ => None,
    };
    match want.and_then(|want| steps_apart(got, want, dtype)) {
        Some(0) => Ok(()),
        _ => Err(format!("the bits {operands:#x?} gave {got:#x}, but should give {want:#x?}")),
    }
}
