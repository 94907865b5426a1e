use std::{fmt, ops};

use skudo_ops::{
    BinaryCmpKind,
    BinaryKind::{self, *},
    OpKind, PredicateKind, ReduceKind, RowKind, TernaryKind, UnaryKind,
};
use skudo_sku::{DType, Scalar};

use super::{RegionBuilder, Value};
use crate::axes::IntoAxes;

/// A [`Value`], or a number to make a constant of.
pub trait IntoValue<'a> {
    /// The value.
    fn into_value(self, region: &'a RegionBuilder) -> Value<'a>;
}

impl<'a> IntoValue<'a> for Value<'a> {
    fn into_value(self, _: &'a RegionBuilder) -> Self {
        self
    }
}

impl<'a, T: Into<Scalar>> IntoValue<'a> for T {
    fn into_value(self, region: &'a RegionBuilder) -> Value<'a> {
        region.constant(self)
    }
}

macro_rules! methods {
    (
        unary: $($unary:ident $unary_op:ident),*;
        tests: $($test:ident $test_op:ident),*;
        binary: $($binary:ident $kind:ident::$binary_op:ident),*;
        over axes: $($reducing:ident $reducing_kind:ident::$reducing_op:ident),*
    ) => {
        $(
            #[doc = concat!("[`", stringify!($reducing_kind), "::", stringify!($reducing_op), "`], over these axes.")]
            pub fn $reducing(self, axes: impl IntoAxes) -> Self {
                self.builder.apply_over($reducing_kind::$reducing_op, axes, &[self])
            }
        )*
        $(
            #[doc = concat!("[`UnaryKind::", stringify!($unary_op), "`].")]
            pub fn $unary(self) -> Self {
                self.unary(UnaryKind::$unary_op)
            }
        )*
        $(
            #[doc = concat!("[`PredicateKind::", stringify!($test_op), "`].")]
            pub fn $test(self) -> Self {
                self.unary(PredicateKind::$test_op)
            }
        )*
        $(
            #[doc = concat!("[`", stringify!($kind), "::", stringify!($binary_op), "`].")]
            pub fn $binary(self, other: impl IntoValue<'a>) -> Self {
                self.binary($kind::$binary_op, other)
            }
        )*
    };
}

impl<'a> Value<'a> {
    /// The dtype. Numbers have none until they meet a tensor or a cast, and nor has a step that failed.
    pub fn dtype(self) -> Option<DType> {
        self.builder.dtype(self.item)
    }

    /// The builder that it belongs to.
    pub fn builder(self) -> &'a RegionBuilder {
        self.builder
    }

    /// Any op on one operand.
    pub fn unary(self, op: impl Into<OpKind>) -> Self {
        self.builder.apply(op, &[self])
    }

    /// Any op on two operands: a [`BinaryKind`], a [`BinaryCmpKind`] or a [`BinaryOp`](skudo_ops::BinaryOp).
    pub fn binary(self, op: impl Into<OpKind>, other: impl IntoValue<'a>) -> Self {
        self.builder.apply(op, &[self, other.into_value(self.builder)])
    }

    /// Converts to a dtype, rounding once.
    pub fn cast(self, to: DType) -> Self {
        self.unary(OpKind::Cast(to))
    }

    /// The same bits as another dtype of that size.
    pub fn bitcast(self, to: DType) -> Self {
        self.unary(OpKind::Bitcast(to))
    }

    /// [`TernaryKind::Clamp`].
    pub fn clamp(self, low: impl IntoValue<'a>, high: impl IntoValue<'a>) -> Self {
        self.ternary(TernaryKind::Clamp, low, high)
    }

    /// [`TernaryKind::Fma`].
    pub fn fma(self, factor: impl IntoValue<'a>, addend: impl IntoValue<'a>) -> Self {
        self.ternary(TernaryKind::Fma, factor, addend)
    }

    fn ternary(self, op: impl Into<OpKind>, second: impl IntoValue<'a>, third: impl IntoValue<'a>) -> Self {
        self.builder.apply(op, &[self, second.into_value(self.builder), third.into_value(self.builder)])
    }

    /// `where`: `yes` where this mask is not zero, and `no` elsewhere.
    pub fn select(self, yes: impl IntoValue<'a>, no: impl IntoValue<'a>) -> Self {
        self.ternary(TernaryKind::Where, yes, no)
    }

    /// [`BinaryKind::Lerp`]. The weight is a number or a scalar.
    pub fn lerp(self, other: impl IntoValue<'a>, weight: impl IntoValue<'a>) -> Self {
        self.ternary(Lerp, other, weight)
    }

