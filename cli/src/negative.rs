//! Lets a negative number stand among flags. Clap would take `-inf` for a flag, or else every later flag for an operand.

use std::ffi::OsString;

use skudo::Scalar;

/// Puts a space before a negative number, so that it no longer looks like a flag.
pub fn hide(argument: OsString) -> OsString {
    match argument.to_str() {
        Some(text) if text.starts_with('-') && text.parse::<Scalar>().is_ok() => format!(" {text}").into(),
        _ => argument,
    }
}

/// Reads a number, hidden or not.
pub fn number(text: &str) -> skudo::Result<Scalar> {
    text.trim().parse()
}
