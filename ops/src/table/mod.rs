//! The op table. One row gives an op its enum variant, its name, and its kernels on every device.
//!
//! A row reads `Variant = number, "name" { class: formula(operands) { properties }, ... }`. The class
//! says which dtypes the formula serves, and the properties are fields of [`Variant`].

mod binary_op;
mod chains;
mod classes;
mod kind;
#[macro_use]
mod rows;
mod target;

pub use binary_op::BinaryOp;
pub use chains::{BuildsChains, Chain, build_chains};
pub use kind::OpKind;
pub use target::{Builds, Formula, Target, Variant};

use std::sync::LazyLock;

use skudo_sku::DType;

use crate::{GradientKind, formulas::*, record::Recipe};

op_table! {
    /// A binary op whose result has its operands' dtype. The numbers are fixed.
    pub enum BinaryKind {
        /// `a + b`. Integers wrap.
        Add = 0, "add" { floats: add(a, b) { relaxed_ulp: Some(1) }, any_sign: add(a, b) }
        /// `a - b`. Integers wrap.
        Sub = 1, "sub" { floats: sub(a, b) { relaxed_ulp: Some(1) }, any_sign: sub(a, b) }
        /// `a * b`. Integers wrap.
        Mul = 2, "mul" { floats: mul(a, b) { relaxed_ulp: Some(1) }, any_sign: mul(a, b) }
        /// `a / b`. Integers truncate, and give 0 for a zero divisor.
        Div = 3, "div" {
            floats: div(a, b) { relaxed_ulp: Some(3), cost: 2 },
            integers: int_div(a, b) { cost: 6 }
        }
        /// The floor of the true quotient, as Python's `//`.
        FloorDivide = 4, "floor_divide" {
            floats: floor_divide(a, b) { max_ulp: 2, cost: 3 },
            integers: int_floor_divide(a, b) { cost: 6 }
        }
        /// What `FloorDivide` leaves, with the sign of `b`, as Python's `%`.
        Mod = 5, "mod" { floats: modulo(a, b) { cost: 3 }, integers: int_modulo(a, b) { cost: 6 } }
        /// What a truncated quotient leaves, with the sign of `a`, as C's `fmod` and Rust's `%`.
        Remainder = 6, "remainder" {
            floats: remainder(a, b) { cost: 3 },
            integers: int_remainder(a, b) { cost: 6 }
        }
        /// `a` to the power `b`. Integers wrap.
        Pow = 7, "pow" {
            floats: pow(a, b) { max_ulp: 1, relaxed_ulp: Some(16), cost: 12 },
            integers: int_pow(a, b) { cost: 8 }
        }
        /// The angle of the point whose y is `a` and whose x is `b`.
        Atan2 = 8, "atan2" { floats: atan2(a, b) { max_ulp: 2, relaxed_ulp: Some(8), cost: 6 } }
        /// `sqrt(a*a + b*b)`, without overflowing early.
        Hypot = 9, "hypot" { floats: hypot(a, b) { max_ulp: 1, relaxed_ulp: Some(4), cost: 3 } }
        /// The magnitude of `a` with the sign of `b`.
        Copysign = 10, "copysign" { floats: copysign(a, b) }
        /// The value next to `a` in the direction of `b`.
        Nextafter = 11, "nextafter" { float_bits: nextafter(a, b, infinity) { cost: 2 } }
        /// `a * 2^b`, for a whole `b`.
        Ldexp = 12, "ldexp" { floats: ldexp(a, b) { cost: 2 } }
        /// The lesser. A NaN wins.
        Minimum = 13, "minimum" { floats: minimum(a, b), integers: int_minimum(a, b) }
        /// The greater. A NaN wins.
        Maximum = 14, "maximum" { floats: maximum(a, b), integers: int_maximum(a, b) }
        /// The lesser. A NaN loses.
        Fmin = 15, "fmin" { floats: fmin(a, b) }
        /// The greater. A NaN loses.
        Fmax = 16, "fmax" { floats: fmax(a, b) }
        /// Reserved: use [`BinaryCmpKind::Eq`].
        Eq = 17, "eq" {}
        /// Reserved: use [`BinaryCmpKind::Ne`].
        Ne = 18, "ne" {}
        /// Reserved: use [`BinaryCmpKind::Gt`].
        Gt = 19, "gt" {}
        /// Reserved: use [`BinaryCmpKind::Ge`].
        Ge = 20, "ge" {}
        /// Reserved: use [`BinaryCmpKind::Lt`].
        Lt = 21, "lt" {}
        /// Reserved: use [`BinaryCmpKind::Le`].
        Le = 22, "le" {}
        /// Both are true.
        LogicalAnd = 23, "logical_and" { bools: and(a, b) }
        /// Either is true.
        LogicalOr = 24, "logical_or" { bools: or(a, b) }
        /// Exactly one is true.
        LogicalXor = 25, "logical_xor" { bools: xor(a, b) }
        /// `a & b`.
        BitwiseAnd = 26, "bitwise_and" { any_sign: and(a, b) }
        /// `a | b`.
        BitwiseOr = 27, "bitwise_or" { any_sign: or(a, b) }
        /// `a ^ b`.
        BitwiseXor = 28, "bitwise_xor" { any_sign: xor(a, b) }
        /// `a << b`. A count below 0, or of the width or more, shifts everything out.
        BitwiseLeftShift = 29, "bitwise_left_shift" { any_sign: shift_left(a, b) }
        /// `a >> b`, keeping a signed type's sign. Counts are as for the left shift.
        BitwiseRightShift = 30, "bitwise_right_shift" { integers: shift_right(a, b) }
        /// `a + weight * (b - a)`, with the weight given at run time.
        Lerp = 31, "lerp" { floats: lerp(a, b, weight) { relaxed_ulp: Some(4) } }
    }
}

