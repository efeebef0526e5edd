//! The operations of a batch.

use std::time::Duration;

use tallymark_core::{
    HoldItem, Outcome, Request,
    table::{self, Arguments},
};

use crate::{Details, Exact, Figures, HeldItem, HoldStatus, Problem, Record, Verb};

const BAD_STATE: &str = "`state` must be open, completed, released or expired";
const BAD_HOLD: &str = "no store could have listed this `hold`";
const BAD_RECORD: &str = "no store could have listed this `record`";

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
        #[serde(flatten)]
        pub details: Details,
    }

    /// Beside `op`, `name` and `key`, it has the members of the route that does the same.
    #[serde(deny_unknown_fields)]
    pub struct Operation {
        pub op: Verb,
        /// The name of the counter or stock, the key of the hold, or the pattern of the number.
        pub name: String,
        /// The request key.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub key: Option<String>,
        /// For the journal. A hold also keeps the one that it is created with.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub note: Option<String>,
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
        #[serde(skip_serializing_if = "Option::is_none")]
        pub revision: Option<u32>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub keep_open: Option<bool>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub date: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub time_zone: Option<String>,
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
    outcomes: Vec<Outcome>,
}

impl Operation {
    pub fn of(request: &Request<'_>) -> Self {
        let (verb, arguments) = table::Verb::of(request.op);
        let Arguments {
            step,
            last_used,
            value,
            units,
            partial,
            reset,
            items,
            ttl,
            stock,
            hold,
            record,
            revision,
            keep_open,
            date,
            time_zone,
        } = arguments;
        let item = |&(name, units): &(&str, u64)| Item { name: name.into(), units };
        Self {
            op: Verb(verb),
            name: request.name.into(),
            key: request.key.map(Into::into),
            note: request.note().filter(|_| !request.is_read()).map(Into::into),
            revision,
            keep_open,
            date: date.map(|date| date.to_string()),
            time_zone: time_zone.map(Into::into),
            step: step.map(Exact),
            last_used: last_used.map(Exact),
            value: value.map(Exact),
            units,
            partial,
            reset,
            items: items.map(|items| items.iter().map(item).collect()),
            ttl_ms: ttl.map(|ttl| ttl.as_millis() as u64),
            stock: stock.map(|stock| Box::new(stock.into())),
            hold: hold.map(|(hold, items, details)| {
                let items = items.iter().map(|&item| item.into()).collect();
                Box::new(RestoredHold { status: hold.into(), items, details: details.into() })
            }),
            record: record.map(|(record, outcomes)| Box::new(Record::of(record, outcomes))),
        }
    }

    pub fn lists(&self) -> Lists<'_> {
        let held = self.hold.iter().flat_map(|hold| &hold.items);
        Lists {
            pairs: pairs(self.items.as_deref().unwrap_or_default()),
            items: held
                .map(|it| HoldItem { name: &*it.name, units: it.units, completed: it.completed })
                .collect(),
            outcomes: self
                .record
                .as_ref()
                .and_then(|it| it.to_record())
                .map(|it| it.1)
                .unwrap_or_default(),
        }
    }

    /// An error if a member is missing, or has nothing to do with `op`.
    pub fn to_request<'a>(&'a self, lists: &'a Lists<'a>) -> Result<Request<'a>, String> {
        let stock = self.stock.as_ref().map(|it| it.to_stock().map_err(|why| why.to_string()));
        let hold = self.hold.as_ref().map(|it| {
            let details = it.details.to_details().ok_or(BAD_HOLD)?;
            Ok::<_, &str>((it.status.to_hold().ok_or(BAD_STATE)?, &lists.items[..], details))
        });
        let record = self.record.as_ref().map(|it| it.to_record().ok_or(BAD_RECORD));
        let arguments = Arguments {
            step: self.step.map(|it| it.0),
            last_used: self.last_used.map(|it| it.0),
            value: self.value.map(|it| it.0),
            units: self.units,
            partial: self.partial,
            reset: self.reset,
            items: self.items.as_ref().map(|_| &lists.pairs[..]),
            ttl: self.ttl_ms.map(Duration::from_millis),
            stock: stock.transpose()?,
            hold: hold.transpose()?,
            record: record.transpose()?.map(|(record, _)| (record, &lists.outcomes[..])),
            revision: self.revision,
            keep_open: self.keep_open,
            date: self
                .date
                .as_deref()
                .map(str::parse)
                .transpose()
                .map_err(|why| format!("{why}"))?,
            time_zone: self.time_zone.as_deref(),
        };
        let op = self.op.0.with(&arguments).map_err(|why| why.to_string())?;
        let mut request = Request::new(&self.name, op);
        (request.key, request.note) = (self.key.as_deref(), self.note.as_deref());
        Ok(request)
    }
}

/// The requests of a batch or a transaction. An error has the index of the operation that is wrong.
pub fn to_requests<'a>(
    operations: &'a [Operation],
    lists: &'a [Lists<'a>],
) -> Result<Vec<Request<'a>>, Box<Problem>> {
    let mut requests = Vec::with_capacity(operations.len());
    for (index, (operation, lists)) in operations.iter().zip(lists).enumerate() {
        requests.push(operation.to_request(lists).map_err(|why| {
            let detail = format!("in the body: operations[{index}]: {why}");
            Box::new(Problem { operation: Some(index), ..Problem::new("bad_request", detail) })
        })?);
    }
    Ok(requests)
}

pub fn pairs(items: &[Item]) -> Vec<(&str, u64)> {
    items.iter().map(|item| (&*item.name, item.units)).collect()
}
