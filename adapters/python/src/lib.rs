//! `tallymark._native`: plain values in and out. The Python files beside it give them their types.

mod ids;
mod store;

use pyo3::{exceptions::PyValueError, prelude::*};
use tallymark::{Error, ErrorKind};
use tallymark_ffi as ffi;

#[pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        ids::{Generator, decode, encode, next_id, next_text},
        store::Store,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}

/// Runs what may wait, with the GIL released.
fn waiting<T: Send>(py: Python<'_>, work: impl FnOnce() -> Result<T, Error> + Send) -> PyResult<T> {
    py.detach(work).map_err(|error| raised(py, &error))
}

fn raised(py: Python<'_>, error: &Error) -> PyErr {
    if error.kind() == ErrorKind::InvalidInput {
        return PyValueError::new_err(error.to_string());
    }
    let arguments = (error.to_string(), ffi::code(error), error.kind() == ErrorKind::Refused);
    let made =
        py.import("tallymark._errors").and_then(|errors| errors.call_method1("make", arguments));
    made.map_or_else(|failure| failure, PyErr::from_value)
}

/// A `ValueError` in place of pyo3's `OverflowError`, as for any other argument out of range.
fn fitted<T: TryFrom<i128>>(number: i128, what: &str) -> PyResult<T> {
    number.try_into().map_err(|_| PyValueError::new_err(format!("{what} cannot be {number}")))
}

fn borrowed(settings: &[(String, String)]) -> Vec<(&str, &str)> {
    settings.iter().map(|(name, value)| (&**name, &**value)).collect()
}
