//! Requests, answers and records as the store's script writes them.

use std::fmt::Write;

use redis::Cmd;
use tallymark_core::{
    CounterOp, Hold, HoldOp, HoldState, KeyRecord, Op, Outcome, Refusal, Reply, Request, Stock,
    StockOp, UnixMillis,
};
use tallymark_std::{Answer, Entry, Error, ErrorKind, adapter::text};

use crate::address::Address;

/// A hold that a request only names may have any number of items; one is the usual.
pub(super) fn weight(request: &Request<'_>) -> usize {
    match request.op {
        Op::Hold(HoldOp::Create { items, .. } | HoldOp::CompletePart(items)) => items.len(),
        Op::Hold(HoldOp::Restore { items, .. }) => items.len(),
        _ => 1,
    }
}

pub(super) fn write(command: &mut Cmd, requests: &[&Request<'_>]) {
    for (request, left) in requests.iter().zip((0..requests.len()).rev()) {
        let (operation, first, second) = operation(request.op);
        command.arg(operation).arg(request.name).arg(first);
        match request.key.filter(|_| !request.is_read()) {
            Some(key) => {
                command.arg(second).arg(key).arg(format!("{:016x}", request.fingerprint()))
            }
            None if left == 0 && second.is_empty() => command,
            None => command.arg(second).arg("").arg(""),
        };
    }
}

fn operation(op: Op<'_>) -> (&'static str, String, String) {
    let none = String::new;
    let units = |name, units: u64| (name, units.to_string(), none());
    let creation = |name, units: u64, stock: Stock| {
        let figures = format!("{} {} {} 0", stock.available(), stock.reserved(), stock.completed());
        (name, units.to_string(), figures)
    };
    let pairs =
        |items: &[(&str, u64)]| items_text(items.iter().map(|&(name, units)| (name, units, 0)));
    match op {
        Op::Counter(CounterOp::Get) => ("get", none(), none()),
        Op::Counter(CounterOp::Next { step, last_used }) => {
            ("next", step.to_string(), last_used.map_or_else(none, |value| value.to_string()))
        }
        Op::Counter(CounterOp::Set(value)) => ("set", value.to_string(), none()),
        Op::Counter(CounterOp::Create(value)) => ("create", value.to_string(), none()),
        Op::Counter(CounterOp::Delete) => ("delete", none(), none()),
        Op::Stock(StockOp::Get) => ("show", none(), none()),
        Op::Stock(StockOp::Init(n)) => creation("init", n, Stock::default()),
        Op::Stock(StockOp::Reset(n)) => creation("reset", n, Stock::default()),
        Op::Stock(StockOp::Create(stock)) => creation("init", 0, stock),
        Op::Stock(StockOp::Set(stock)) => creation("replace", 0, stock),
        Op::Stock(StockOp::Reserve(n)) => units("reserve", n),
        Op::Stock(StockOp::ReservePartial(n)) => units("reserve_partial", n),
        Op::Stock(StockOp::Complete(n)) => units("complete", n),
        Op::Stock(StockOp::Release(n)) => units("release", n),
        Op::Stock(StockOp::Restock(n)) => units("restock", n),
        Op::Stock(StockOp::Withdraw(n)) => units("withdraw", n),
        Op::Stock(StockOp::Delete) => ("remove", none(), none()),
        Op::Hold(HoldOp::Get) => ("hold_get", none(), none()),
        Op::Hold(HoldOp::Create { items, ttl }) => {
            ("hold_create", pairs(items), ttl.map_or_else(none, |ttl| ttl.as_millis().to_string()))
        }
        Op::Hold(HoldOp::Complete) => ("hold_complete", none(), none()),
        Op::Hold(HoldOp::CompletePart(items)) => ("hold_complete", pairs(items), none()),
        Op::Hold(HoldOp::Release) => ("hold_release", none(), none()),
        Op::Hold(HoldOp::Extend(ttl)) => ("hold_extend", ttl.as_millis().to_string(), none()),
        Op::Hold(HoldOp::Restore { hold, items }) => {
            let items =
                items_text(items.iter().map(|item| (item.name, item.units, item.completed)));
            let due = hold.due().map_or(-1, |due| due.0.cast_signed());
            ("hold_restore", items, format!("{} {due}", hold.state()))
        }
        Op::GetKey => ("key_get", none(), none()),
        Op::RestoreKey(KeyRecord { fingerprint, outcome, kept_until, .. }) => {
            let record =
                format!("{} {fingerprint:016x} {}", kept_until.0, text::outcome_to_text(outcome));
            ("key_restore", record, none())
        }
        // From a later core. The script fails on it before it writes anything.
        _ => ("unknown", none(), none()),
    }
}

fn items_text<'a>(items: impl Iterator<Item = (&'a str, u64, u64)>) -> String {
    items.fold(String::new(), |mut text, (name, units, completed)| {
        let _infallible = write!(text, "{units} {completed} {name}\t");
        text
    })
}