op_table! {
    /// A comparison, whose result is one byte an element, 0 or 1. The numbers are fixed.
    pub enum BinaryCmpKind {
        /// `a == b`.
        Eq = 0, "eq" { comparable: eq(a, b) }
        /// `a != b`.
        Ne = 1, "ne" { comparable: ne(a, b) }
        /// `a > b`.
        Gt = 2, "gt" { comparable: gt(a, b) }
        /// `a >= b`.
        Ge = 3, "ge" { comparable: ge(a, b) }
        /// `a < b`.
        Lt = 4, "lt" { comparable: lt(a, b) }
        /// `a <= b`.
        Le = 5, "le" { comparable: le(a, b) }
    }
}

op_table! {
    /// An op on one operand, whose result has the same dtype. The numbers are fixed.
    pub enum UnaryKind {
        /// `-a`. Integers wrap.
        Neg = 0, "neg" { float_bits: flip_sign(a), any_sign: int_neg(a) }
        /// The magnitude. A signed integer's minimum stays as it is.
        Abs = 1, "abs" { float_bits: clear_sign(a), integers: int_abs(a) }
        /// The square root.
        Sqrt = 2, "sqrt" { floats: sqrt(a) { relaxed_ulp: Some(4), cost: 2 } }
        /// `e^a`.
        Exp = 3, "exp" { floats: exp(a) { max_ulp: 2, relaxed_ulp: Some(16), cost: 3 } }
        /// The natural logarithm.
        Log = 4, "log" { floats: log(a) { max_ulp: 4, relaxed_ulp: Some(16), cost: 4 } }
        /// The hyperbolic tangent.
        Tanh = 5, "tanh" { floats: tanh(a) { max_ulp: 4, relaxed_ulp: Some(16), cost: 4 } }
        /// `1 / (1 + e^-a)`.
        Sigmoid = 6, "sigmoid" { floats: sigmoid(a) { max_ulp: 4, relaxed_ulp: Some(16), cost: 4 } }
        /// `!a`.
        BitwiseNot = 7, "bitwise_not" { any_sign: not(a) }
    }
}

