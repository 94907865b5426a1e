//! Casts between any two dtypes, from the few conversions that every GPU agrees on.

use skudo_sku::DType;

use super::{
    Binary, Expr, Unary, ValueId, builder,
    lanes::{Recorded, RecordedMask},
    values::{cast, dtype_of, is_true, saturate},
};
use crate::{
    minifloat,
    primitives::{Float, Int},
    rounding::{BITS_BELOW_HALVES, fit_in_float, round_to_odd},
};

/// Converts an f32, an f64 or an integer as `docs/numerics.md` says.
pub fn convert(value: ValueId, to: DType) -> ValueId {
    use DType::*;
    let once = |value, to| cast(Unary::Convert, value, to);
    if let Some(format) = to.minifloat() {
        // Any integer that f32 would round is far past the largest.
        let single = if dtype_of(value) == F64 { ready_for_halves(value) } else { convert(value, F32) };
        let byte = once(minifloat::encode(Recorded::<f32>::new(single), format).0, U8);
        return builder::number(U8, Expr::Minifloat(to, single, byte));
    }
    match (dtype_of(value), to) {
        (_, Bool) => RecordedMask::new(is_true(value)).to_byte(),
        (F32 | F64, _) if !to.is_float() => saturate(value, to),
        (F64, F16 | BF16) => once(ready_for_halves(value), to),
        (I32, BF16) => once(once(fit_in_float(Recorded::<i32>::new(value)).0, F32), to),
        (U32, BF16) => once(once(fit_in_float(Recorded::<u32>::new(value)).0, F32), to),
        (I64, BF16) => convert(once(fit_in_float(Recorded::<i64>::new(value)).0, F64), to),
        (U64, BF16) => convert(once(fit_in_float(Recorded::<u64>::new(value)).0, F64), to),
        (I8 | I16 | U8 | U16, _) if to.is_float() => convert(once(value, I32), to),
        // Any integer that f32 would round is already infinite as an f16.
        _ => once(once(value, to.compute()), to),
    }
}

/// An f32 that a narrower float rounds as it would this f64.
fn ready_for_halves(double: ValueId) -> ValueId {
    let odd = round_to_odd(Recorded::<f64>::new(double).to_bits(), BITS_BELOW_HALVES);
    cast(Unary::Convert, Recorded::<f64>::from_bits(odd).0, DType::F32)
}

/// From the bits of a stored element to the value that formulas see. A value that is already wider stays.
pub fn widen(bits: ValueId, stored: DType) -> ValueId {
    if dtype_of(bits).size() > stored.size() {
        cast(Unary::Bitcast, bits, stored.compute())
    } else if let Some(format) = stored.minifloat() {
        let byte = cast(Unary::Convert, cast(Unary::Bitcast, bits, DType::U8), DType::I32);
        let single = minifloat::decode::<Recorded<f32>>(Recorded::new(byte), format).0;
        builder::number(DType::F32, Expr::Minifloat(stored, byte, single))
    } else if let (DType::BF16, Some(word)) = (stored, word_with_high_half(bits)) {
        // NVIDIA's assembler does not see that the shifts down and up again only mask the word.
        Recorded::<f32>::from_bits(
            Recorded::new(cast(Unary::Bitcast, word, DType::I32)) & Int::splat(-1 << 16),
        )
        .0
    } else if stored == DType::Bool {
        Recorded::<u8>::new(cast(Unary::Bitcast, bits, DType::U8)).min(Int::splat(1)).0
    } else {
        cast(Unary::Convert, cast(Unary::Bitcast, bits, stored), stored.compute())
    }
}

/// The 32 bits that these 16 are the top of, if that is how they were got.
fn word_with_high_half(bits: ValueId) -> Option<ValueId> {
    let Expr::Unary(Unary::Convert, shifted) = builder::definition(bits)? else { return None };
    let Expr::Binary(Binary::Shr, word, count) = builder::definition(shifted)? else { return None };
    (dtype_of(word).size() == 4 && builder::definition(count)? == Expr::Constant(16)).then_some(word)
}
