use std::{ops::ControlFlow::Break, time::Duration};

use pyo3::{PyTraverseError, PyVisit, prelude::*};
use tallymark::{
    Entry, Error, JournalQuery, Op, Refusal, Request, StoreError, StoreStatus, SuspendReason,
    shared::SharedStore,
};
use tallymark_core::table::Effect;
use tallymark_ffi as ffi;
use tallymark_wire::{self as wire, to_json};

use crate::{
    borrowed, fitted,
    operation::{Figures, Operation, figures, invalid},
    raised, waiting, within,
};

const PAGE_LEN: usize = 1000;

/// The entries, and the `after` of the next page.
type Page<T> = (Vec<T>, Option<String>);
/// As in the HTTP API.
type Json = Vec<u8>;

#[pyclass(frozen, module = "tallymark._native")]
pub struct Store(Source);

enum Source {
    Opened(tallymark::Store),
    /// A `Link` to the caller's connection.
    Within(Py<PyAny>),
}

#[pymethods]
impl Store {
    #[new]
    fn new(py: Python<'_>, url: Option<&str>, settings: Vec<(String, String)>) -> PyResult<Self> {
        waiting(py, || ffi::store(url, &borrowed(&settings)).map(Source::Opened)).map(Self)
    }

    #[staticmethod]
    fn within(link: Py<PyAny>) -> Self {
        Self(Source::Within(link))
    }

    /// Whether it is inside a transaction that can only be rolled back.
    fn must_roll_back(&self, py: Python<'_>) -> PyResult<bool> {
        self.link().map_or(Ok(false), |link| link.call_method0(py, "must_roll_back")?.extract(py))
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(self.link())
    }

    fn apply(
        &self,
        py: Python<'_>,
        operation: &Operation,
        request_key: Option<&str>,
    ) -> PyResult<Py<PyAny>> {
        let lists = operation.0.lists();
        let mut request = operation.0.to_request(&lists).map_err(|why| invalid(py, why))?;
        request.key = request_key;
        self.check_transaction(py, [operation])?;
        operation.plain(py, self.call(py, |store| ffi::apply(store, request))?)
    }

    /// Gives whether it changed anything, and the replies.
    fn transact(
        &self,
        py: Python<'_>,
        operations: Vec<Py<Operation>>,
        request_key: Option<&str>,
        note: Option<&str>,
    ) -> PyResult<(bool, Vec<Py<PyAny>>)> {
        self.check_transaction(py, operations.iter().map(Py::get))?;
        let all = operations.iter().map(|it| &it.get().0);
        let replies = self.call(py, |store| ffi::transact(store, all, request_key, note))?;
        let plain = operations.iter().zip(&replies).map(|(it, &reply)| it.get().plain(py, reply));
        Ok((replies.iter().any(|reply| reply.changed), plain.collect::<PyResult<_>>()?))
    }

    /// Whether a change has been applied under this key.
    fn has_request_key(&self, py: Python<'_>, key: &str) -> PyResult<bool> {
        self.call(py, |store| match store.apply(Request::new(key, Op::GetKey)) {
            Err(StoreError::Refused(Refusal::NoKey)) => Ok(false),
            answer => Ok(answer.map(|_| true)?),
        })
    }

    fn read_hold(&self, py: Python<'_>, key: &str) -> PyResult<Option<Json>> {
        self.call(py, |store| Ok(store.hold_record(key)?.map(hold_json)))
    }

    fn counters(&self, py: Python<'_>, after: &str) -> PyResult<Page<(String, i64)>> {
        self.call(py, |store| ffi::counters(store, after, PAGE_LEN)).map(|it| (it.entries, it.next))
    }

    fn stocks(&self, py: Python<'_>, after: &str) -> PyResult<Page<(String, Figures)>> {
        let page = self.call(py, |store| ffi::stocks(store, after, PAGE_LEN))?;
        Ok((page.entries.into_iter().map(|(name, it)| (name, figures(it))).collect(), page.next))
    }

