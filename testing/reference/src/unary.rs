use pxfm::*;
use skudo_ops::{
    PredicateKind,
    UnaryKind::{self, *},
};
use skudo_sku::{DType, Scalar};

use crate::{activations, cast};

pub fn expected(kind: UnaryKind, dtype: DType, a: Scalar) -> Option<u64> {
    let Scalar::Int(a) = a else { return cast::expected(function(kind)?(a.to_f64()).into(), dtype) };
    let bits = dtype.truncate(a as u64);
    let result = match kind {
        Neg => -a,
        Abs => a.abs(),
        Sign => a.signum(),
        Relu => a.max(0),
        BitwiseNot => -1 - a,
        LogicalNot => (a == 0).into(),
        CountOnes => bits.count_ones().into(),
        LeadingZeros => (bits.leading_zeros() + dtype.bits() - 64).into(),
        TrailingZeros => bits.trailing_zeros().min(dtype.bits()).into(),
        _ => return None,
    };
    cast::expected(Scalar::Int(result), dtype)
}

/// An op on f64s. All are correctly rounded but the activations, which are within about 2 ulp.
pub fn function(kind: UnaryKind) -> Option<fn(f64) -> f64> {
    Some(match kind {
        Neg => |x| -x,
        Abs => f64::abs,
        Sqrt => f64::sqrt,
        Floor => f64::floor,
        Ceil => f64::ceil,
        Trunc => f64::trunc,
        Round => f64::round_ties_even,
        Sign => |x| if x == 0.0 { x } else { x.signum() },
        Relu => |x| if x <= 0.0 { 0.0 } else { x },
        Rsqrt => f_rsqrt,
        Exp => f_exp,
        Exp2 => f_exp2,
        Expm1 => f_expm1,
        Log => f_log,
        Log2 => f_log2,
        Log10 => f_log10,
        Log1p => f_log1p,
        Sin => f_sin,
        Cos => f_cos,
        Tan => f_tan,
        Asin => f_asin,
        Acos => f_acos,
        Atan => f_atan,
        Sinh => f_sinh,
        Cosh => f_cosh,
        Tanh => f_tanh,
        Asinh => f_asinh,
        Acosh => f_acosh,
        Atanh => f_atanh,
        Erf => f_erf,
        Erfc => f_erfc,
        Sigmoid => f_logistic,
        Gelu => activations::gelu,
        GeluTanh => activations::gelu_tanh,
        Silu => activations::silu,
        Softplus => |x| x.max(0.0) + f_log1p(f_exp(-x.abs())),
        _ => return None,
    })
}

/// A test of a float, as 0 or 1.
#[inline]
pub fn test(kind: PredicateKind, a: f64) -> Option<u64> {
    Some(u64::from(match kind {
        PredicateKind::IsNan => a.is_nan(),
        PredicateKind::IsInf => a.is_infinite(),
        PredicateKind::IsFinite => a.is_finite(),
        _ => return None,
    }))
}
