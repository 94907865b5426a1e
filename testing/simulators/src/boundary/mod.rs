//! What every vendor's C entry points need.

mod arguments;
mod codes;
pub mod elf;
#[cfg(test)]
pub mod testing;

use std::panic::{AssertUnwindSafe, catch_unwind};

pub use arguments::*;
pub use codes::{Code, Codes, SUCCESS, Status, named, raised};

use crate::machine::{Kind, Result};

/// Runs `body`, turning a panic into a fault so that it never reaches C.
pub fn contained<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(body))
        .unwrap_or_else(|_| Err(Kind::Internal.because("the simulator panicked")))
}