    fn holds(&self, py: Python<'_>, state: Option<&str>, after: &str) -> PyResult<Page<Json>> {
        let page = self.call(py, |store| ffi::holds(store, state, after, PAGE_LEN))?;
        Ok((page.entries.into_iter().map(hold_json).collect(), page.next))
    }

    fn journal(
        &self,
        py: Python<'_>,
        name: Option<String>,
        between: (Option<String>, Option<String>),
        limit: i128,
        latest: bool,
        wait_ms: u64,
    ) -> PyResult<Json> {
        let cursor = |text: Option<String>| {
            text.map(|it| it.parse()).transpose().map_err(|why| raised(py, &Error::from(why)))
        };
        let mut query = JournalQuery::new().wait(Duration::from_millis(wait_ms));
        (query.after, query.before) = (cursor(between.0)?, cursor(between.1)?);
        (query.name, query.limit) = (name, fitted(limit, "a limit")?);
        query.takes_latest = latest || query.before.is_some();
        loop {
            if let Break(page) = self.call(py, |store| ffi::journal(store, &mut query))? {
                return Ok(to_json(&wire::JournalPage::from(page)));
            }
            py.check_signals()?;
        }
    }

    /// Gives the retention in milliseconds, and what the journal keeps.
    fn settings(&self, py: Python<'_>) -> PyResult<(Option<u64>, String)> {
        let settings = wire::Settings::from(self.call(py, |store| store.settings())?);
        Ok((settings.retention_ms, settings.journal))
    }

    fn set_retention(&self, py: Python<'_>, retention_ms: Option<u64>) -> PyResult<()> {
        self.call(py, |store| Ok(store.set_retention(retention_ms.map(Duration::from_millis))?))
    }

    fn keep_journal(&self, py: Python<'_>, keep: &str) -> PyResult<()> {
        self.call(py, |store| Ok(store.keep_journal(keep.parse()?)?))
    }

    /// Gives the reasons for which it is suspended.
    fn status(&self, py: Python<'_>) -> PyResult<Vec<&'static str>> {
        self.call(py, |store| store.status().map(reasons))
    }

    fn check_open(&self, py: Python<'_>) -> PyResult<()> {
        self.call(py, |store| store.status()?.check_open())
    }

    /// Gives the reasons that it lifted.
    fn resume(&self, py: Python<'_>, force: bool) -> PyResult<Vec<&'static str>> {
        self.call(py, |store| store.resume(force).map(reasons))
    }

    fn upgrade(&self, py: Python<'_>) -> PyResult<bool> {
        self.call(py, |store| store.upgrade())
    }
}

impl Store {
    fn call<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&tallymark::Store) -> Result<T, Error> + Send,
    ) -> PyResult<T> {
        match &self.0 {
            Source::Opened(store) => waiting(py, || work(store)),
            Source::Within(link) => within::call(link.bind(py), work),
        }
    }

    fn check_transaction<'a>(
        &self,
        py: Python<'_>,
        operations: impl IntoIterator<Item = &'a Operation>,
    ) -> PyResult<()> {
        let is_change = |it: &Operation| !matches!(it.0.op.0.spec().effect, Effect::Reads);
        match self.link() {
            Some(link) if operations.into_iter().any(is_change) => {
                link.call_method0(py, "check_transaction").map(drop)
            }
            _ => Ok(()),
        }
    }

    fn link(&self) -> Option<&Py<PyAny>> {
        match &self.0 {
            Source::Opened(_) => None,
            Source::Within(link) => Some(link),
        }
    }
}

fn hold_json(record: tallymark::HoldRecord) -> Json {
    to_json(&wire::Entry::of(&Entry::HoldWithDetails(record)))
}

fn reasons(status: StoreStatus) -> Vec<&'static str> {
    status.reasons().map(SuspendReason::name).collect()
}
