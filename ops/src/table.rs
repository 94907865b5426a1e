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
        /// Whether it is false.
        LogicalNot = 8, "logical_not" { bools: logical_not(a) }
        /// How many bits are set.
        CountOnes = 9, "count_ones" { any_sign: count_ones(a) }
        /// How many clear bits lie above the highest set one.
        LeadingZeros = 10, "leading_zeros" { any_sign: leading_zeros(a) }
        /// How many clear bits lie below the lowest set one.
        TrailingZeros = 11, "trailing_zeros" { any_sign: trailing_zeros(a) }
        /// The greatest whole number that is no greater.
        Floor = 12, "floor" {
            floats: floor(a);
            gradient within 0 {}
        }
        /// The least whole number that is no less.
        Ceil = 13, "ceil" {
            floats: ceil(a);
            gradient within 0 {}
        }
        /// The whole part.
        Trunc = 14, "trunc" {
            floats: trunc(a);
            gradient within 0 {}
        }
        /// The nearest whole number, with ties to even.
        Round = 15, "round" {
            floats: round(a);
            gradient within 0 {}
        }
        /// -1 or 1. A zero or a NaN stays as it is.
        Sign = 16, "sign" {
            floats: sign(a), integers: int_sign(a);
            gradient within 0 {}
        }
        /// `maximum(a, 0)`.
        Relu = 17, "relu" {
            floats: relu(a), integers: int_relu(a);
            gradient within 0 { a: relu_derivative(a, dy) }
        }
        /// `1 / sqrt(a)`.
        Rsqrt = 18, "rsqrt" {
            floats: rsqrt(a) { max_ulp: 2, relaxed_ulp: Some(16), cost: 2 };
            gradient within 4 { a: rsqrt_derivative(a, dy) }
        }
        /// `2^a`.
        Exp2 = 19, "exp2" {
            costly: exp2(a) { max_ulp: 2, relaxed_ulp: Some(16), cost: 3 };
            gradient within 8 { a: exp2_derivative(a, dy) }
        }
        /// `e^a - 1`.
        Expm1 = 20, "expm1" {
            costly: expm1(a) { max_ulp: 4, relaxed_ulp: Some(32), cost: 4 };
            gradient within 8 { a: exp_derivative(a, dy) }
        }
        /// The logarithm to base 2.
        Log2 = 21, "log2" {
            costly: log2(a) { max_ulp: 4, relaxed_ulp: Some(32), cost: 4 };
            gradient within 4 { a: log2_derivative(a, dy) }
        }
        /// The logarithm to base 10.
        Log10 = 22, "log10" {
            costly: log10(a) { max_ulp: 4, relaxed_ulp: Some(32), cost: 4 };
            gradient within 4 { a: log10_derivative(a, dy) }
        }
        /// `log(1 + a)`.
        Log1p = 23, "log1p" {
            costly: log1p(a) { max_ulp: 4, relaxed_ulp: Some(32), cost: 5 };
            gradient within 2 { a: log1p_derivative(a, dy) }
        }
        /// The sine.
        Sin = 24, "sin" {
            costly: sin(a) { max_ulp: 4, relaxed_ulp: Some(32), cost: 4 };
            gradient within 8 { a: sin_derivative(a, dy) }
        }
        /// The cosine.
        Cos = 25, "cos" {
            costly: cos(a) { max_ulp: 4, relaxed_ulp: Some(32), cost: 4 };
            gradient within 8 { a: cos_derivative(a, dy) }
        }
        /// The tangent.
        Tan = 26, "tan" {
            costly: tan(a) { max_ulp: 4, relaxed_ulp: Some(32), cost: 5 };
            gradient within 16 { a: tan_derivative(a, dy) }
        }
        /// The arcsine.
        Asin = 27, "asin" {
            costly: asin(a) { max_ulp: 4, relaxed_ulp: Some(32), cost: 4 };
            gradient within 4 { a: asin_derivative(a, dy) }
        }
        /// The arccosine.
        Acos = 28, "acos" {
            costly: acos(a) { max_ulp: 4, relaxed_ulp: Some(32), cost: 4 };
            gradient within 4 { a: acos_derivative(a, dy) }
        }
        /// The arctangent.
        Atan = 29, "atan" {
            costly: atan(a) { max_ulp: 4, relaxed_ulp: Some(32), cost: 5 };
            gradient within 4 { a: atan_derivative(a, dy) }
        }
        /// The hyperbolic sine.
        Sinh = 30, "sinh" {
            costly: sinh(a) { max_ulp: 4, relaxed_ulp: Some(32), cost: 5 };
            gradient within 8 { a: sinh_derivative(a, dy) }
        }
        /// The hyperbolic cosine.
        Cosh = 31, "cosh" {
            costly: cosh(a) { max_ulp: 4, relaxed_ulp: Some(32), cost: 5 };
            gradient within 8 { a: cosh_derivative(a, dy) }
        }
        /// The inverse of the hyperbolic sine.
        Asinh = 32, "asinh" {
            costly: asinh(a) { max_ulp: 4, relaxed_ulp: Some(32), cost: 8 };
            gradient within 4 { a: asinh_derivative(a, dy) }
        }
        /// The inverse of the hyperbolic cosine.
        Acosh = 33, "acosh" {
            costly: acosh(a) { max_ulp: 4, relaxed_ulp: Some(32), cost: 8 };
            gradient within 8 { a: acosh_derivative(a, dy) }
        }
        /// The inverse of the hyperbolic tangent.
        Atanh = 34, "atanh" {
            costly: atanh(a) { max_ulp: 4, relaxed_ulp: Some(32), cost: 8 };
            gradient within 4 { a: atanh_derivative(a, dy) }
        }
        /// The error function.
        Erf = 35, "erf" {
            costly: erf(a) { max_ulp: 4, relaxed_ulp: Some(32), cost: 5 };
            gradient within 8 { a: erf_derivative(a, dy) }
        }
        /// `1 - erf(a)`.
        Erfc = 36, "erfc" {
            costly: erfc(a) { max_ulp: 8, relaxed_ulp: Some(64), cost: 7 };
            gradient within 8 { a: erfc_derivative(a, dy) }
        }
        /// `a` times the normal distribution's share below `a`.
        Gelu = 37, "gelu" {
            costly: gelu(a) { max_ulp: 16, relaxed_ulp: Some(64), cost: 7 };
            gradient within 16 { a: gelu_derivative(a, dy) }
        }
        /// The approximation of that by a tanh.
        GeluTanh = 38, "gelu_tanh" {
            costly: gelu_tanh(a) { max_ulp: 16, relaxed_ulp: Some(64), cost: 6 };
            gradient within 16 { a: gelu_tanh_derivative(a, dy) }
        }
        /// `a * sigmoid(a)`.
        Silu = 39, "silu" {
            costly: silu(a) { max_ulp: 16, relaxed_ulp: Some(64), cost: 4 };
            gradient within 16 { a: silu_derivative(a, dy) }
        }
        /// `log(1 + e^a)`.
        Softplus = 40, "softplus" {
            costly: softplus(a) { max_ulp: 16, relaxed_ulp: Some(64), cost: 5 };
            gradient within 16 { a: softplus_derivative(a, dy) }
        }
    }

    /// A test of one float, whose result is a bool. The numbers are fixed.
    pub enum PredicateKind(operands: 1, gradients_from: 0) {
        /// Whether it is a NaN.
        IsNan = 0, "is_nan" { float_tests: is_nan(a) }
        /// Whether it is an infinity.
        IsInf = 1, "is_inf" { float_tests: is_inf(a) }
        /// Whether it is neither.
        IsFinite = 2, "is_finite" { float_tests: is_finite(a) }
    }

    /// An op on three operands. The numbers are fixed.
    pub enum TernaryKind(operands: 3, gradients_from: 0) {
        /// The second operand where the first, a bool, is true, and the third elsewhere.
        Where = 0, "where" {}
        /// `minimum(maximum(a, b), c)`.
        Clamp = 1, "clamp" {}
        /// `a * b + c`, rounded once to f32, or to f64 for f64.
        Fma = 2, "fma" { three_floats: fma(a, b, c) }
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

op_table! { @enum
    /// A product of 8-bit matrices, with exact i32 sums that wrap. A SKU's dtype is that of `a`. The numbers are fixed.
    WideMatmulKind {
        /// `b` holds i8s.
        ByI8 = 1, "wide_matmul_i8";
        /// `b` holds u8s.
        ByU8 = 2, "wide_matmul_u8";
    }
}
