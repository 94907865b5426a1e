//! Reading a C caller's arguments, and writing its results.

use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;

use crate::machine::{Fault, Kind, Result};

/// A C pointer through which a call returns a value.
pub type Out<'a, T> = Option<&'a mut MaybeUninit<T>>;

pub fn null_pointer() -> Fault {
    Kind::InvalidValue.because("a null pointer")
}

pub fn required<T>(out: Out<'_, T>) -> Result<&mut MaybeUninit<T>> {
    out.ok_or_else(null_pointer)
}

/// Returns a value through `out`, making it only if there is somewhere to put it.
pub fn answer<T>(out: Out<T>, make: impl FnOnce() -> Result<T>) -> Result {
    required(out)?.write(make()?);
    Ok(())
}

/// # Safety
/// `pointer` is null, or a C string that outlives the result.
pub unsafe fn text<'a>(pointer: *const c_char) -> Result<&'a str> {
    if pointer.is_null() {
        return Err(null_pointer());
    }
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(pointer) }
        .to_str()
        .map_err(|_| Kind::InvalidValue.because("text that is not UTF-8"))
}

/// # Safety
/// `pointer` is null, or points to `len` bytes that outlive the result.
pub unsafe fn bytes<'a>(pointer: *const u8, len: usize) -> Result<&'a [u8]> {
    match len {
        0 => Ok(&[]),
        _ if pointer.is_null() => Err(null_pointer()),
        // SAFETY: the caller's promise.
        _ => Ok(unsafe { std::slice::from_raw_parts(pointer, len) }),
    }
}

pub fn check_flags(flags: impl Into<u64>, known: u64) -> Result {
    match flags.into() & !known {
        0 => Ok(()),
        unknown => Err(Kind::InvalidValue.because(format!("unknown flags {unknown:#x}"))),
    }
}

/// # Safety
/// `pointers` is null, or holds for each size a pointer that is null or points to that many bytes.
pub unsafe fn copy_arguments(pointers: *const *const u8, sizes: &[usize]) -> Result<Vec<Vec<u8>>> {
    if pointers.is_null() && !sizes.is_empty() {
        return Err(null_pointer());
    }
    // SAFETY: the caller's promise.
    let copy = |(index, &size)| unsafe { bytes(*pointers.add(index), size) }.map(<[u8]>::to_vec);
    sizes.iter().enumerate().map(copy).collect()
}

/// # Safety
/// `to` is null, or has room for `from` and lies apart from it.
pub unsafe fn copy_out(to: *mut u8, from: &[u8]) -> Result {
    match from.len() {
        0 => {}
        _ if to.is_null() => return Err(null_pointer()),
        // SAFETY: the caller's promise.
        len => unsafe { to.copy_from_nonoverlapping(from.as_ptr(), len) },
    }
    Ok(())
}