pub(super) fn read_answer(line: &str) -> Option<Answer> {
    let (mark, rest) = line.split_at_checked(1)?;
    if mark == "!" {
        return Some(Err(refusal(rest)?.into()));
    }
    let outcome = match rest.split_once(' ').filter(|_| rest.starts_with(char::is_alphabetic)) {
        Some((state, due)) => Outcome::Hold(hold(state, due)?),
        None => text::outcome_from_text(rest)?,
    };
    Some(Ok(Reply::new(outcome, mark == "+")))
}

fn refusal(text: &str) -> Option<Refusal> {
    let mut words = text.split(' ');
    let (name, first, second) = (words.next()?, words.next(), words.next());
    let (item, figure) = (|| first?.parse().ok(), || second?.parse().ok());
    Some(match name {
        "Overflow" => Refusal::Overflow,
        "NoCounter" => Refusal::NoCounter,
        "CounterExists" => Refusal::CounterExists,
        "NoStock" => Refusal::NoStock,
        "StockExists" => Refusal::StockExists,
        "StockInUse" => Refusal::StockInUse,
        "StockFull" => Refusal::StockFull,
        "StockHeld" => Refusal::StockHeld,
        "TooFewReserved" => Refusal::TooFewReserved { reserved: first?.parse().ok()? },
        "TooFewOutsideHolds" => Refusal::TooFewOutsideHolds { reserved: first?.parse().ok()? },
        "KeyReused" => Refusal::KeyReused,
        "NoKey" => Refusal::NoKey,
        "NoHold" => Refusal::NoHold,
        "NoItemStock" => Refusal::NoItemStock { item: item()? },
        "TooFewAvailable" => Refusal::TooFewAvailable { item: item()?, available: figure()? },
        "TooFewHeld" => Refusal::TooFewHeld { item: item()?, held: figure()? },
        "ItemNotReserved" => Refusal::ItemNotReserved { item: item()? },
        "OtherItems" => Refusal::OtherItems,
        "CompletedOtherwise" => Refusal::CompletedOtherwise,
        "HoldEnded" => Refusal::HoldEnded { state: HoldState::from_name(first?)? },
        _ => return None,
    })
}

/// A listing's line: a record's field, a tab, and its value.
pub(super) fn read_entry(line: &str) -> Option<Entry> {
    let (field, value) = line.split_once('\t')?;
    let (kind, name) = field.split_at_checked(1).map(|(kind, name)| (kind, name.to_owned()))?;
    Some(match kind {
        "c" => Entry::Counter { name, value: value.parse().ok()? },
        "s" => Entry::Stock { name, stock: text::stock_from_text(value)? },
        "h" => {
            let (head, items) = value.split_once('\t')?;
            let (due, state) = head.split_once(' ')?;
            let items = text::items_from_text(&items.replace('\t', "\n"))?;
            Entry::Hold { key: name, hold: hold(state, due)?, items }
        }
        _ => {
            let mut parts = value.splitn(3, ' ');
            let kept_until = UnixMillis(parts.next()?.parse().ok()?);
            let fingerprint = u64::from_str_radix(parts.next()?, 16).ok()?;
            let outcome = text::outcome_from_text(parts.next()?)?;
            Entry::Key { key: name, record: KeyRecord::new(fingerprint, outcome, kept_until) }
        }
    })
}

fn hold(state: &str, due: &str) -> Option<Hold> {
    let due = due.parse::<i64>().ok()?.try_into().ok().map(UnixMillis);
    Some(Hold::new(HoldState::from_name(state)?, due))
}

pub(super) fn garbled(address: &Address) -> Error {
    let message =
        format!("{address}: a record in {} is damaged; restore a backup", address.key("store"));
    Error::new(ErrorKind::Damaged, message)
}
