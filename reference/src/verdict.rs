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
        let within_bound = steps.filter(|&steps| steps <= self.allowed(a, b));
        let flushed = || (self.sku.may_flush && self.flushing_explains(a, b, got)).then_some(0);
        within_bound.or_else(flushed).ok_or(Mismatch { operands: [a, b], got, want, dtype })
    }

    /// Whether `got` is right once some subnormal operand, or the result, is taken for a zero of its sign.
    fn flushing_explains(&self, a: Scalar, b: Scalar, got: u64) -> bool {
        let dtype = self.sku.dtype.output;
        let (least_normal, value) = (least_normal(dtype), |bits| Scalar::from_bits(bits, dtype).to_f64());
        let readings =
            |x: Scalar| [x, if is_subnormal(x, dtype) { 0f64.copysign(x.to_f64()).into() } else { x }];
        let explains = |a: Scalar, b: Scalar| {
            let Some(want) = self.op.and_then(|op| expected(op, dtype, a, b, self.weight)) else {
                return false;
            };
            let within_bound =
                |result| steps_apart(result, want, dtype).is_some_and(|steps| steps <= self.allowed(a, b));
            // The kernel's own result may be subnormal where the correctly rounded one is not.
            let largest_flushed =
                Scalar::Float(least_normal.copysign(value(got))).to_bits(dtype).map_or(0, |bits| bits - 1);
            let tiny = value(want).abs() <= least_normal && steps_apart(got, want, dtype).is_some();
            // Lerp's difference, product and sum may each be flushed.
            let lerp_slack = (2.0 + self.weight.abs()) * least_normal;
            within_bound(got)
                || (value(got) == 0.0 && (tiny || within_bound(largest_flushed)))
                || (self.op == Some(BinaryKind::Lerp.into())
                    && (value(got) - value(want)).abs() <= lerp_slack)
        };
        readings(a).into_iter().any(|a| readings(b).into_iter().any(|b| explains(a, b)))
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

/// Whether a number is subnormal in the float type that `dtype` is computed in.
pub fn is_subnormal(number: Scalar, dtype: DType) -> bool {
    number.to_f64() != 0.0 && number.to_f64().abs() < least_normal(dtype)
}

fn least_normal(dtype: DType) -> f64 {
    if dtype == DType::F64 { f64::MIN_POSITIVE } else { f32::MIN_POSITIVE.into() }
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

#[cfg(test)]
mod tests {
    use skudo_ops::record::Recipe;

    use super::*;

    fn accepts(device: &str, [a, b, got]: [f32; 3]) -> bool {
        let mut variants = Recipe::all().iter().map(|recipe| recipe.variant);
        let mul =
            variants.find(|variant| (variant.op, variant.dtype) == (BinaryKind::Mul.into(), DType::F32));
        let [a, b, got] = [a, b, got].map(|x| x.to_bits().into());
        Checker::new(&mul.unwrap().sku(device.parse().unwrap()), 0.0).check_bits(a, b, got).is_ok()
    }

    #[test]
    fn only_wgpu_may_flush_and_only_to_a_zero_of_the_right_sign() {
        for flushed in [[1e-40, 1e30, 0.0], [-1e-20, 1e-20, -0.0]] {
            assert!(accepts("wgpu", flushed) && !accepts("cpu", flushed), "{flushed:?}");
        }
        for wrong in [[1e-40, 1e30, 1.0], [-1e-20, 1e-20, 0.0], [1e-10, 1e-10, 0.0], [1e-40, 1.0, f32::NAN]] {
            assert!(!accepts("wgpu", wrong), "{wrong:?}");
        }
    }
}
