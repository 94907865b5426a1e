//! The CUDA driver's entry points, none newer than CUDA 11.4.
//!
//! Each trusts its caller to pass pointers that are null or as valid as `cuda.h` asks.

#![allow(non_snake_case)]

mod context;
mod control;
mod cubin;
mod device;
mod driver;
mod event;
mod graph;
mod memory;
mod module;
mod status;
mod stream;

#[cfg(test)]
mod tests;

use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use crate::machine::{Fault, Kind, Result};
use driver::Driver;
use status::Status;

/// A C pointer through which a call returns a value.
type Out<'a, T> = Option<&'a mut MaybeUninit<T>>;

fn null_pointer() -> Fault {
    Kind::InvalidValue.because("a null pointer")
}

fn required<T>(out: Out<'_, T>) -> Result<&mut MaybeUninit<T>> {
    out.ok_or_else(null_pointer)
}

/// Returns a value through `out`, making it only if there is somewhere to put it.
fn answer<T>(out: Out<T>, make: impl FnOnce() -> Result<T>) -> Result {
    required(out)?.write(make()?);
    Ok(())
}

/// # Safety
/// `pointer` is null, or a C string that outlives the result.
unsafe fn text<'a>(pointer: *const c_char) -> Result<&'a str> {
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
unsafe fn bytes<'a>(pointer: *const u8, len: usize) -> Result<&'a [u8]> {
    match len {
        0 => Ok(&[]),
        _ if pointer.is_null() => Err(null_pointer()),
        // SAFETY: the caller's promise.
        _ => Ok(unsafe { std::slice::from_raw_parts(pointer, len) }),
    }
}

fn check_flags(flags: impl Into<u64>, known: u64) -> Result {
    match flags.into() & !known {
        0 => Ok(()),
        unknown => Err(Kind::InvalidValue.because(format!("unknown flags {unknown:#x}"))),
    }
}

fn lock() -> MutexGuard<'static, Driver> {
    static DRIVER: LazyLock<Mutex<Driver>> = LazyLock::new(|| Mutex::new(Driver::from_environment()));
    DRIVER.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `body`, turning a panic into a fault so that it never reaches C.
fn contained(body: impl FnOnce() -> Result) -> Result {
    catch_unwind(AssertUnwindSafe(body))
        .unwrap_or_else(|_| Err(Kind::Internal.because("the simulator panicked")))
}

/// Runs an entry point that works before `cuInit`: counts it, injects errors, and reports its fault.
fn early_call(name: &'static str, body: impl FnOnce(&mut Driver) -> Result) -> Status {
    let mut driver = lock();
    if let Some(injected) = driver.machine.ledger.begin_call(name) {
        return injected;
    }
    match contained(|| body(&mut driver)) {
        Ok(()) => {
            driver.machine.ledger.call_succeeded(name);
            status::SUCCESS
        }
        Err(fault) => {
            let status = status::of(fault.kind);
            driver.machine.ledger.report(&fault.at(name));
            status
        }
    }
}

/// Runs any other entry point.
fn call(name: &'static str, body: impl FnOnce(&mut Driver) -> Result) -> Status {
    early_call(name, |driver| {
        if driver.initialized {
            body(driver)
        } else {
            Err(Kind::NotInitialized.because("cuInit must come first"))
        }
    })
}
