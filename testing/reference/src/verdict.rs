use std::fmt;

use skudo_ops::{BinaryKind, OpKind, UnaryKind};
use skudo_sku::{DType, KernelSku, Scalar};

use crate::{cast, expected, function, gradient::is_specified, gradient_terms};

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
    is_unary: bool,
    /// For a gradient, whether the term is for `da`, and `dy`.
    term: Option<(bool, f64)>,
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
        if let Some(OpKind::Bitcast(_)) = self.op {
            return if got == a {
                Ok(0)
            } else {
                Err(self.mismatch([Scalar::from_bits(a, dtype); 2], got, Some(a)))
            };
        }
        self.check(Scalar::from_bits(a, dtype), Scalar::from_bits(b, dtype), got)
    }

    /// As [`check_bits`](Self::check_bits), given the values that the kernel holds.
    pub fn check(&self, a: Scalar, b: Scalar, got: u64) -> Result<u64, Mismatch> {
        let dtype = self.sku.dtype.output;
        if let (Some(OpKind::Bitcast(_)), Ok(bits)) = (self.op, a.to_bits(self.sku.dtype.input)) {
            return self.check_bits(bits, bits, got);
        }
        let want = self.op.and_then(|op| expected(op, self.sku.dtype.input, a, b, self.weight));
        let steps = want.and_then(|want| steps_apart(got, want, dtype));
        let within_bound = steps.filter(|&steps| steps <= self.allowed(a, b));
        let flushed = || (self.sku.may_flush && self.flushing_explains(a, b, got)).then_some(0);
        let faded = || want.filter(|&want| self.is_a_faded_tail(got, want)).map(|_| 0);
        within_bound.or_else(faded).or_else(flushed).ok_or_else(|| self.mismatch([a, b], got, want))
    }

    /// Checks a gradient SKU's terms for `da` and then any `db`, given the bits of `a`, `b` and `dy`. Returns the
    /// most steps that one is off, or `None` where the SKU promises no bound. A zero may have either sign.
    pub fn check_terms(&self, operands: [u64; 3], got: &[u64]) -> Result<Option<u64>, Mismatch> {
        let dtype = self.sku.dtype.input;
        let value = |bits| Scalar::from_bits(bits, dtype).to_f64();
        let [a, b, dy] = operands.map(value);
        let mismatch = |side: usize, want| Mismatch {
            term: Some((side == 0, dy)),
            ..self.mismatch([a.into(), b.into()], got[side], want)
        };
        use skudo_ops::GradientKind::{Gelu, GeluTanh, Silu};
        let Some(OpKind::Gradient(kind)) = self.op else { return Err(mismatch(0, None)) };
        let weight = if dtype == DType::F64 { self.weight } else { f64::from(self.weight as f32) };
        let values = [a, if kind.op().operands() == 1 { 0.0 } else { b }, dy];
        let is_tiny = |x: f64| is_subnormal(x.into(), dtype);
        if !is_specified(kind, values) || (self.sku.may_flush && values.into_iter().any(is_tiny)) {
            return Ok(None);
        }
        let (terms, mut worst) = (gradient_terms(kind, values, weight).ok_or_else(|| mismatch(0, None))?, 0);
        for (side, (term, &got)) in terms.into_iter().zip(got).enumerate() {
            let want = cast::expected(term.into(), dtype).ok_or_else(|| mismatch(side, None))?;
            // A term may also be flushed where its error takes it under the least normal number.
            if value(got) == 0.0 && (value(want) == 0.0 || (self.sku.may_flush && is_tiny(term / 2.0))) {
                continue;
            }
            // Where a gate's slope passes through zero, its error counts in ulps of `dy`.
            if matches!(kind, Gelu | GeluTanh | Silu) && (-2.0..0.0).contains(&a) && side == 0 {
                let size = cast::expected(dy.abs().into(), dtype).unwrap_or(1).max(1);
                let steps =
                    ((value(got) - value(want)).abs() / (value(size) - value(size - 1))).ceil() as u64;
                if steps <= self.sku.max_ulp.into() && !value(got).is_nan() {
                    worst = worst.max(steps);
                    continue;
                }
            }
            // A bf16 term that is a subnormal f32 is rounded twice.
            let allowed = self.sku.max_ulp.max(u8::from(dtype == DType::BF16 && is_tiny(term)));
            let steps = steps_apart(got, want, dtype).filter(|&steps| steps <= allowed.into());
            worst = worst.max(steps.ok_or_else(|| mismatch(side, Some(want)))?);
        }
        Ok(Some(worst))
    }

    /// A gate's result that is under 1,024 times the least normal number may be off by that number.
    fn is_a_faded_tail(&self, got: u64, want: u64) -> bool {
        use UnaryKind::{Gelu, GeluTanh, Silu};
        let (dtype, least) = (self.sku.dtype.output, least_normal(self.sku.dtype.output));
        let [got, want] = [got, want].map(|bits| Scalar::from_bits(bits, dtype).to_f64());
        let is_near =
            want.abs() < 1024.0 * least && (got - want).abs() <= least && got.signum() == want.signum();
        is_near && matches!(self.op, Some(OpKind::Unary(Gelu | GeluTanh | Silu)))
    }

    fn mismatch(&self, operands: [Scalar; 2], got: u64, want: Option<u64>) -> Mismatch {
        let is_unary = self.op.is_some_and(|op| op.operands() == 1);
        Mismatch { operands, is_unary, term: None, got, want, dtype: self.sku.dtype.output }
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
        let (a, b) = (a.to_f64(), b.to_f64());
        let is_special = |x: f64| x == 0.0 || !x.is_finite();
        let exact = match self.op {
            Some(OpKind::Binary(_)) if is_special(a) || is_special(b) => true,
            Some(OpKind::Binary(BinaryKind::FloorDivide)) => {
                (a / b).abs() < 2f64.powi(if self.sku.scalar == DType::F64 { 51 } else { 22 })
            }
            Some(OpKind::Binary(BinaryKind::Pow)) => a.abs() == 1.0,
            // The limits that are whole numbers, such as cos(0) and erf(inf).
            Some(OpKind::Unary(kind)) if is_special(a) => {
                function(kind).is_some_and(|function| function(a).trunc() == function(a))
            }
            _ => false,
        };
        if exact { 0 } else { self.sku.max_ulp.into() }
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
        let mut what = if self.is_unary { format!("({a})") } else { format!("({a}, {b})") };
        if let Some((is_da, dy)) = self.term {
            what = format!("{} of {what} with dy {dy:?}", if is_da { "da" } else { "db" });
        }
        match self.want {
            Some(want) => {
                write!(f, "{what} gave {}, but should give {}", show(self.got), show(want))
            }
            None => write!(f, "the reference does not know this op"),
        }
    }
}

