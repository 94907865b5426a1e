//! The CUDA driver's entry points, none newer than CUDA 11.4.
//!
//! Each trusts its caller to pass pointers that are null or as valid as `cuda.h` asks.

#![allow(non_snake_case)]

mod context;
mod cubin;
mod device;
mod driver;
mod event;
mod graph;
mod memory;
mod module;
mod pool;
mod status;
mod stream;

#[cfg(test)]
mod tests;

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use crate::boundary::{Out, Status, answer, bytes, check_flags, contained, null_pointer, required, text};
use crate::machine::{Kind, Result};
use driver::Driver;

pub fn lock() -> MutexGuard<'static, Driver> {
    static DRIVER: LazyLock<Mutex<Driver>> = LazyLock::new(|| Mutex::new(Driver::from_environment()));
    DRIVER.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs an entry point that works before `cuInit`: counts it, injects errors, and reports its fault.
fn early_call(name: &'static str, body: impl FnOnce(&mut Driver) -> Result) -> Status {
    let mut driver = lock();
    if let Some(injected) = driver.machine.ledger.begin_call(name) {
        return injected;
    }
    let outcome = contained(|| body(&mut driver));
    status::CODES.conclude(&mut driver.machine, name, outcome)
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
