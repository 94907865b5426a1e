//! Textbook derivatives, in f64 with an unbounded exponent.

use std::f64::consts::{FRAC_2_SQRT_PI, LN_2, LOG2_E, LOG10_E};

use pxfm::{f_cos, f_cosh, f_log, f_sin, f_sinh};
use skudo_ops::GradientKind::{self, *};

use crate::{activations, float::floor_divide, unbounded::Unbounded};

/// What one element adds to `da` and to `db`, as an f64, or `None` if the reference lacks the gradient.
pub fn gradient_terms(kind: GradientKind, [a, b, dy]: [f64; 3], weight: f64) -> Option<[f64; 2]> {
    let share = |wins: bool| if a == b { 0.5 } else { f64::from(wins) };
    let (wide, zero) = (Unbounded::from, Unbounded::from(0.0));
    let times_dy = |slopes: [Unbounded; 2]| Some(slopes.map(|slope| (slope * dy).to_f64()));
    let slopes = match kind {
        Add => [1.0, 1.0],
        Sub => [1.0, -1.0],
        Mul => [b, a],
        // Here and for log, a term is one division, so it may be rounded only once.
        Div => return Some([dy / b, (wide(-a) / b / b * dy).to_f64()]),
        Log => return Some([dy / a, 0.0]),
        FloorDivide => [0.0, 0.0],
        Mod | Remainder if (a / b).is_infinite() && a.is_finite() => {
            return times_dy([wide(1.0), wide(-a) / b]);
        }
        Mod => [1.0, -floor_divide(a, b)],
        Remainder => [1.0, -floor_divide(a.abs(), b.abs()) * a.signum() * b.signum()],
        Pow => return times_dy(pow_slopes(a, b)),
        Atan2 | Hypot if a == 0.0 && b == 0.0 => [0.0, 0.0],
        Atan2 | Hypot => {
            let [square, length] = Unbounded::squared_length(a, b);
            let (sides, divisor) = if kind == Atan2 { ([b, -a], square) } else { ([a, b], length) };
            return times_dy(sides.map(|side| wide(side) / divisor));
        }
        Copysign | Abs if a == 0.0 => [0.0, 0.0],
        Copysign => [a.signum() * b.signum(), 0.0],
        Nextafter | ModByConstant => [1.0, 0.0],
        Ldexp if b.trunc() != b => [f64::NAN; 2],
        Ldexp => return times_dy([Unbounded::new(1.0, b), Unbounded::new(a, b) * LN_2]),
        Minimum | Maximum if a.is_nan() || b.is_nan() => [1.0, 1.0],
        Fmin | Fmax if a.is_nan() || b.is_nan() => [a, b].map(|side| f64::from(!side.is_nan())),
        Minimum | Fmin => [share(a < b), share(b < a)],
        Maximum | Fmax => [share(a > b), share(b > a)],
        Lerp => [1.0 - weight, weight],
        Neg => [-1.0, 0.0],
        Abs => [a.signum(), 0.0],
        Sqrt => [0.5 / a.sqrt(), 0.0],
        Exp => return times_dy([Unbounded::exp(a), zero]),
        Tanh => return times_dy([sigmoid_slope(2.0 * a) * 4.0, zero]),
        Sigmoid => return times_dy([sigmoid_slope(a), zero]),
        Floor | Ceil | Trunc | Round | Sign => [0.0, 0.0],
        Relu => [f64::from(a > 0.0), 0.0],
        _ => return times_dy([function_slope(kind, a)?, zero]),
    };
    Some(slopes.map(|slope| dy * slope))
}

fn function_slope(kind: GradientKind, x: f64) -> Option<Unbounded> {
    let (wide, one) = (Unbounded::from, Unbounded::from(1.0));
    let half_exp = || Unbounded::exp(x.abs()) * 0.5;
    Some(match kind {
        Rsqrt => wide(-0.5) / x / x.sqrt(),
        Exp2 => Unbounded::pow(2.0, x) * LN_2,
        Expm1 => Unbounded::exp(x),
        Log2 => wide(LOG2_E) / x,
        Log10 => wide(LOG10_E) / x,
        Log1p => one / (1.0 + x),
        Sin => wide(f_cos(x)),
        Cos => wide(-f_sin(x)),
        Tan => one / f_cos(x) / f_cos(x),
        Asin => one / x.mul_add(-x, 1.0).sqrt(),
        Acos => wide(-1.0) / x.mul_add(-x, 1.0).sqrt(),
        Atan => one / Unbounded::squared_length(x, 1.0)[0],
        Sinh if x.abs() > 40.0 => half_exp(),
        Cosh if x.abs() > 40.0 => half_exp() * x.signum(),
        Sinh => wide(f_cosh(x)),
        Cosh => wide(f_sinh(x)),
        Asinh => one / x.hypot(1.0),
        Acosh => one / (x - 1.0).sqrt() / (x + 1.0).sqrt(),
        Atanh => one / (1.0 - x) / (1.0 + x),
        Erf => activations::gaussian(x, -1.0) * FRAC_2_SQRT_PI,
        Erfc => activations::gaussian(x, -1.0) * -FRAC_2_SQRT_PI,
        Gelu => activations::gelu_slope(x),
        GeluTanh => activations::gelu_tanh_slope(x),
        Silu => activations::silu_slope(x),
        Softplus => activations::logistic((x, 0.0)),
        _ => return None,
    })
}

fn pow_slopes(a: f64, b: f64) -> [Unbounded; 2] {
    let power = Unbounded::pow(a, b);
    // `b - 1` may round, which matters unless `a` is zero.
    let lowered = if a == 0.0 { Unbounded::pow(a, b - 1.0) } else { power / a };
    [
        if b == 0.0 { 0.0.into() } else { lowered * b },
        if a == 0.0 && b >= 0.0 { 0.0.into() } else { power * f_log(a) },
    ]
}

fn sigmoid_slope(x: f64) -> Unbounded {
    let small = Unbounded::exp(-x.abs());
    let near_one = small.to_f64();
    small / near_one.mul_add(near_one + 2.0, 1.0)
}

/// Whether a gradient has a value to be held to. Most limits at an infinity or a NaN are left unspecified.
pub fn is_specified(kind: GradientKind, [a, b, dy]: [f64; 3]) -> bool {
    let is_covered = |x: f64| match x {
        _ if x.is_nan() => matches!(kind, Minimum | Maximum | Fmin | Fmax),
        _ => x.is_finite() || (kind != Pow && dy != 0.0),
    };
    // Which infinity pow's slope is at -0 depends on whether `b - 1` rounds to an odd number.
    let is_signed_pole = kind == Pow && a == 0.0 && a.is_sign_negative() && b < 1.0;
    dy.is_finite() && is_covered(a) && is_covered(b) && !is_signed_pole
}
