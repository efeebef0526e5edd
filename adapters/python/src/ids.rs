use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use pyo3::prelude::*;
use tallymark::{Decoded, SharedIdGenerator, default_generator};
use tallymark_ffi as ffi;
use tallymark_ffi::Forms;

use crate::{borrowed, fitted, raised, waiting};

type Named<T> = Vec<(&'static str, T)>;

#[pyclass(frozen, module = "tallymark._native")]
pub struct Generator(SharedIdGenerator);

/// The next id, with no set-up. The TALLYMARK_* variables are read at the first call.
#[pyfunction]
pub fn next_id(py: Python<'_>) -> PyResult<u64> {
    take(py, own(py)?)
}

#[pyfunction]
pub fn next_text(py: Python<'_>, format: &str) -> PyResult<String> {
    take_text(py, own(py)?, format)
}

#[pyfunction]
pub fn encode(
    py: Python<'_>,
    id: i128,
    format: &str,
    layout: Option<&str>,
    utc_offset: Option<&str>,
) -> PyResult<String> {
    let id = fitted(id, "an id")?;
    let encoded = Forms::new(layout, utc_offset).and_then(|forms| forms.encode(id, format));
    encoded.map(|text| text.to_string()).map_err(|error| raised(py, &error))
}

/// The id, its time, worker id and sequence, the named parts of the worker id, and the warnings.
type Findings = (u64, u64, u32, u32, Named<u32>, Named<String>);

#[pyfunction]
pub fn decode(
    py: Python<'_>,
    text: &str,
    format: Option<&str>,
    layout: Option<&str>,
    utc_offset: Option<&str>,
) -> PyResult<Findings> {
    let decoded = Forms::new(layout, utc_offset).and_then(|forms| forms.decode(text, format));
    let Decoded { id, parts, fields, warnings, .. } =
        decoded.map_err(|error| raised(py, &error))?;
    let warnings = warnings.iter().map(|it| (it.code(), it.to_string())).collect();
    Ok((id.get(), parts.time.0, parts.worker, parts.sequence, fields, warnings))
}

#[pymethods]
impl Generator {
    #[new]
    fn new(py: Python<'_>, settings: Vec<(String, String)>) -> PyResult<Self> {
        waiting(py, || ffi::builder(&borrowed(&settings))?.build_shared().map(Self))
    }

    /// The next id.
    fn next_id(&self, py: Python<'_>) -> PyResult<u64> {
        take(py, &self.0)
    }

    fn next_text(&self, py: Python<'_>, format: &str) -> PyResult<String> {
        take_text(py, &self.0, format)
    }

    fn next_batch(&self, py: Python<'_>, most: i128) -> PyResult<(u64, u64)> {
        let most = fitted(most, "a batch's size")?;
        waiting(py, || {
            self.0.next_batch(most).map(|ids| (ids.as_range().start, ids.as_range().end))
        })
    }

    fn layout(&self) -> String {
        self.0.config().layout.to_string()
    }

    fn scope(&self, py: Python<'_>) -> Option<&'static str> {
        py.detach(|| self.0.scope().map(|scope| scope.name()))
    }

    fn release(&self, py: Python<'_>) -> PyResult<()> {
        waiting(py, || self.0.release())
    }
}

/// Only its first call can wait.
fn own(py: Python<'_>) -> PyResult<&'static SharedIdGenerator> {
    static IS_SET_UP: AtomicBool = AtomicBool::new(false);
    match IS_SET_UP.load(Relaxed) {
        true => default_generator().map_err(|error| raised(py, &error)),
        false => waiting(py, default_generator).inspect(|_| IS_SET_UP.store(true, Relaxed)),
    }
}

/// Letting go of the GIL for every id would hand it to another thread for milliseconds.
fn take(py: Python<'_>, generator: &SharedIdGenerator) -> PyResult<u64> {
    Ok(generator.next_id_at_once().map_or_else(|| waiting(py, || generator.next_id()), Ok)?.get())
}

fn take_text(py: Python<'_>, generator: &SharedIdGenerator, format: &str) -> PyResult<String> {
    waiting(py, || Ok(generator.next_text(format.parse()?)?.to_string()))
}
