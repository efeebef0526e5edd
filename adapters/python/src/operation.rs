//! An operation of the core's table, and its reply.

use std::time::Duration;

use pyo3::{IntoPyObjectExt, prelude::*, types::PyDict};
use tallymark::{Error, ErrorKind, Reply, Request, Stock};
use tallymark_core::table::{Arguments, OutcomeView, Param, ReplyKind, Verb};
use tallymark_ffi as ffi;

use crate::{fitted, raised};

/// Available, reserved, completed, held and exhausted.
pub type Figures = (u64, u64, u64, u64, bool);

#[pyclass(frozen, module = "tallymark._native")]
pub struct Operation(pub ffi::Operation);

#[pymethods]
impl Operation {
    /// The arguments come by their names in the table. One that is None is left out.
    #[new]
    #[pyo3(signature = (operation, name, note, **arguments))]
    fn new(
        py: Python<'_>,
        operation: &str,
        name: &str,
        note: Option<&str>,
        arguments: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Self> {
        let given = arguments.into_iter().flatten().filter(|(_, value)| !value.is_none());
        let unknown = |word: &str| invalid(py, format!("{word:?} is not in the table"));
        let verb = Verb::from_name(operation).ok_or_else(|| unknown(operation))?;
        let mut arguments = Arguments::NONE;
        let (mut items, mut time_zone) = (None::<Vec<(String, i128)>>, None::<String>);
        for (name, value) in given {
            let name = name.extract::<String>()?;
            let param = Param::ALL.iter().find(|param| param.name() == name);
            match param.ok_or_else(|| unknown(&name))? {
                Param::Step => arguments.step = Some(fitted(value.extract()?, "a step")?),
                Param::LastUsed => {
                    arguments.last_used = Some(fitted(value.extract()?, "last_used")?)
                }
                Param::Value => arguments.value = Some(fitted(value.extract()?, "a counter")?),
                Param::Units => arguments.units = Some(fitted(value.extract()?, "units")?),
                Param::Partial => arguments.partial = Some(value.extract()?),
                Param::Reset => arguments.reset = Some(value.extract()?),
                Param::Items => items = Some(value.extract()?),
                Param::Ttl => {
                    let ms = fitted(value.extract()?, "a time to live in ms")?;
                    arguments.ttl = Some(Duration::from_millis(ms));
                }
                Param::Revision => {
                    arguments.revision = Some(fitted(value.extract()?, "a revision")?)
                }
                Param::KeepOpen => arguments.keep_open = Some(value.extract()?),
                Param::Date => {
                    let date = value.extract::<String>()?.parse();
                    arguments.date = Some(date.map_err(|why| raised(py, &Error::from(why)))?);
                }
                Param::TimeZone => time_zone = Some(value.extract()?),
                // Only imports have these.
                Param::Stock | Param::Hold | Param::Record => return Err(unknown(&name)),
            }
        }
        let pairs =
            items.iter().flatten().map(|(name, units)| Ok((&**name, fitted(*units, "units")?)));
        let pairs: Vec<_> = pairs.collect::<PyResult<_>>()?;
        arguments.items = items.is_some().then_some(&pairs);
        arguments.time_zone = time_zone.as_deref();
        let op = verb.with(&arguments).map_err(|why| invalid(py, why.to_string()))?;
        let mut request = Request::new(name, op);
        request.note = note;
        Ok(Self(ffi::Operation::of(&request)))
    }
}

impl Operation {
    /// The reply as plain values, which `_replies.py` reads.
    pub fn plain(&self, py: Python<'_>, reply: Reply) -> PyResult<Py<PyAny>> {
        let refused = |refusal| raised(py, &Error::from(refusal));
        match (self.0.op.0.spec().reply, OutcomeView::of(reply.outcome)) {
            (ReplyKind::Counter, OutcomeView::Counter(value)) => value.into_py_any(py),
            (ReplyKind::Stock, OutcomeView::Stock(it)) => {
                (it.moved, figures(it.stock)).into_py_any(py)
            }
            (ReplyKind::Hold, OutcomeView::Hold(it)) => {
                let expires = it.expires().map(|time| time.0);
                (it.state().name(), expires, it.revision(), reply.changed).into_py_any(py)
            }
            (ReplyKind::Number, OutcomeView::Number(it)) => {
                let text = reply.number(&self.0.name).map_err(refused)?.to_string();
                (text, it.value, it.date.parts()).into_py_any(py)
            }
            _ => Err(refused(tallymark::Refusal::KeyReused)),
        }
    }
}

pub fn figures(it: Stock) -> Figures {
    (it.available(), it.reserved(), it.completed(), it.held(), it.exhausted())
}

pub fn invalid(py: Python<'_>, message: String) -> PyErr {
    raised(py, &Error::new(ErrorKind::InvalidInput, message))
}
