//! The gates and their slopes. Their tails magnify any error in an argument, so each argument carries its error along.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};

use pxfm::{f_erfc, f_erfcx, f_logistic};

use crate::unbounded::Unbounded;

/// Past this, every share is 0 or 1.
const FLAT: f64 = 1e4;

/// A number, and what rounding has left out of it.
type Pair = (f64, f64);

/// `sqrt(8/pi)`, and that times 0.044715.
const LINEAR: Pair = (1.595_769_121_605_730_8, -9.969_308_809_110_92e-17);
const CUBIC: Pair = (0.071_354_816_272_600_25, -6.175_149_918_155_315e-19);

fn product(a: Pair, b: Pair) -> Pair {
    (a.0 * b.0, a.0.mul_add(b.0, -a.0 * b.0) + a.0 * b.1 + a.1 * b.0)
}

fn sum(a: Pair, b: Pair) -> Pair {
    let (large, small) = if a.0 > b.0 { (a.0, b.0) } else { (b.0, a.0) };
    (a.0 + b.0, (large - (a.0 + b.0)) + small + a.1 + b.1)
}

fn exp((x, lost): Pair) -> Unbounded {
    Unbounded::exp(x) * (1.0 + lost)
}

/// `e^(factor * x^2)`, for a `factor` that is a power of two.
pub fn gaussian(x: f64, factor: f64) -> Unbounded {
    let x = x.clamp(-FLAT, FLAT);
    exp(product((x * factor, 0.0), (x, 0.0)))
}

/// `x * share(x)`.
fn gate(x: f64, share: impl Fn(f64) -> Unbounded) -> f64 {
    match x.abs() {
        ..1e-17 => x / 2.0,
        FLAT.. if x > 0.0 => x,
        FLAT.. => -0.0,
        _ => (share(x) * x).to_f64(),
    }
}

pub fn gelu(x: f64) -> f64 {
    gate(x, |x| match -x * FRAC_1_SQRT_2 {
        y @ 0.5.. => gaussian(x, -0.5) * (0.5 * f_erfcx(y)),
        y => (0.5 * f_erfc(y)).into(),
    })
}

pub fn gelu_slope(x: f64) -> Unbounded {
    let (size, density) = (x.abs().min(FLAT), 0.5 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2);
    let tail = gaussian(x, -0.5) * (0.5 * f_erfcx(size * FRAC_1_SQRT_2) - size * density);
    if x < 0.0 { tail } else { (1.0 - tail.to_f64()).into() }
}

fn cubic(x: f64) -> Pair {
    let x = (x.clamp(-FLAT, FLAT), 0.0);
    product(x, sum(LINEAR, product(CUBIC, product(x, x))))
}

/// The sigmoid, whose tail cannot underflow.
pub fn logistic(z: Pair) -> Unbounded {
    if z.0 < -40.0 {
        return exp(z);
    }
    let share = f_logistic(z.0);
    share.mul_add(z.1 * (1.0 - share), share).into()
}

pub fn gelu_tanh(x: f64) -> f64 {
    gate(x, |x| logistic(cubic(x)))
}

pub fn gelu_tanh_slope(x: f64) -> Unbounded {
    let x = x.clamp(-FLAT, FLAT);
    logistic_gate_slope(cubic(x), x * (LINEAR.0 + 3.0 * CUBIC.0 * x * x))
}

pub fn silu(x: f64) -> f64 {
    gate(x, |x| logistic((x, 0.0)))
}

pub fn silu_slope(x: f64) -> Unbounded {
    logistic_gate_slope((x, 0.0), x.clamp(-FLAT, FLAT))
}

/// That of `x * sigmoid(z)`, given `x * dz/dx`.
fn logistic_gate_slope(z: Pair, steepness: f64) -> Unbounded {
    logistic(z) * steepness.mul_add(logistic((-z.0, -z.1)).to_f64(), 1.0)
}