#[cfg(test)]
mod tests {
    use skudo_ops::{GradientKind, skus};

    use super::*;

    fn f32_checker(op: OpKind, device: &str) -> Checker {
        let sku = skus().iter().find(|(kind, sku)| (*kind, sku.spec.dtype) == (op, DType::F32));
        Checker::new(&sku.unwrap().1.on(device.parse().unwrap()), 0.0)
    }

    fn accepts(device: &str, [a, b, got]: [f32; 3]) -> bool {
        let [a, b, got] = [a, b, got].map(|x| x.to_bits().into());
        f32_checker(BinaryKind::Mul.into(), device).check_bits(a, b, got).is_ok()
    }

    #[test]
    fn a_term_is_held_to_its_bound_wherever_it_is_specified() {
        let checker = f32_checker(GradientKind::Div.into(), "cpu");
        let verdict = |b: f32, got: f32| {
            let bits = |x: f32| x.to_bits().into();
            checker.check_terms([3.0, b, 1.0].map(bits), &[1.0 / b, got].map(bits)).ok()
        };
        assert_eq!(verdict(2.0, (-0.75f32).next_up()), Some(Some(1)));
        assert_eq!([verdict(2.0, -0.7501), verdict(2.0, 0.75), verdict(0.0, 0.0)], [None; 3]);
        assert_eq!([verdict(1e-30, 0.0), verdict(f32::NAN, 0.0)], [None, Some(None)]);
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
