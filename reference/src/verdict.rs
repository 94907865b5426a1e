use std::fmt;

use skudo_ops::{BinaryKind, OpKind};
use skudo_sku::{DType, KernelSku, Scalar};

use crate::expected;

/// Holds one SKU's results to its stated bound.
#[derive(Clone, Copy, Debug)]
pub struct Checker {
    sku: KernelSku,
    op: Option<OpKind>,
    weight: f64,
}

/// A result that is further from the reference than its SKU allows.
#[derive(Clone, Copy, Debug)]
pub struct Mismatch {
    operands: [Scalar; 2],
    got: u64,
    want: Option<u64>,
    dtype: DType,
}

impl Checker {
    /// Only lerp reads `weight`.
    pub fn new(sku: &KernelSku, weight: f64) -> Self {
        Self { sku: *sku, op: OpKind::of(sku), weight }
    }

    /// Checks the bits of one result, given the bits of its operands. Returns the steps that it is off.
    pub fn check_bits(&self, a: u64, b: u64, got: u64) -> Result<u64, Mismatch> {
        let dtype = self.sku.dtype.input;
        self.check(Scalar::from_bits(a, dtype), Scalar::from_bits(b, dtype), got)
    }

    /// As [`check_bits`](Self::check_bits), given the values that the kernel holds.
    pub fn check(&self, a: Scalar, b: Scalar, got: u64) -> Result<u64, Mismatch> {
        let dtype = self.sku.dtype.output;
        let want = self.op.and_then(|op| expected(op, self.sku.dtype.input, a, b, self.weight));
        let steps = want.and_then(|want| steps_apart(got, want, dtype));
        steps.filter(|&steps| steps <= self.allowed(a, b)).ok_or(Mismatch {
            operands: [a, b],
            got,
            want,
            dtype,
        })
    }

    /// The stated bound, except where an inexact op promises an exact result.
    fn allowed(&self, a: Scalar, b: Scalar) -> u64 {
        let (Some(OpKind::Binary(kind)), Scalar::Float(a), Scalar::Float(b)) = (self.op, a, b) else {
            return 0;
        };
        let special = [a, b].iter().any(|x| *x == 0.0 || !x.is_finite());
        let exact = match kind {
            BinaryKind::FloorDivide => {
                (a / b).abs() < 2f64.powi(if self.sku.scalar == DType::F64 { 51 } else { 22 })
            }
            BinaryKind::Pow => a.abs() == 1.0,
            _ => false,
        };
        if exact || special { 0 } else { self.sku.max_ulp.into() }
    }
}

/// Representable steps between two results, or `None` if they differ in sign or only one is a NaN.
pub fn steps_apart(got: u64, want: u64, dtype: DType) -> Option<u64> {
    match (Scalar::from_bits(got, dtype), Scalar::from_bits(want, dtype)) {
        (Scalar::Float(x), Scalar::Float(y)) if x.is_nan() || y.is_nan() => {
            (x.is_nan() == y.is_nan()).then_some(0)
        }
        (Scalar::Float(x), Scalar::Float(y)) if x.is_sign_negative() != y.is_sign_negative() => None,
        _ => Some(got.abs_diff(want)),
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let show = |bits: u64| format!("{} ({bits:#x})", Scalar::from_bits(bits, self.dtype));
        let [a, b] = self.operands;
        match self.want {
            Some(want) => write!(f, "({a}, {b}) gave {}, but should give {}", show(self.got), show(want)),
            None => write!(f, "the reference does not know this op"),
        }
    }
}