op_table! {
    /// A bit op on floats that hold integers. It casts both to i32 (f64 to i64), and casts the result back.
    pub enum FloatBitKind {
        /// `a & b`.
        And = 0, "float_and" { whole_floats: and(a, b) }
        /// `a | b`.
        Or = 1, "float_or" { whole_floats: or(a, b) }
        /// `a ^ b`.
        Xor = 2, "float_xor" { whole_floats: xor(a, b) }
        /// `a << b`.
        LeftShift = 3, "float_left_shift" { whole_floats: shift_left(a, b) }
        /// `a >> b`.
        RightShift = 4, "float_right_shift" { whole_floats: shift_right(a, b) }
    }
}

op_table! {
    /// A derivative times `dy`, as a step of a gradient's region. It is no SKU.
    pub enum TermKind {
        /// `dy * a / b`.
        Ratio = 0, "ratio" { terms: times_ratio(a, b, dy) { cost: 2 } }
        /// `dy * a / b^2`.
        RatioToSquare = 1, "ratio_to_square" { terms: times_ratio_to_square(a, b, dy) { cost: 2 } }
        /// `dy * a / (a^2 + b^2)`.
        RatioToSquares = 2, "ratio_to_squares" { terms: times_ratio_to_squares(a, b, dy) { cost: 2 } }
        /// `dy * a / hypot(a, b)`.
        Cosine = 3, "cosine" { terms: times_cosine(a, b, dy) { cost: 3 } }
        /// Pow's, for `a`.
        PowByBase = 4, "pow_by_base" { terms: pow_by_base(a, b, dy) { cost: 16 } }
        /// Pow's, for `b`.
        PowByExponent = 5, "pow_by_exponent" { terms: pow_by_exponent(a, b, dy) { cost: 16 } }
        /// Ldexp's, for `b`.
        LdexpByExponent = 6, "ldexp_by_exponent" { terms: ldexp_by_exponent(a, b, dy) { cost: 3 } }
        /// Exp's.
        Exp = 7, "exp_derivative" { terms: exp_derivative(a, b, dy) { cost: 3 } }
        /// Tanh's.
        Tanh = 8, "tanh_derivative" { terms: tanh_derivative(a, b, dy) { cost: 4 } }
        /// The sigmoid's.
        Sigmoid = 9, "sigmoid_derivative" { terms: sigmoid_derivative(a, b, dy) { cost: 4 } }
    }
}

/// Hands `target` every elementwise op on every dtype that it takes, with its formula. Those that are no SKUs come last.
pub fn build_all(target: &mut impl Target) {
    BinaryKind::build_all(target);
    BinaryCmpKind::build_all(target);
    UnaryKind::build_all(target);
    FloatBitKind::build_all(target);
    for (to, from) in DType::ALL.into_iter().flat_map(|to| DType::ALL.map(|from| (to, from))) {
        target.cast(Variant { dtype: from, scalar: from, ..Variant::exact(OpKind::Cast(to)) });
    }
    TermKind::build_all(target);
}

/// Every SKU's row, in the order in which backends keep their kernels.
pub fn variants() -> &'static [Variant] {
    static ALL: LazyLock<Vec<Variant>> = LazyLock::new(|| {
        let elementwise = Recipe::all().iter().map(|recipe| recipe.variant);
        let integers = DType::ALL.into_iter().filter(|&dtype| !dtype.is_float() && dtype != DType::Bool);
        let matmul = integers.map(|dtype| Variant { dtype, scalar: dtype, ..Variant::exact(OpKind::Matmul) });
        (elementwise.filter(|variant| !matches!(variant.op, OpKind::Term(_))))
            .chain(GradientKind::variants())
            .chain(matmul)
            .collect()
    });
    &ALL
}