    /// [`ReduceKind::Var`] over these axes, divided by their count less `correction`.
    pub fn var(self, axes: impl IntoAxes, correction: impl IntoValue<'a>) -> Self {
        self.builder.apply_over(ReduceKind::Var, axes, &[self, correction.into_value(self.builder)])
    }

    /// [`RowKind::RmsNorm`], along the last axis.
    pub fn rms_norm(self, weight: impl IntoValue<'a>, eps: impl IntoValue<'a>) -> Self {
        self.ternary(RowKind::RmsNorm, weight, eps)
    }

    /// [`RowKind::LayerNorm`], along the last axis.
    pub fn layer_norm(
        self,
        weight: impl IntoValue<'a>,
        bias: impl IntoValue<'a>,
        eps: impl IntoValue<'a>,
    ) -> Self {
        let builder = self.builder;
        builder.apply(
            RowKind::LayerNorm,
            &[self, weight.into_value(builder), bias.into_value(builder), eps.into_value(builder)],
        )
    }

    methods! {
        unary: abs Abs, sqrt Sqrt, exp Exp, log Log, tanh Tanh, sigmoid Sigmoid, count_ones CountOnes,
            leading_zeros LeadingZeros, trailing_zeros TrailingZeros, floor Floor, ceil Ceil, trunc Trunc,
            round Round, sign Sign, relu Relu, rsqrt Rsqrt, exp2 Exp2, expm1 Expm1, log2 Log2, log10 Log10,
            log1p Log1p, sin Sin, cos Cos, tan Tan, asin Asin, acos Acos, atan Atan, sinh Sinh, cosh Cosh,
            asinh Asinh, acosh Acosh, atanh Atanh, erf Erf, erfc Erfc, gelu Gelu, gelu_tanh GeluTanh,
            silu Silu, softplus Softplus, logical_not LogicalNot;
        tests: is_nan IsNan, is_inf IsInf, is_finite IsFinite;
        binary: pow BinaryKind::Pow, minimum BinaryKind::Minimum, maximum BinaryKind::Maximum,
            eq BinaryCmpKind::Eq, ne BinaryCmpKind::Ne, gt BinaryCmpKind::Gt, ge BinaryCmpKind::Ge,
            lt BinaryCmpKind::Lt, le BinaryCmpKind::Le;
        over axes: sum ReduceKind::Sum, mean ReduceKind::Mean, prod ReduceKind::Prod, amax ReduceKind::Amax,
            amin ReduceKind::Amin, argmax ReduceKind::Argmax, argmin ReduceKind::Argmin, any ReduceKind::Any,
            all ReduceKind::All, logsumexp ReduceKind::Logsumexp, softmax RowKind::Softmax,
            log_softmax RowKind::LogSoftmax
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident: $op:ident $(, on bool $on_bool:ident)?;)*) => {$(
        impl<'a, Other: IntoValue<'a>> ops::$trait<Other> for Value<'a> {
            type Output = Self;

            fn $method(self, other: Other) -> Self {
                $(if self.dtype() == Some(DType::Bool) {
                    return self.binary($on_bool, other);
                })?
                self.binary($op, other)
            }
        }

        operators!(@number f64, $trait $method);
        operators!(@number i64, $trait $method);
    )*};
    (@number $number:ty, $trait:ident $method:ident) => {
        impl<'a> ops::$trait<Value<'a>> for $number {
            type Output = Value<'a>;

            fn $method(self, other: Value<'a>) -> Value<'a> {
                ops::$trait::$method(other.builder.constant(self), other)
            }
        }
    };
}

operators! {
    Add add: Add;
    Sub sub: Sub;
    Mul mul: Mul;
    Div div: Div;
    Rem rem: Remainder;
    Shl shl: BitwiseLeftShift;
    Shr shr: BitwiseRightShift;
    BitAnd bitand: BitwiseAnd, on bool LogicalAnd;
    BitOr bitor: BitwiseOr, on bool LogicalOr;
    BitXor bitxor: BitwiseXor, on bool LogicalXor;
}

impl ops::Neg for Value<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary(UnaryKind::Neg)
    }
}

impl ops::Not for Value<'_> {
    type Output = Self;

    fn not(self) -> Self {
        if self.dtype() == Some(DType::Bool) { self.logical_not() } else { self.unary(UnaryKind::BitwiseNot) }
    }
}

impl fmt::Debug for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Value").field(&self.dtype()).finish()
    }
}
