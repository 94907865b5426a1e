//! The op table. One row gives an op its enum variant, its name, its kernels on every device and its gradient.
//!
//! A row reads `Variant = number, "name" { class: formula(operands) { properties }, ... }`. The class says which dtypes
//! the formula serves, and the properties are fields of [`OpSpec`]. A float op ends with `gradient within ulps { .. }`,
//! which gives each operand its term: `dy`, or a formula on the operands and `dy`. One that is left out gets zero.

use skudo_graph::{OpSpec, Target};

use crate::{classes, formulas::*};

pub struct GradientRow {
    pub op: &'static str,
    pub max_ulp: u8,
    pub terms: &'static [Term],
}

/// One operand's derivative, times `dy`.
pub struct Term {
    pub operand: &'static str,
    /// That of its op. There is no such op if the term is `dy` itself.
    pub name: &'static str,
    pub reads: &'static [&'static str],
}

op_table! {
    /// A binary op whose result has its operands' dtype. The numbers are fixed.
    pub enum BinaryKind(operands: 2, gradients_from: 0) {
        /// `a + b`. Integers wrap.
        Add = 0, "add" {
            floats: add(a, b) { relaxed_ulp: Some(1) }, any_sign: add(a, b);
            gradient within 0 { a: dy, b: dy }
        }
        /// `a - b`. Integers wrap.
        Sub = 1, "sub" {
            floats: sub(a, b) { relaxed_ulp: Some(1) }, any_sign: sub(a, b);
            gradient within 0 { a: dy, b: neg(dy) }
        }
        /// `a * b`. Integers wrap.
        Mul = 2, "mul" {
            floats: mul(a, b) { relaxed_ulp: Some(1) }, any_sign: mul(a, b);
            gradient within 0 { a: mul(dy, b), b: mul(dy, a) }
        }
        /// `a / b`. Integers truncate, and give 0 for a zero divisor.
        Div = 3, "div" {
            floats: div(a, b) { relaxed_ulp: Some(3), cost: 2 },
            integers: int_div(a, b) { cost: 6 };
            gradient within 8 { a: div(dy, b), b: div_by_divisor(a, b, dy) }
        }
        /// The floor of the true quotient, as Python's `//`.
        FloorDivide = 4, "floor_divide" {
            floats: floor_divide(a, b) { max_ulp: 2, cost: 3 },
            integers: int_floor_divide(a, b) { cost: 6 };
            gradient within 0 {}
        }
        /// What `FloorDivide` leaves, with the sign of `b`, as Python's `%`.
        Mod = 5, "mod" {
            floats: modulo(a, b) { cost: 3 }, integers: int_modulo(a, b) { cost: 6 };
            gradient within 4 { a: dy, b: modulo_by_divisor(a, b, dy) }
        }
        /// What a truncated quotient leaves, with the sign of `a`, as C's `fmod` and Rust's `%`.
        Remainder = 6, "remainder" {
            floats: remainder(a, b) { cost: 3 },
            integers: int_remainder(a, b) { cost: 6 };
            gradient within 4 { a: dy, b: remainder_by_divisor(a, b, dy) }
        }
        /// `a` to the power `b`. Integers wrap.
        Pow = 7, "pow" {
            floats: pow(a, b) { max_ulp: 1, relaxed_ulp: Some(16), cost: 12 },
            integers: int_pow(a, b) { cost: 8 };
            gradient within 16 { a: pow_by_base(a, b, dy), b: pow_by_exponent(a, b, dy) }
        }
        /// The angle of the point whose y is `a` and whose x is `b`.
        Atan2 = 8, "atan2" {
            floats: atan2(a, b) { max_ulp: 2, relaxed_ulp: Some(8), cost: 6 };
            gradient within 8 { a: times_ratio_to_squares(b, a, dy), b: atan2_by_x(a, b, dy) }
        }
        /// `sqrt(a*a + b*b)`, without overflowing early.
        Hypot = 9, "hypot" {
            floats: hypot(a, b) { max_ulp: 1, relaxed_ulp: Some(4), cost: 3 };
            gradient within 8 { a: times_cosine(a, b, dy), b: times_cosine(b, a, dy) }
        }
        /// The magnitude of `a` with the sign of `b`.
        Copysign = 10, "copysign" {
            floats: copysign(a, b);
            gradient within 0 { a: copysign_by_magnitude(a, b, dy) }
        }
        /// The value next to `a` in the direction of `b`.
        Nextafter = 11, "nextafter" {
            float_bits: nextafter(a, b, infinity) { cost: 2 };
            gradient within 0 { a: dy }
        }
        /// `a * 2^b`, for a whole `b`.
        Ldexp = 12, "ldexp" {
            floats: ldexp(a, b) { cost: 2 };
            gradient within 4 { a: ldexp(dy, b), b: ldexp_by_exponent(a, b, dy) }
        }
        /// The lesser. A NaN wins.
        Minimum = 13, "minimum" {
            floats: minimum(a, b), integers: int_minimum(a, b);
            gradient within 0 { a: share_if_least(a, b, dy), b: share_if_least(b, a, dy) }
        }
        /// The greater. A NaN wins.
        Maximum = 14, "maximum" {
            floats: maximum(a, b), integers: int_maximum(a, b);
            gradient within 0 { a: share_if_least(b, a, dy), b: share_if_least(a, b, dy) }
        }
        /// The lesser. A NaN loses.
        Fmin = 15, "fmin" {
            floats: fmin(a, b);
            gradient within 0 { a: fmin_by_first(a, b, dy), b: fmin_by_first(b, a, dy) }
        }
        /// The greater. A NaN loses.
        Fmax = 16, "fmax" {
            floats: fmax(a, b);
            gradient within 0 { a: fmax_by_first(a, b, dy), b: fmax_by_first(b, a, dy) }
        }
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
        Lerp = 31, "lerp" {
            floats: lerp(a, b, weight) { operands: 3, scalars: 1, relaxed_ulp: Some(4) };
            gradient within 2 { a: lerp_by_start(weight, dy), b: mul(dy, weight) }
        }
    }

    /// A comparison, whose result is one byte an element, 0 or 1. The numbers are fixed.
    pub enum BinaryCmpKind(operands: 2, gradients_from: 0) {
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

    /// An op on one operand, whose result has the same dtype. The numbers are fixed.
    pub enum UnaryKind(operands: 1, gradients_from: 64) {
        /// `-a`. Integers wrap.
        Neg = 0, "neg" {
            float_bits: flip_sign(a), any_sign: int_neg(a);
            gradient within 0 { a: neg(dy) }
        }
        /// The magnitude. A signed integer's minimum stays as it is.
        Abs = 1, "abs" {
            float_bits: clear_sign(a), integers: int_abs(a);
            gradient within 0 { a: abs_derivative(a, dy) }
        }
        /// The square root.
        Sqrt = 2, "sqrt" {
            floats: sqrt(a) { relaxed_ulp: Some(4), cost: 2 };
            gradient within 2 { a: sqrt_derivative(a, dy) }
        }
        /// `e^a`.
        Exp = 3, "exp" {
            floats: exp(a) { max_ulp: 2, relaxed_ulp: Some(16), cost: 3 };
            gradient within 8 { a: exp_derivative(a, dy) }
        }
        /// The natural logarithm.
        Log = 4, "log" {
            floats: log(a) { max_ulp: 4, relaxed_ulp: Some(16), cost: 4 };
            gradient within 0 { a: div(dy, a) }
        }
        /// The hyperbolic tangent.
        Tanh = 5, "tanh" {
            floats: tanh(a) { max_ulp: 4, relaxed_ulp: Some(16), cost: 4 };
            gradient within 16 { a: tanh_derivative(a, dy) }
        }
        /// `1 / (1 + e^-a)`.
        Sigmoid = 6, "sigmoid" {
            floats: sigmoid(a) { max_ulp: 4, relaxed_ulp: Some(16), cost: 4 };
            gradient within 16 { a: sigmoid_derivative(a, dy) }
        }
        /// `!a`.
        BitwiseNot = 7, "bitwise_not" { any_sign: not(a) }
    }

    /// A bit op on floats that hold integers. It casts both to i32 (f64 to i64), and casts the result back.
    pub enum FloatBitKind(operands: 2, gradients_from: 0) {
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
