//! The native part of the Python package. It lends arrays to plans, and `skudo/` has the rest: tracing and PyTorch.

mod array;
mod call;
mod dlpack;
mod function;
mod launch;
mod program;

use pyo3::{
    exceptions::{PyMemoryError, PyRuntimeError, PyTypeError, PyValueError},
    prelude::*,
};
use skudo::{Device, Error};

/// Turns skudo's errors into exceptions.
trait Raise<T> {
    fn raise(self) -> PyResult<T>;
}

impl<T> Raise<T> for skudo::Result<T> {
    #[inline(always)]
    fn raise(self) -> PyResult<T> {
        self.map_err(|error| exception(&error, error.to_string()))
    }
}

#[cold]
fn exception(error: &Error, message: String) -> PyErr {
    match error {
        Error::Step { cause, .. } => exception(cause, message),
        Error::DTypeMismatch { .. } | Error::MixedDTypes { .. } | Error::UnsupportedDType { .. } => {
            PyTypeError::new_err(message)
        }
        Error::OutOfMemory { .. } => PyMemoryError::new_err(message),
        Error::Driver { .. } | Error::NoDevice { .. } => PyRuntimeError::new_err(message),
        _ => PyValueError::new_err(message),
    }
}

/// A kernel's name, category, input and output dtypes, and error bound.
type Row = (&'static str, String, &'static str, &'static str, u8);

#[pyfunction]
fn skus(device: &str) -> PyResult<Vec<Row>> {
    let device = device.parse::<Device>().raise()?;
    let skus = device.skus().iter();
    Ok(skus
        .map(|sku| {
            (
                sku.name,
                format!("{:?}", sku.category),
                sku.dtype.input.name(),
                sku.dtype.output.name(),
                sku.max_ulp,
            )
        })
        .collect())
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{
        call::Call,
        function::{Function, functions},
        skus,
    };
}
