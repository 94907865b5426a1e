//! Small steps on recorded values whose type is known only at run time.

use skudo_sku::{DType, Scalar};

use super::{Binary, Comparison, Expr, Type, Unary, ValueId, builder};

/// A bitcast or a single conversion, unless the value already has that type.
pub fn cast(how: Unary, value: ValueId, to: DType) -> ValueId {
    if dtype_of(value) == to { value } else { builder::number(to, Expr::Unary(how, value)) }
}

/// A value's dtype, with bool for a mask.
pub fn dtype_of(value: ValueId) -> DType {
    builder::type_of(value).dtype()
}

/// The unsigned type of this many bytes.
pub fn unsigned(size: usize) -> DType {
    [DType::U8, DType::U16, DType::U32, DType::U64][size.ilog2() as usize]
}

/// A number that the dtype holds.
pub fn constant(number: impl Into<Scalar>, dtype: DType) -> ValueId {
    builder::number(
        dtype,
        Expr::Constant(number.into().to_bits(dtype).expect("the dtype holds this constant")),
    )
}

/// Whether a number is not zero.
pub fn is_true(value: ValueId) -> ValueId {
    builder::define(Type::Mask, Expr::Compare(Comparison::Ne, value, constant(0, dtype_of(value))))
}

/// `yes` where a mask is true, and `no` elsewhere.
pub fn select(mask: ValueId, yes: ValueId, no: ValueId) -> ValueId {
    builder::define(builder::type_of(yes), Expr::Select(mask, yes, no))
}

/// Converts a float to an integer as Rust's `as` does. GPUs differ on a float that the integer cannot hold, so none is
/// converted.
pub fn saturate(float: ValueId, to: DType) -> ValueId {
    let (from, (least, greatest)) = (dtype_of(float), to.int_range().unwrap_or_default());
    let compare = |how, x, y| builder::define(Type::Mask, Expr::Compare(how, x, y));
    let [lowest, beyond] = [least, greatest + 1].map(|bound| constant(Scalar::Int(bound), from));

    let inside = Expr::Binary(
        Binary::And,
        compare(Comparison::Lt, lowest, float),
        compare(Comparison::Lt, float, beyond),
    );
    let safe = select(builder::define(Type::Mask, inside), float, constant(0, from));
    let wide = if to.size() < 4 { DType::I32 } else { to };
    let whole = cast(Unary::Convert, builder::number(wide, Expr::Unary(Unary::Convert, safe)), to);
    let whole = select(compare(Comparison::Le, float, lowest), constant(Scalar::Int(least), to), whole);
    select(compare(Comparison::Le, beyond, float), constant(Scalar::Int(greatest), to), whole)
}
