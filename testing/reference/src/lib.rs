//! What every op should return, one element at a time, for tests and `skudo check` to compare with.
//!
//! This is skudo's one deliberate second implementation. It is slow and obvious, rests on `std` and
//! correctly rounded maths, and shares no formula with the kernels.

mod activations;
mod cast;
mod evaluate;
mod float;
mod gradient;
mod int;
mod matmul;
mod op_samples;
mod reduce;
mod samples;
mod ternary;
mod unary;
mod unbounded;
mod verdict;

use std::cmp::Ordering::{self, Equal, Greater, Less};

pub use evaluate::evaluate;
pub use gradient::gradient_terms;
pub use matmul::matmul;
pub use op_samples::{gradient_samples, samples_for};
pub use reduce::{EPS, check_row, in_order, reduced, row_sample};
pub use samples::{everyday, pairs};
use skudo_ops::{BinaryCmpKind, OpKind};
use skudo_sku::{DType, Scalar};
pub use ternary::{check_ternary, ternary_samples};
pub use unary::{function, test};
pub use verdict::{Checker, Mismatch, is_subnormal, steps_apart};

/// The bits of the correctly rounded result, or `None` if the reference lacks the op on this dtype.
/// An op on one operand ignores `b`.
pub fn expected(op: OpKind, dtype: DType, a: Scalar, b: Scalar, weight: f64) -> Option<u64> {
    match (op, a, b) {
        (OpKind::Binary(kind), Scalar::Float(a), Scalar::Float(b)) => {
            float::expected(kind, dtype, a, b, weight)
        }
        (OpKind::Binary(kind), Scalar::Int(a), Scalar::Int(b)) => int::expected(kind, dtype, a, b),
        (OpKind::Compare(kind), Scalar::Float(a), Scalar::Float(b)) => compare(kind, a.partial_cmp(&b)),
        (OpKind::Compare(kind), Scalar::Int(a), Scalar::Int(b)) => compare(kind, Some(a.cmp(&b))),
        (OpKind::Unary(kind), ..) => unary::expected(kind, dtype, a),
        (OpKind::Predicate(kind), ..) => unary::test(kind, a.to_f64()),
        (OpKind::Cast(to), ..) if to == dtype && a.to_f64().is_infinite() && to.minifloat().is_some() => {
            // A copy does not saturate. The infinity follows the largest finite value.
            cast::expected(a, to).map(|largest| largest + 1)
        }
        (OpKind::FloatBit(kind), ..) => cast::float_bit_op(kind, dtype, [a, b]),
        (OpKind::Cast(to), ..) => cast::expected(a, to),
        (OpKind::Lowered(op), ..) => expected(op.lower(dtype), dtype, a, b, weight),
        _ => None,
    }
}

fn compare(kind: BinaryCmpKind, order: Option<Ordering>) -> Option<u64> {
    Some(u64::from(match kind {
        BinaryCmpKind::Eq => order == Some(Equal),
        BinaryCmpKind::Ne => order != Some(Equal),
        BinaryCmpKind::Gt => order == Some(Greater),
        BinaryCmpKind::Ge => matches!(order, Some(Greater | Equal)),
        BinaryCmpKind::Lt => order == Some(Less),
        BinaryCmpKind::Le => matches!(order, Some(Less | Equal)),
        _ => return None,
    }))
}
