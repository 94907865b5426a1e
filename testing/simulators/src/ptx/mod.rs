//! An interpreter for the PTX of elementwise kernels, with meanings from NVIDIA's PTX manual.
//!
//! It refuses at load whatever it does not know, and whatever lets a GPU choose its own result: float
//! arithmetic without `.rn`, and `.approx`, `.full` and `.ftz`.

mod access;
mod block;
mod decode;
mod float16;
mod lanes;
mod parser;
mod program;
mod registers;
mod scope;
mod tokens;
mod types;
mod warp;

#[cfg(test)]
mod tests;

pub use parser::parse;

use crate::machine::{Fault, Kind};

fn invalid(cause: impl Into<String>) -> Fault {
    Kind::InvalidCode.because(cause)
}
