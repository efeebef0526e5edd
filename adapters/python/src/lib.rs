//! `tallymark._native`: plain values in and out. The Python files beside it give them their types.

mod ids;
mod operation;
mod store;
mod within;

use pyo3::{exceptions::PyValueError, prelude::*, types::PyDict};
use tallymark::{Error, ErrorKind, HoldState};
use tallymark_ffi as ffi;

#[pymodule]
mod _native {
    #[pymodule_export]
    use crate::{
        ids::{Generator, decode, encode, next_id, next_text},
        operation::Operation,
        store::Store,
        within::Schema,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}

/// Runs what may wait, with the GIL released.
fn waiting<T: Send>(py: Python<'_>, work: impl FnOnce() -> Result<T, Error> + Send) -> PyResult<T> {
    py.detach(work).map_err(|error| raised(py, &error))
}

fn raised(py: Python<'_>, error: &Error) -> PyErr {
    let make = || {
        let (it, details) = (ffi::Details::of(error), PyDict::new(py));
        details.set_item("operation", it.operation)?;
        details.set_item("item", it.item)?;
        details.set_item("item_name", it.item_name)?;
        details.set_item("units", it.units)?;
        details.set_item("state", it.state.map(HoldState::name))?;
        details.set_item("revision", it.revision)?;
        let maker = match error.kind() {
            ErrorKind::InvalidInput => "invalid",
            ErrorKind::Refused => "refused",
            _ => "failed",
        };
        let arguments = (error.to_string(), it.code);
        py.import("tallymark._errors")?.call_method(maker, arguments, Some(&details))
    };
    make().map_or_else(|failure| failure, PyErr::from_value)
}

/// A `ValueError` in place of pyo3's `OverflowError`, as for any other argument out of range.
fn fitted<T: TryFrom<i128>>(number: i128, what: &str) -> PyResult<T> {
    number.try_into().map_err(|_| PyValueError::new_err(format!("{what} cannot be {number}")))
}

fn borrowed(settings: &[(String, String)]) -> Vec<(&str, &str)> {
    settings.iter().map(|(name, value)| (&**name, &**value)).collect()
}
