//! The operations of a batch.

use std::time::Duration;

use tallymark_core::{CounterOp, HoldItem, HoldOp, Op, Request, StockOp};

use super::{Exact, Figures, HeldItem, HoldStatus, Record};

wire! {
    #[serde(deny_unknown_fields)]
    pub struct Item {
        /// The stock's name.
        pub name: String,
        pub units: u64,
    }

    pub struct RestoredHold {
        #[serde(flatten)]
        pub status: HoldStatus,
        pub items: Vec<HeldItem>,
    }

    #[derive(Copy, Default)]
    #[serde(rename_all = "snake_case")]
    pub enum Verb {
        #[default]
        CounterGet,
        CounterNext,
        CounterSet,
        CounterCreate,
        CounterDelete,
        StockGet,
        StockInit,
        StockReserve,
        StockComplete,
        StockRelease,
        StockRestock,
        StockWithdraw,
        StockDelete,
        StockCreate,
        StockSet,
        HoldGet,
        HoldCreate,
        HoldComplete,
        HoldRelease,
        HoldExtend,
        HoldRestore,
        KeyGet,
        KeyRestore,
    }

    /// Beside `op`, `name` and `key`, it has the members of the route that does the same.
    #[derive(Default)]
    #[serde(deny_unknown_fields)]
    pub struct Operation {
        pub op: Verb,
        /// The name of the counter or stock, or the key of the hold.
        pub name: String,
        /// The request key.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub key: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub step: Option<Exact>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub last_used: Option<Exact>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub value: Option<Exact>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub units: Option<u64>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub partial: Option<bool>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub reset: Option<bool>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub items: Option<Vec<Item>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub ttl_ms: Option<u64>,
        /// For `stock_create` and `stock_set`.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub stock: Option<Box<Figures>>,
        /// For `hold_restore`: the hold, as another store listed it.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub hold: Option<Box<RestoredHold>>,
        /// For `key_restore`: the request key, as another store listed it.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub record: Option<Box<Record>>,
    }
}

/// The lists that an operation's request borrows.
#[derive(Debug)]
pub struct Lists<'a> {
    pairs: Vec<(&'a str, u64)>,
    items: Vec<HoldItem<&'a str>>,
}

impl Operation {
    pub fn of(request: &Request<'_>) -> Self {
        let mut it =
            Self { name: request.name.into(), key: request.key.map(Into::into), ..Self::default() };
        it.op = match request.op {
            Op::Counter(op) => it.take_counter_op(op),
            Op::Stock(op) => it.take_stock_op(op),
            Op::Hold(op) => it.take_hold_op(op),
            Op::GetKey => Verb::KeyGet,
            Op::RestoreKey(record) => {
                with(&mut it.record, Box::new(record.into()), Verb::KeyRestore)
            }
            other => unknown(other),
        };
        it
    }

