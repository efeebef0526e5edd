use std::time::Duration;

use pyo3::{exceptions::PyValueError, prelude::*};
use tallymark::{CounterOp, Hold, HoldOp, HoldStore, Op, StockOp, bindings};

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
        waiting(py, || Ok(bindings::apply(&self.0, name, Op::Counter(op), request_key)?.counter()?))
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
        let done = waiting(py, || {
            Ok(bindings::apply(&self.0, name, Op::Stock(op), request_key)?.stock()?)
        })?;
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
            let done = bindings::apply(&self.0, key, Op::Hold(op), request_key)?.hold()?;
            Ok(described(done.hold, done.changed))
        })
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
}

fn described(hold: Hold, changed: bool) -> HoldReply {
    (hold.state().name(), hold.expires().map(|time| time.0), changed)
}

fn unknown(verb: &str) -> PyErr {
    PyValueError::new_err(format!("{verb:?} is no operation"))
}
