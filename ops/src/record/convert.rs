//! Casts between any two dtypes, from the few conversions that every GPU agrees on.

use skudo_sku::{DType, Scalar};

use super::{
    Comparison, Expr, Type, Unary, Value,
    lanes::{Recorded, RecordedMask},
    tape,
};
use crate::{
    formulas::{fit_in_float, round_to_odd},
    primitives::Float,
};

/// Dropping this many of an f64's bits leaves two more than an f16 has, and few enough for a subnormal f32.
pub const BITS_BELOW_HALVES: u32 = 40;

/// A bitcast or a single conversion, unless the value already has that type.
pub fn cast(how: Unary, value: Value, to: DType) -> Value {
    if dtype_of(value) == to { value } else { tape::number(to, Expr::Unary(how, value)) }
}

pub fn dtype_of(value: Value) -> DType {
    tape::type_of(value).dtype()
}

/// The unsigned type of this many bytes.
pub fn unsigned(size: usize) -> DType {
    [DType::U8, DType::U16, DType::U32, DType::U64][size.ilog2() as usize]
}

pub fn constant(number: impl Into<Scalar>, dtype: DType) -> Value {
    tape::number(dtype, Expr::Constant(number.into().to_bits(dtype).expect("the dtype holds this constant")))
}

/// Whether a number is not zero.
pub fn is_true(value: Value) -> RecordedMask {
    Recorded::define(Expr::Compare(Comparison::Ne, value, constant(0, dtype_of(value))))
}

/// Converts an f32, an f64 or an integer as `docs/numerics.md` says.
pub fn convert(value: Value, to: DType) -> Value {
    use DType::*;
    let once = |value, to| cast(Unary::Convert, value, to);
    match (dtype_of(value), to) {
        (_, Bool) => is_true(value).to_byte(),
        (F32 | F64, _) if !to.is_float() => saturate(value, to),
        (F64, F16 | BF16) => {
            let odd = round_to_odd(Recorded::<f64>::new(value).to_bits(), BITS_BELOW_HALVES);
            once(once(Recorded::<f64>::from_bits(odd).0, F32), to)
        }
        (I32, BF16) => once(once(fit_in_float(Recorded::<i32>::new(value)).0, F32), to),
        (U32, BF16) => once(once(fit_in_float(Recorded::<u32>::new(value)).0, F32), to),
        (I64, BF16) => convert(once(fit_in_float(Recorded::<i64>::new(value)).0, F64), to),
        (U64, BF16) => convert(once(fit_in_float(Recorded::<u64>::new(value)).0, F64), to),
        (I8 | I16 | U8 | U16, _) if to.is_float() => convert(once(value, I32), to),
        // Any integer that f32 would round is already infinite as an f16.
        (_, F16 | BF16) => once(once(value, F32), to),
        _ => once(value, to),
    }
}

/// GPUs differ on a float that the integer cannot hold, so none is converted.
fn saturate(float: Value, to: DType) -> Value {
    let (from, (least, greatest)) = (dtype_of(float), to.int_range().unwrap_or_default());
    let compare = |how, x, y| RecordedMask::define(Expr::Compare(how, x, y));
    let select =
        |mask: RecordedMask, yes, no| tape::define(tape::type_of(yes), Expr::Select(mask.0, yes, no));
    let [lowest, beyond] = [least, greatest + 1].map(|bound| constant(Scalar::Int(bound), from));

    let inside = compare(Comparison::Lt, lowest, float) & compare(Comparison::Lt, float, beyond);
    let wide = Type::Number(if to.size() < 4 { DType::I32 } else { to });
    let whole = tape::define(wide, Expr::Unary(Unary::Convert, select(inside, float, constant(0, from))));
    let whole = cast(Unary::Convert, whole, to);
    let whole = select(compare(Comparison::Le, float, lowest), constant(Scalar::Int(least), to), whole);
    select(compare(Comparison::Le, beyond, float), constant(Scalar::Int(greatest), to), whole)
}
