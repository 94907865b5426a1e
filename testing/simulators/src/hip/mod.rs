//! The entry points of ROCm 6's HIP runtime and hiprtc.
//!
//! Each trusts its caller to pass pointers that are null or as valid as AMD's headers ask.

#![allow(non_snake_case)]

mod code;
mod device;
mod graph;
mod hiprtc;
mod memory;
mod module;
mod runtime;
mod status;
mod stream;
mod target;

#[cfg(test)]
mod tests;

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use crate::boundary::{SUCCESS, Status, contained};
use crate::machine::Result;
use runtime::Runtime;

pub fn lock() -> MutexGuard<'static, Runtime> {
    static RUNTIME: LazyLock<Mutex<Runtime>> = LazyLock::new(|| Mutex::new(Runtime::from_environment()));
    RUNTIME.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs an entry point that works with no device: counts it, injects errors, and reports its fault.
fn deviceless_call(name: &'static str, body: impl FnOnce(&mut Runtime) -> Result) -> Status {
    let mut runtime = lock();
    let status = runtime.machine.ledger.begin_call(name).unwrap_or_else(|| {
        let outcome = contained(|| body(&mut runtime));
        status::CODES.conclude(&mut runtime.machine, name, outcome)
    });
    if status != SUCCESS {
        status::LAST_ERROR.set(status);
    }
    status
}

/// Runs any other entry point of the runtime.
fn call(name: &'static str, body: impl FnOnce(&mut Runtime) -> Result) -> Status {
    deviceless_call(name, |runtime| runtime.check_has_device().and_then(|()| body(runtime)))
}
