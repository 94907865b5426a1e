//! Computes in f64. That has over twice the precision of f32, so one operation rounded twice equals it rounded once.

use std::cmp::{max_by, min_by};

use skudo_ops::BinaryKind::{self, *};
use skudo_sku::{DType, Scalar};

pub fn expected(kind: BinaryKind, dtype: DType, a: f64, b: f64, weight: f64) -> Option<u64> {
    let step = |x: f64| if dtype == DType::F64 { x } else { f64::from(x as f32) };
    let value = match kind {
        Add => step(a + b),
        Sub => step(a - b),
        Mul => step(a * b),
        Div => step(a / b),
        FloorDivide => floor_divide(a, b),
        Mod if a % b == 0.0 => 0f64.copysign(b),
        Mod if (a % b < 0.0) != (b < 0.0) => step(a % b + b),
        Mod | Remainder => a % b,
        Pow => pxfm::f_pow(a, b),
        Atan2 => pxfm::f_atan2(a, b),
        Hypot => pxfm::f_hypot(a, b),
        Copysign => a.copysign(b),
        Nextafter => return nextafter(dtype, a, b),
        Ldexp if b.trunc() != b => f64::NAN,
        Ldexp => libm::ldexp(a, b as i32),
        Minimum | Maximum if a.is_nan() || b.is_nan() => f64::NAN,
        Fmin | Fmax if a.is_nan() => b,
        Fmin | Fmax if b.is_nan() => a,
        Minimum | Fmin => min_by(a, b, f64::total_cmp),
        Maximum | Fmax => max_by(a, b, f64::total_cmp),
        Lerp if step(weight).abs() < 0.5 => step(a + step(step(weight) * step(b - a))),
        Lerp => step(b - step(step(b - a) * step(1.0 - step(weight)))),
        _ => return None,
    };
    Scalar::Float(value).to_bits(dtype).ok()
}

/// Divides the significands as integers, so that nothing is rounded before the floor.
pub fn floor_divide(a: f64, b: f64) -> f64 {
    let quotient = a / b;
    if b == 0.0 || a == 0.0 || quotient.is_nan() {
        quotient
    } else if a.is_infinite() {
        f64::NAN
    } else if a.abs() < b.abs() {
        if quotient.is_sign_negative() { -1.0 } else { 0.0 }
    } else {
        let ((a, a_exponent), (b, b_exponent)) = (libm::frexp(a * b.signum()), libm::frexp(b.abs()));
        let whole = |fraction: f64| libm::ldexp(fraction, 53) as i128;
        match a_exponent - b_exponent {
            shift @ ..=70 => (whole(a) << shift).div_euclid(whole(b)) as f64,
            _ => quotient,
        }
    }
}

/// Of the two values whose bits are next to those of `a`, takes the one on the side of `b`.
fn nextafter(dtype: DType, a: f64, b: f64) -> Option<u64> {
    let bits = |x: f64| Scalar::Float(x).to_bits(dtype).ok();
    if a.is_nan() || b.is_nan() {
        bits(f64::NAN)
    } else if a == b {
        bits(b)
    } else if a == 0.0 {
        Some(bits(0f64.copysign(b))? + 1)
    } else if (b > a) == (a > 0.0) {
        Some(bits(a)? + 1)
    } else {
        Some(bits(a)? - 1)
    }
}