    pub fn lists(&self) -> Lists<'_> {
        let held = self.hold.iter().flat_map(|hold| &hold.items);
        Lists {
            pairs: pairs(self.items.as_deref().unwrap_or_default()),
            items: held
                .map(|it| HoldItem { name: &*it.name, units: it.units, completed: it.completed })
                .collect(),
        }
    }

    /// An error if a member is missing, or has nothing to do with `op`.
    pub fn to_request<'a>(&'a self, lists: &'a Lists<'a>) -> Result<Request<'a>, String> {
        let (op, takes) = self.to_op(lists)?;
        let given = [
            ("step", self.step.is_some()),
            ("last_used", self.last_used.is_some()),
            ("value", self.value.is_some()),
            ("units", self.units.is_some()),
            ("partial", self.partial.is_some()),
            ("reset", self.reset.is_some()),
            ("items", self.items.is_some()),
            ("ttl_ms", self.ttl_ms.is_some()),
            ("stock", self.stock.is_some()),
            ("hold", self.hold.is_some()),
            ("record", self.record.is_some()),
        ];
        if let Some((extra, _)) =
            given.iter().find(|(name, is_given)| *is_given && !takes.contains(name))
        {
            return Err(format!("`{extra}` does not go with this `op`"));
        }
        let request = Request::new(&self.name, op);
        Ok(self.key.as_deref().map_or(request, |key| request.with_key(key)))
    }

    /// With the members that it takes.
    fn to_op<'a>(&self, lists: &'a Lists<'a>) -> Result<(Op<'a>, &'static [&'static str]), String> {
        use {Op::*, Verb::*};
        let value = || needed(self.value, "value").map(|value| value.0);
        let units = || needed(self.units, "units");
        let stock =
            || needed(self.stock.as_ref(), "stock")?.to_stock().map_err(|why| why.to_string());
        let (ttl, items) = (self.ttl_ms.map(Duration::from_millis), &lists.pairs[..]);
        Ok(match self.op {
            CounterGet => (Counter(CounterOp::Get), &[]),
            CounterNext => (Counter(next(self.step, self.last_used)), &["step", "last_used"]),
            CounterSet => (Counter(CounterOp::Set(value()?)), &["value"]),
            CounterCreate => (Counter(CounterOp::Create(value()?)), &["value"]),
            CounterDelete => (Counter(CounterOp::Delete), &[]),
            StockGet => (Stock(StockOp::Get), &[]),
            StockInit => (Stock(init(units()?, self.reset)), &["units", "reset"]),
            StockReserve => (Stock(reserve(units()?, self.partial)), &["units", "partial"]),
            StockComplete => (Stock(StockOp::Complete(units()?)), &["units"]),
            StockRelease => (Stock(StockOp::Release(units()?)), &["units"]),
            StockRestock => (Stock(StockOp::Restock(units()?)), &["units"]),
            StockWithdraw => (Stock(StockOp::Withdraw(units()?)), &["units"]),
            StockDelete => (Stock(StockOp::Delete), &[]),
            StockCreate => (Stock(StockOp::Create(stock()?)), &["stock"]),
            StockSet => (Stock(StockOp::Set(stock()?)), &["stock"]),
            HoldGet => (Hold(HoldOp::Get), &[]),
            HoldCreate => (Hold(HoldOp::Create { items, ttl }), &["items", "ttl_ms"]),
            HoldComplete if self.items.is_none() => (Hold(HoldOp::Complete), &[]),
            HoldComplete => (Hold(HoldOp::CompletePart(items)), &["items"]),
            HoldRelease => (Hold(HoldOp::Release), &[]),
            HoldExtend => (Hold(HoldOp::Extend(needed(ttl, "ttl_ms")?)), &["ttl_ms"]),
            HoldRestore => {
                let hold = needed(self.hold.as_ref(), "hold")?.status.to_hold();
                let hold = hold.ok_or("`state` is no hold's state")?;
                (Hold(HoldOp::Restore { hold, items: &lists.items }), &["hold"])
            }
            KeyGet => (GetKey, &[]),
            KeyRestore => {
                let record = needed(self.record.as_ref(), "record")?.to_record();
                (RestoreKey(record.ok_or("no store could have listed this `record`")?), &["record"])
            }
        })
    }

    fn take_counter_op(&mut self, op: CounterOp) -> Verb {
        match op {
            CounterOp::Get => Verb::CounterGet,
            CounterOp::Next { step, last_used } => {
                self.last_used = last_used.map(Exact);
                with(&mut self.step, Exact(step), Verb::CounterNext)
            }
            CounterOp::Set(value) => with(&mut self.value, Exact(value), Verb::CounterSet),
            CounterOp::Create(value) => with(&mut self.value, Exact(value), Verb::CounterCreate),
            CounterOp::Delete => Verb::CounterDelete,
            other => unknown(other),
        }
    }

    fn take_stock_op(&mut self, op: StockOp) -> Verb {
        use StockOp::*;
        self.reset = matches!(op, Reset(_)).then_some(true);
        self.partial = matches!(op, ReservePartial(_)).then_some(true);
        match op {
            Get => Verb::StockGet,
            Init(units) | Reset(units) => with(&mut self.units, units, Verb::StockInit),
            Reserve(units) | ReservePartial(units) => {
                with(&mut self.units, units, Verb::StockReserve)
            }
            Complete(units) => with(&mut self.units, units, Verb::StockComplete),
            Release(units) => with(&mut self.units, units, Verb::StockRelease),
            Restock(units) => with(&mut self.units, units, Verb::StockRestock),
            Withdraw(units) => with(&mut self.units, units, Verb::StockWithdraw),
            Delete => Verb::StockDelete,
            Create(stock) => with(&mut self.stock, Box::new(stock.into()), Verb::StockCreate),
            Set(stock) => with(&mut self.stock, Box::new(stock.into()), Verb::StockSet),
            other => unknown(other),
        }
    }

    fn take_hold_op(&mut self, op: HoldOp<'_>) -> Verb {
        let owned = |items: &[(&str, u64)]| {
            items.iter().map(|&(name, units)| Item { name: name.into(), units }).collect()
        };
        let millis = |ttl: Duration| ttl.as_millis() as u64;
        match op {
            HoldOp::Get => Verb::HoldGet,
            HoldOp::Create { items, ttl } => {
                self.ttl_ms = ttl.map(millis);
                with(&mut self.items, owned(items), Verb::HoldCreate)
            }
            HoldOp::Complete => Verb::HoldComplete,
            HoldOp::CompletePart(items) => with(&mut self.items, owned(items), Verb::HoldComplete),
            HoldOp::Release => Verb::HoldRelease,
            HoldOp::Extend(ttl) => with(&mut self.ttl_ms, millis(ttl), Verb::HoldExtend),
            HoldOp::Restore { hold, items } => {
                let items = items.iter().map(|&item| item.into()).collect();
                with(
                    &mut self.hold,
                    Box::new(RestoredHold { status: hold.into(), items }),
                    Verb::HoldRestore,
                )
            }
            other => unknown(other),
        }
    }
}

pub fn pairs(items: &[Item]) -> Vec<(&str, u64)> {
    items.iter().map(|item| (&*item.name, item.units)).collect()
}

pub fn next(step: Option<Exact>, last_used: Option<Exact>) -> CounterOp {
    CounterOp::Next { step: step.map_or(1, |it| it.0), last_used: last_used.map(|it| it.0) }
}

pub fn init(units: u64, reset: Option<bool>) -> StockOp {
    if reset == Some(true) { StockOp::Reset(units) } else { StockOp::Init(units) }
}

pub fn reserve(units: u64, partial: Option<bool>) -> StockOp {
    if partial == Some(true) { StockOp::ReservePartial(units) } else { StockOp::Reserve(units) }
}

fn needed<T>(member: Option<T>, name: &str) -> Result<T, String> {
    member.ok_or_else(|| format!("this `op` needs `{name}`"))
}

fn with<T>(member: &mut Option<T>, value: T, verb: Verb) -> Verb {
    *member = Some(value);
    verb
}

fn unknown(op: impl std::fmt::Debug) -> ! {
    unreachable!("the core and its adapters are of one release: {op:?}")
}
