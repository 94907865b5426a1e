//! Numbers as they are typed.

use std::{cmp::Ordering, ffi::OsString};

use anyhow::{Result, ensure};
use bigdecimal::{BigDecimal, ToPrimitive, Zero};
use skudo::{DType, Scalar};

/// Lets a negative number stand among flags, by putting a space before it. Clap would take `-inf` for a flag, or else
/// every later flag for an operand.
pub fn hide_if_negative(argument: OsString) -> OsString {
    match argument.to_str() {
        Some(text) if text.starts_with('-') && is_number(text) => format!(" {text}").into(),
        _ => argument,
    }
}

pub fn is_number(text: &str) -> bool {
    text.trim().parse::<Scalar>().is_ok()
}

/// A scalar that `dtype` treats as it would the typed digits: a float rounds them only once, and an integer neither
/// loses a digit nor takes a fraction for a whole number.
pub fn parse(text: &str, dtype: DType) -> Result<Scalar> {
    let (text, scalar) = (text.trim(), text.trim().parse()?);
    let Scalar::Float(nearest) = scalar else { return Ok(scalar) };
    if !nearest.is_finite() {
        return Ok(scalar);
    }
    let exact: BigDecimal = text.parse()?;
    if exact.is_zero() {
        return Ok(scalar);
    }
    // Testing a tiny number would work out every digit down to it.
    let is_whole = nearest != 0.0 && exact.is_integer();
    if is_whole && let Some(whole) = exact.to_i128() {
        return Ok(Scalar::Int(whole));
    }
    // Rounding to the odd neighbour, and then to fewer bits, equals rounding once.
    let magnitudes =
        if nearest == 0.0 { Ordering::Greater } else { exact.abs().cmp(&nearest.abs().try_into()?) };
    let rounded = f64::from_bits(match magnitudes {
        Ordering::Greater if dtype != DType::F64 => nearest.to_bits() | 1,
        Ordering::Less if dtype != DType::F64 => (nearest.to_bits() - 1) | 1,
        _ => nearest.to_bits(),
    });
    // From 2^52 up, an f64 has no room for a fraction.
    ensure!(dtype.is_float() || is_whole || rounded.fract() != 0.0, "{dtype} cannot hold {text}");
    Ok(Scalar::Float(rounded))
}
