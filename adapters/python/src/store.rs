use std::time::Duration;

use pyo3::{exceptions::PyValueError, prelude::*};
use tallymark::{CounterOp, Error, HoldOp, HoldStore, Op, Reply, Request, StockOp, bindings};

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
        waiting(py, || bindings::store(url, &borrowed(&settings)).map(Self))
    }

    fn counter(
        &self,
        py: Python<'_>,
        verb: &str,
        name: &str,
        number: i128,
        last_used: Option<i128>,
        request_key: Option<&str>,
    ) -> PyResult<i64> {
        let last_used = last_used.map(|used| fitted(used, "last_used")).transpose()?;
        let op = match verb {
            "get" => CounterOp::Get,
            "next" => CounterOp::Next { step: fitted(number, "a step")?, last_used },
            "set" => CounterOp::Set(fitted(number, "a counter")?),
            "delete" => CounterOp::Delete,
            _ => return Err(unknown(verb)),
        };
        waiting(py, || Ok(self.apply(name, Op::Counter(op), request_key)?.counter()?))
    }

    /// Gives what moved, and the stock afterwards.
    fn stock(
        &self,
        py: Python<'_>,
        verb: &str,
        name: &str,
        units: i128,
        request_key: Option<&str>,
    ) -> PyResult<(u64, Figures)> {
        let units = fitted(units, "units")?;
        let op = match verb {
            "get" => StockOp::Get,
            "init" => StockOp::Init(units),
            "reset" => StockOp::Reset(units),
            "reserve" => StockOp::Reserve(units),
            "reserve_partial" => StockOp::ReservePartial(units),
            "complete" => StockOp::Complete(units),
            "release" => StockOp::Release(units),
            "restock" => StockOp::Restock(units),
            "withdraw" => StockOp::Withdraw(units),
            "delete" => StockOp::Delete,
            _ => return Err(unknown(verb)),
        };
        let done = waiting(py, || Ok(self.apply(name, Op::Stock(op), request_key)?.stock()?))?;
        let it = done.stock;
        Ok((done.moved, (it.available(), it.reserved(), it.completed(), it.held(), it.exhausted())))
    }

    fn hold(
        &self,
        py: Python<'_>,
        verb: &str,
        key: &str,
        items: Option<Vec<(String, i128)>>,
        ttl_ms: Option<i128>,
        request_key: Option<&str>,
    ) -> PyResult<HoldReply> {
        let pairs =
            items.iter().flatten().map(|(name, units)| Ok((&**name, fitted(*units, "units")?)));
        let pairs: Vec<_> = pairs.collect::<PyResult<_>>()?;
        let ttl = ttl_ms
            .map(|ms| fitted(ms, "a time to live in ms").map(Duration::from_millis))
            .transpose()?;
        let op = match verb {
            "create" => HoldOp::Create { items: &pairs, ttl },
            "complete" if items.is_some() => HoldOp::CompletePart(&pairs),
            "complete" => HoldOp::Complete,
            "release" => HoldOp::Release,
            "extend" => HoldOp::Extend(ttl.unwrap_or_default()),
            _ => return Err(unknown(verb)),
        };
        waiting(py, || {
            let done = self.apply(key, Op::Hold(op), request_key)?.hold()?;
            let done = if verb == "create" { bindings::require_held(done)? } else { done };
            Ok((done.hold.state().name(), done.hold.expires().map(|time| time.0), done.changed))
        })
    }

    fn read_hold(&self, py: Python<'_>, key: &str) -> PyResult<Option<(HoldReply, Vec<HeldItem>)>> {
        waiting(py, || {
            let mut found = None;
            self.0.clone().read_hold(key, &mut |_, hold, items| {
                let items = items.iter().map(|item| (item.name.into(), item.units, item.completed));
                found = Some((
                    (hold.state().name(), hold.expires().map(|time| time.0), false),
                    items.collect(),
                ));
            })?;
            Ok(found)
        })
    }
}

impl Store {
    fn apply(&self, name: &str, op: Op<'_>, request_key: Option<&str>) -> Result<Reply, Error> {
        let mut request = Request::new(name, op);
        request.key = request_key;
        Ok(self.0.clone().apply_request(request)?)
    }
}

fn unknown(verb: &str) -> PyErr {
    PyValueError::new_err(format!("{verb:?} is no operation"))
}
