//! Textbook derivatives, in f64.

use std::f64::consts::LN_2;

use pxfm::{f_cosh, f_exp, f_log, f_logistic, f_pow};
use skudo_ops::GradientKind::{self, *};
use skudo_sku::DType;

use crate::{float::floor_divide, samples::top_exponent};

/// What one element adds to `da` and to `db`, before any rounding, or `None` if the reference lacks the gradient.
pub fn gradient_terms(kind: GradientKind, [a, b, dy]: [f64; 3], weight: f64) -> Option<[f64; 2]> {
    let share = |wins: bool| if a == b { 0.5 } else { f64::from(wins) };
    let slopes = match kind {
        Add => [1.0, 1.0],
        Sub => [1.0, -1.0],
        Mul => [b, a],
        Div => [1.0 / b, -a / (b * b)],
        FloorDivide => [0.0, 0.0],
        Mod => [1.0, -floor_divide(a, b)],
        Remainder => [1.0, -floor_divide(a.abs(), b.abs()) * a.signum() * b.signum()],
        Pow => pow_slopes(a, b),
        Atan2 | Hypot if a == 0.0 && b == 0.0 => [0.0, 0.0],
        Atan2 => [b, -a].map(|side| side / (a * a + b * b)),
        Hypot => [a, b].map(|side| side / (a * a + b * b).sqrt()),
        Copysign | Abs if a == 0.0 => [0.0, 0.0],
        Copysign => [a.signum() * b.signum(), 0.0],
        Nextafter | ModByConstant => [1.0, 0.0],
        Ldexp if b.trunc() != b => [f64::NAN; 2],
        Ldexp => [libm::ldexp(1.0, b as i32), libm::ldexp(a, b as i32) * LN_2],
        Minimum | Maximum if a.is_nan() || b.is_nan() => [1.0, 1.0],
        Fmin | Fmax if a.is_nan() || b.is_nan() => [a, b].map(|side| f64::from(!side.is_nan())),
        Minimum | Fmin => [share(a < b), share(b < a)],
        Maximum | Fmax => [share(a > b), share(b > a)],
        Lerp => [1.0 - weight, weight],
        Neg => [-1.0, 0.0],
        Abs => [a.signum(), 0.0],
        Sqrt => [0.5 / a.sqrt(), 0.0],
        Exp => [f_exp(a), 0.0],
        // This term is promised exactly, so it may be rounded only once.
        Log => return Some([dy / a, 0.0]),
        Tanh => [f_cosh(a).powi(-2), 0.0],
        Sigmoid => [f_logistic(a) * f_logistic(-a), 0.0],
        _ => return None,
    };
    Some(slopes.map(|slope| dy * slope))
}

fn pow_slopes(a: f64, b: f64) -> [f64; 2] {
    // The last factor puts back what rounding took from the exponent.
    let lost = b - (b - 1.0 + 1.0);
    let by_a = b * f_pow(a, b - 1.0) * if a == 0.0 { 1.0 } else { f_pow(a, lost) };
    [if b == 0.0 { 0.0 } else { by_a }, if a == 0.0 && b >= 0.0 { 0.0 } else { f_pow(a, b) * f_log(a) }]
}

/// Whether a SKU's bound holds for a term. It does where no intermediate result can overflow or be subnormal.
pub fn is_bounded(kind: GradientKind, dtype: DType, [a, b, dy]: [f64; 3], term: f64) -> bool {
    let range = top_exponent(dtype.compute());
    let within = |x: f64, part: f64| x.abs().log2().abs() <= range * part;
    let is_ordinary = |x: f64| match x {
        _ if x.is_nan() => matches!(kind, Minimum | Maximum | Fmin | Fmax),
        _ if x.is_infinite() => kind != Pow,
        _ => x == 0.0 || within(x, 0.125),
    };
    // Only an exponential reaches zero or infinity from ordinary operands, by leaving the type's range.
    let at_a_limit = !a.is_normal() || (kind == Pow && (a == 1.0 || b == 0.0));
    let may_be_extreme = at_a_limit || !matches!(kind, Pow | Ldexp | Exp | Tanh | Sigmoid);
    let is_extreme = term == 0.0 || term.is_infinite();
    // Past the whole numbers that a float can tell apart, `b - 1` loses the sign of a negative base's power.
    let keeps_parity = kind != Pow || a >= 0.0 || b - 1.0 != b;
    [a, b].into_iter().all(is_ordinary)
        && keeps_parity
        && within(dy, 0.125)
        && (within(term, 0.5) || term.is_nan() || (is_extreme && may_be_extreme))
}
