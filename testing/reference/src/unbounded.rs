//! An f64 whose exponent cannot overflow.

use std::ops::{Div, Mul};

use pxfm::{f_exp, f_pow};

/// A significand, and the power of two that it is scaled by.
#[derive(Clone, Copy)]
pub struct Unbounded(f64, i32);

/// No product with a few f64s brings a larger power of two back into range.
const FARTHEST: f64 = 9000.0;

impl Unbounded {
    pub fn new(x: f64, exponent: f64) -> Self {
        let (significand, own) = libm::frexp(x);
        Self(significand, own + exponent.clamp(-FARTHEST, FARTHEST) as i32)
    }

    pub fn exp(x: f64) -> Self {
        Self::from_root(x * std::f64::consts::LOG2_E, |share| f_exp(x * share))
    }

    pub fn pow(x: f64, y: f64) -> Self {
        if !x.is_finite() || x == 0.0 || !y.is_finite() {
            return f_pow(x, y).into();
        }
        Self::from_root(y * x.abs().log2(), |share| f_pow(x.abs(), y * share)) * f_pow(x.signum(), y)
    }

    /// A number near `2^exponent`, given its own first, square and fourth root.
    fn from_root(exponent: f64, root: impl Fn(f64) -> f64) -> Self {
        let square = |x: Self| x * x;
        match exponent.abs() {
            1000.0..2000.0 => square(root(0.5).into()),
            2000.0..4000.0 => square(square(root(0.25).into())),
            4000.0.. => Self::new(1.0, FARTHEST.copysign(exponent)),
            _ => root(1.0).into(),
        }
    }

    /// `a*a + b*b`, and its root.
    pub fn squared_length(a: f64, b: f64) -> [Self; 2] {
        let shift = libm::frexp(a.abs().max(b.abs())).1;
        let [a, b] = [a, b].map(|side| libm::scalbn(side, -shift));
        [Self::new(a.mul_add(a, b * b), (2 * shift).into()), Self::new(a.hypot(b), shift.into())]
    }

    pub fn to_f64(self) -> f64 {
        libm::scalbn(self.0, self.1)
    }
}

impl From<f64> for Unbounded {
    fn from(x: f64) -> Self {
        Self::new(x, 0.0)
    }
}

impl<T: Into<Self>> Mul<T> for Unbounded {
    type Output = Self;

    fn mul(self, other: T) -> Self {
        let other = other.into();
        Self(self.0 * other.0, self.1 + other.1)
    }
}

impl<T: Into<Self>> Div<T> for Unbounded {
    type Output = Self;

    fn div(self, other: T) -> Self {
        let other = other.into();
        Self(self.0 / other.0, self.1 - other.1)
    }
}
