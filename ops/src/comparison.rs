//! Compares integers with a number that their dtype cannot hold, such as 256 beside u8 or 6.5 beside i32.
//!
//! Most such numbers can be replaced: `x > 6.5` is `x > 6`, and `x > 256` is `x > 255`. But `x < 256` is always true,
//! and no u8 in the place of 256 makes `<` so. Each comparison has one such answer, its [`fixed_answer`].

use skudo_sku::{DType, DefaultFloatMode, Scalar};

use crate::BinaryCmpKind::{self, *};

/// The number of `dtype` that gives every `x kind number` the same answer, or `None` if that is always the
/// [`fixed_answer`]. A float dtype takes any number.
pub fn equivalent_number(kind: BinaryCmpKind, number: Scalar, dtype: DType) -> Option<Scalar> {
    let Some((min, max)) = dtype.int_range() else { return Some(number) };
    let (floor, ceiling) = match number {
        Scalar::Int(value) => (value, value),
        // Nothing is below or above a NaN.
        Scalar::Float(value) if value.is_nan() && matches!(kind, Lt | Le) => (i128::MIN, i128::MIN),
        Scalar::Float(value) if value.is_nan() => (i128::MAX, i128::MAX),
        Scalar::Float(value) => (value.floor() as i128, value.ceil() as i128),
    };
    let equivalent = match kind {
        Lt | Ge => Some(ceiling.max(min)),
        Gt | Le => Some(floor.min(max)),
        Eq | Ne => (floor == ceiling).then_some(floor),
    };
    equivalent.filter(|value| (min..=max).contains(value)).map(Scalar::Int)
}

/// The answer for every `x` when there is no [`equivalent_number`].
pub fn fixed_answer(kind: BinaryCmpKind) -> bool {
    matches!(kind, Lt | Gt | Ne)
}

/// The comparison that gives the same answers as `x kind number`, with a number that `dtype` holds.
pub fn equivalent(kind: BinaryCmpKind, number: Scalar, dtype: DType) -> (BinaryCmpKind, Scalar) {
    let _mode = DefaultFloatMode::enter();
    match equivalent_number(kind, number, dtype) {
        Some(number) => (kind, number),
        None => (fixed_kind(kind), fixed_number(kind, 1, dtype)),
    }
}

/// With its [`fixed_number`], this gives `kind`'s [`fixed_answer`] for every integer.
pub fn fixed_kind(kind: BinaryCmpKind) -> BinaryCmpKind {
    if fixed_answer(kind) { Le } else { Lt }
}

/// The number for operand 0 or 1: `min <= x` and `x <= max` always hold, and `max < x` and `x < min` never do.
pub fn fixed_number(kind: BinaryCmpKind, operand: usize, dtype: DType) -> Scalar {
    let (min, max) = dtype.int_range().unwrap_or_default();
    Scalar::Int(if fixed_answer(kind) == (operand == 1) { max } else { min })
}

/// The comparison with its operands swapped: `a < b` is `b > a`.
pub fn mirrored(kind: BinaryCmpKind) -> BinaryCmpKind {
    match kind {
        Lt => Gt,
        Gt => Lt,
        Le => Ge,
        Ge => Le,
        Eq | Ne => kind,
    }
}
