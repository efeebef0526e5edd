//! Calls on the caller's own connection to PostgreSQL. `_connections.py` runs their statements.

use std::sync::{Arc, OnceLock};

use pyo3::{intern, prelude::*};
use tallymark::{Error, ErrorKind, Store, postgres};
use tallymark_ffi as ffi;

use crate::raised;

#[pyclass(frozen, module = "tallymark._native")]
pub struct Schema(postgres::Schema);

#[pymethods]
impl Schema {
    #[new]
    fn new(py: Python<'_>, name: &str, retention: Option<&str>, create: bool) -> PyResult<Self> {
        ffi::schema(name, retention, create).map(Self).map_err(|error| raised(py, &error))
    }

    fn sql(&self) -> String {
        self.0.sql()
    }
}

/// Runs one call through a `Link`, and raises whatever the driver raised, as it is.
///
/// Each call has a store of its own, so that threads wait for each other only in the database,
/// which can see a deadlock. It keeps the GIL: only the driver waits, and the driver releases it.
pub fn call<T>(
    link: &Bound<'_, PyAny>,
    work: impl FnOnce(&Store) -> Result<T, Error>,
) -> PyResult<T> {
    let py = link.py();
    let schema = link.call_method0(intern!(py, "schema"))?.cast_into::<Schema>()?;
    let exception = Arc::new(OnceLock::new());
    let driver = Driver { link: link.clone().unbind(), exception: Arc::clone(&exception) };
    let result = work(&schema.get().0.store_within(driver));
    match exception.get() {
        Some(exception) => Err(exception.clone_ref(py)),
        None => result.map_err(|error| raised(py, &error)),
    }
}

struct Driver {
    link: Py<PyAny>,
    /// The first one. It is kept apart from the call's error, which is reworded on its way out.
    exception: Arc<OnceLock<PyErr>>,
}

impl postgres::Sql for Driver {
    type Error = Error;

    fn query(&mut self, statement: &str, parameters: &[&str]) -> Result<Option<String>, Error> {
        let value = self.ask(|link| {
            link.call_method1(intern!(link.py(), "query"), (statement, parameters))?.extract()
        });
        value.ok_or_else(|| Error::new(ErrorKind::Other, "the driver raised an exception"))
    }

    fn is_in_transaction(&self) -> bool {
        self.ask(|link| link.call_method0(intern!(link.py(), "is_in_transaction"))?.extract())
            .unwrap_or(false)
    }
}

impl Driver {
    /// Gives `None` from the first exception on, and then runs nothing more.
    fn ask<T>(&self, call: impl FnOnce(&Bound<'_, PyAny>) -> PyResult<T>) -> Option<T> {
        if self.exception.get().is_some() {
            return None;
        }
        Python::attach(|py| call(self.link.bind(py)).map_err(|it| self.exception.set(it)).ok())
    }
}
