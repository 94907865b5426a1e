use skudo_ops::UnaryKind::{self, *};
use skudo_sku::{DType, Scalar};

use crate::cast;

pub fn expected(kind: UnaryKind, dtype: DType, a: Scalar) -> Option<u64> {
    let result = match (kind, a) {
        (Neg, Scalar::Int(a)) => Scalar::Int(-a),
        (Abs, Scalar::Int(a)) => Scalar::Int(a.abs()),
        (BitwiseNot, Scalar::Int(a)) => Scalar::Int(-1 - a),
        (Neg, Scalar::Float(a)) => Scalar::Float(-a),
        (Abs, Scalar::Float(a)) => a.abs().into(),
        (Sqrt, Scalar::Float(a)) => a.sqrt().into(),
        (Exp, Scalar::Float(a)) => pxfm::f_exp(a).into(),
        (Log, Scalar::Float(a)) => pxfm::f_log(a).into(),
        (Tanh, Scalar::Float(a)) => pxfm::f_tanh(a).into(),
        (Sigmoid, Scalar::Float(a)) => pxfm::f_logistic(a).into(),
        _ => return None,
    };
    cast::expected(result, dtype)
}
