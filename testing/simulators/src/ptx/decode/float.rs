//! Float arithmetic, rounded to nearest.

use std::ops::{Add, Div, Mul, Neg, Sub};

use super::{Form, form};
use crate::ptx::types::Type;

pub trait Float:
    Copy
    + PartialOrd
    + Into<f64>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
    + 'static
{
    fn read(lane: u64) -> Self;
    /// The bits that a GPU gives for this result.
    fn result(self) -> u64;
    fn nearest(value: f64) -> Self;
    fn fused(self, factor: Self, addend: Self) -> Self;
}

impl Float for f32 {
    #[inline(always)]
    fn read(lane: u64) -> Self {
        Self::from_bits(lane as u32)
    }

    /// Single precision keeps neither a NaN's sign nor its payload.
    #[inline(always)]
    fn result(self) -> u64 {
        if self.is_nan() { 0x7fff_ffff } else { self.to_bits().into() }
    }

    #[inline(always)]
    fn nearest(value: f64) -> Self {
        value as Self
    }

    #[inline(always)]
    fn fused(self, factor: Self, addend: Self) -> Self {
        self.mul_add(factor, addend)
    }
}

impl Float for f64 {
    #[inline(always)]
    fn read(lane: u64) -> Self {
        Self::from_bits(lane)
    }

    /// Double precision passes payloads on.
    #[inline(always)]
    fn result(self) -> u64 {
        self.to_bits()
    }

    #[inline(always)]
    fn nearest(value: f64) -> Self {
        value
    }

    #[inline(always)]
    fn fused(self, factor: Self, addend: Self) -> Self {
        self.mul_add(factor, addend)
    }
}

pub fn form_of<F: Float>(name: &[&str], ty: Type) -> Option<Form> {
    match name {
        ["add", "rn"] => binary(ty, F::add),
        ["sub", "rn"] => binary(ty, F::sub),
        ["mul", "rn"] => binary(ty, F::mul),
        ["div", "rn"] => binary(ty, F::div),
        ["fma", "rn"] => form(&[ty; 4], |[a, b, c, _]| F::read(a).fused(F::read(b), F::read(c)).result()),
        // Hardware may be one ulp from this, except at powers of two.
        ["rcp", "approx", "ftz"] if ty.bits == 32 => unary(ty, |a: F| F::nearest(1.0) / a),
        // A double has enough bits that rounding its square root again is harmless.
        ["sqrt", "rn"] => unary(ty, |a: F| F::nearest(a.into().sqrt())),
        // Neither may be trusted to change a NaN's sign.
        ["neg"] => unary(ty, |a: F| if is_nan(a) { a } else { -a }),
        ["abs"] => unary(ty, |a: F| if is_nan(a) { a } else { F::nearest(a.into().abs()) }),
        ["min"] => binary(ty, |a: F, b| if is_nan(b) || precedes(a, b) { a } else { b }),
        ["max"] => binary(ty, |a: F, b| if is_nan(b) || precedes(b, a) { a } else { b }),
        _ => None,
    }
}

#[inline(always)]
fn is_nan(value: impl Float) -> bool {
    value.into().is_nan()
}

/// Less than, with -0 before +0.
#[inline(always)]
fn precedes<F: Float>(a: F, b: F) -> bool {
    a < b || (a == b && a.into().is_sign_negative())
}

fn unary<F: Float>(ty: Type, function: impl Fn(F) -> F + Send + Sync + 'static) -> Option<Form> {
    form(&[ty; 2], move |[a, ..]| function(F::read(a)).result())
}

fn binary<F: Float>(ty: Type, function: impl Fn(F, F) -> F + Send + Sync + 'static) -> Option<Form> {
    form(&[ty; 3], move |[a, b, ..]| function(F::read(a), F::read(b)).result())
}
