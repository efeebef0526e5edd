use std::time::Duration;

use pyo3::{exceptions::PyValueError, prelude::*, types::PyDict};
use tallymark::{Hold, HoldStore, Refusal, Reply, StoreStatus, SuspendReason};
use tallymark_core::table::{Arguments, Param, Verb};
use tallymark_ffi as ffi;

use crate::{borrowed, fitted, waiting};

/// Its state, when it expires, and whether the call changed it.
type HoldReply = (&'static str, Option<u64>, bool);
/// Available, reserved, completed, held and exhausted.
type Figures = (u64, u64, u64, u64, bool);
type HeldItem = (String, u64, u64);

#[pyclass(frozen, module = "tallymark._native")]
pub struct Store(tallymark::Store);

#[pymethods]
impl Store {
    #[new]
    fn new(py: Python<'_>, url: Option<&str>, settings: Vec<(String, String)>) -> PyResult<Self> {
        waiting(py, || ffi::store(url, &borrowed(&settings)).map(Self))
    }

    #[pyo3(signature = (operation, name, request_key, **arguments))]
    fn counter(
        &self,
        py: Python<'_>,
        operation: &str,
        name: &str,
        request_key: Option<&str>,
        arguments: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<i64> {
        self.apply(py, (operation, name, request_key), arguments, Reply::counter)
    }

    /// Gives what moved, and the stock afterwards.
    #[pyo3(signature = (operation, name, request_key, **arguments))]
    fn stock(
        &self,
        py: Python<'_>,
        operation: &str,
        name: &str,
        request_key: Option<&str>,
        arguments: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<(u64, Figures)> {
        let done = self.apply(py, (operation, name, request_key), arguments, Reply::stock)?;
        let it = done.stock;
        Ok((done.moved, (it.available(), it.reserved(), it.completed(), it.held(), it.exhausted())))
    }

    #[pyo3(signature = (operation, key, request_key, **arguments))]
    fn hold(
        &self,
        py: Python<'_>,
        operation: &str,
        key: &str,
        request_key: Option<&str>,
        arguments: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<HoldReply> {
        let done = self.apply(py, (operation, key, request_key), arguments, Reply::hold)?;
        Ok(described(done.hold, done.changed))
    }

    fn read_hold(&self, py: Python<'_>, key: &str) -> PyResult<Option<(HoldReply, Vec<HeldItem>)>> {
        waiting(py, || {
            let mut found = None;
            self.0.clone().read_hold(key, &mut |_, hold, items| {
                let items = items.iter().map(|item| (item.name.into(), item.units, item.completed));
                found = Some((described(hold, false), items.collect()));
            })?;
            Ok(found)
        })
    }

    /// Gives the reasons for which it is suspended.
    fn status(&self, py: Python<'_>) -> PyResult<Vec<&'static str>> {
        waiting(py, || self.0.status().map(reasons))
    }

    fn check_open(&self, py: Python<'_>) -> PyResult<()> {
        waiting(py, || self.0.status()?.check_open())
    }

    /// Gives the reasons that it lifted.
    fn resume(&self, py: Python<'_>, force: bool) -> PyResult<Vec<&'static str>> {
        waiting(py, || self.0.resume(force).map(reasons))
    }

    fn upgrade(&self, py: Python<'_>) -> PyResult<bool> {
        waiting(py, || self.0.upgrade())
    }
}

impl Store {
    /// Applies an operation of the core's table, whose arguments come by their names there.
    fn apply<T: Send>(
        &self,
        py: Python<'_>,
        (operation, name, request_key): (&str, &str, Option<&str>),
        given: Option<&Bound<'_, PyDict>>,
        outcome: fn(Reply) -> Result<T, Refusal>,
    ) -> PyResult<T> {
        let verb = Verb::from_name(operation).ok_or_else(|| unknown(operation))?;
        let (mut arguments, mut items) = (Arguments::NONE, None::<Vec<(String, i128)>>);
        for (name, value) in given.into_iter().flatten().filter(|(_, value)| !value.is_none()) {
            let name = name.extract::<String>()?;
            match Param::ALL
                .iter()
                .find(|param| param.name() == name)
                .ok_or_else(|| unknown(&name))?
            {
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
                Param::Revision | Param::KeepOpen | Param::Date | Param::TimeZone => {
                    return Err(unknown(&name));
                }
                // Only imports have these.
                Param::Stock | Param::Hold | Param::Record => return Err(unknown(&name)),
            }
        }
        let pairs =
            items.iter().flatten().map(|(name, units)| Ok((&**name, fitted(*units, "units")?)));
        let pairs: Vec<_> = pairs.collect::<PyResult<_>>()?;
        arguments.items = items.is_some().then_some(&pairs);
        let op = verb.with(&arguments).map_err(|why| PyValueError::new_err(why.to_string()))?;
        waiting(py, || Ok(outcome(ffi::apply(&self.0, name, op, request_key)?)?))
    }
}

fn described(hold: Hold, changed: bool) -> HoldReply {
    (hold.state().name(), hold.expires().map(|time| time.0), changed)
}

fn reasons(status: StoreStatus) -> Vec<&'static str> {
    status.reasons().map(SuspendReason::name).collect()
}

fn unknown(word: &str) -> PyErr {
    PyValueError::new_err(format!("{word:?} is neither an operation nor an argument"))
}
