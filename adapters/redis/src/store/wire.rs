//! Requests, answers and records as the store's script writes them.

use std::fmt::Write;

use redis::Cmd;
use tallymark_core::{
    Hold, HoldItem, HoldOp, HoldState, KeyRecord, Name, Outcome, Refusal, Reply, Request,
    StoreError, UnixMillis,
    table::{Arguments, Param, RefusalDetails, Verb},
};
use tallymark_std::{Answer, Entry, Error, ErrorKind, backend::text};

use crate::address::Address;

// The script takes two arguments for each request.
const _: () = {
    let mut at = 0;
    while at < Verb::ALL.len() {
        assert!(Verb::ALL[at].spec().params.len() <= 2, "main.lua takes two arguments");
        at += 1;
    }
};

/// How many hold items the request carries, or 1. The items of a stored hold are not known here.
pub(super) fn weight(request: &Request<'_>) -> usize {
    let (_, Arguments { items, hold, .. }) = Verb::of(request.op);
    items.map(<[_]>::len).or(hold.map(|(_, items, _)| items.len())).unwrap_or(1)
}

pub(super) fn write(command: &mut Cmd, requests: &[&Request<'_>]) {
    for (request, left) in requests.iter().zip((0..requests.len()).rev()) {
        let (verb, arguments) = Verb::of(request.op);
        let text = |at| argument(&arguments, *verb.spec().params.get(at)?);
        let [first, second] = [0, 1].map(|at: usize| text(at).unwrap_or_default());
        command.arg(verb.spec().name).arg(request.name).arg(first);
        match request.key.filter(|_| !request.is_read()) {
            Some(key) => {
                command.arg(second).arg(key).arg(format!("{:016x}", request.fingerprint()))
            }
            None if left == 0 && second.is_empty() => command,
            None => command.arg(second).arg("").arg(""),
        };
    }
}

/// `None` if the argument was not given, which is sent as an empty string.
fn argument(given: &Arguments<'_>, param: Param) -> Option<String> {
    Some(match param {
        Param::Step => given.step?.to_string(),
        Param::LastUsed => given.last_used?.to_string(),
        Param::Value => given.value?.to_string(),
        Param::Units => given.units?.to_string(),
        Param::Partial => given.partial?.then_some("yes")?.into(),
        Param::Reset => given.reset?.then_some("yes")?.into(),
        Param::Items => items_text(given.items?.iter().map(|&(name, units)| (name, units, 0))),
        Param::Ttl => given.ttl?.as_millis().to_string(),
        Param::Stock => text::stock_to_text(given.stock?.with_held(0).ok()?),
        Param::Revision => given.revision?.to_string(),
        Param::KeepOpen => given.keep_open?.then_some("yes")?.into(),
        Param::Date => given.date?.to_string(),
        Param::TimeZone => given.time_zone?.into(),
        Param::Hold => {
            let (hold, items, _) = given.hold?;
            let items = items.iter().map(|item| (item.name, item.units, item.completed));
            let due = hold.due().map_or(-1, |due| due.0.cast_signed());
            format!("{due} {}\t{}", hold.state(), items_text(items))
        }
        Param::Record => {
            let KeyRecord { fingerprint, outcome, kept_until, .. } = given.record?.0;
            format!("{} {fingerprint:016x} {}", kept_until.0, text::outcome_to_text(outcome))
        }
    })
}

fn items_text<'a>(items: impl Iterator<Item = (&'a str, u64, u64)>) -> String {
    items.fold(String::new(), |mut text, (name, units, completed)| {
        let _infallible = write!(text, "{units} {completed} {name}\t");
        text
    })
}

/// Bytes that are not UTF-8 become NULs. No name or figure has one, so they spoil only their record.
pub(super) fn reply_text(bytes: Vec<u8>) -> String {
    String::from_utf8(bytes).unwrap_or_else(|error| {
        let chunks = error.as_bytes().utf8_chunks();
        chunks
            .flat_map(|it| [it.valid(), if it.invalid().is_empty() { "" } else { "\0" }])
            .collect()
    })
}

pub(super) fn read_answer(address: &Address, line: &str) -> Option<Answer> {
    let (mark, rest) = line.split_at_checked(1)?;
    match mark {
        "!" => return Some(Err(refusal(rest)?.into())),
        "?" => return Some(Err(StoreError::Store(damaged(address, rest)))),
        _ => {}
    }
    let outcome = match rest.split_once(' ').filter(|_| rest.starts_with(char::is_alphabetic)) {
        Some((state, due)) => Outcome::Hold(hold(state, due)?),
        None => text::outcome_from_text(rest)?,
    };
    Some(Ok(Reply::new(outcome, mark == "+")))
}

/// Reads a refusal's code, and then its item, units or hold state, if it has them.
fn refusal(text: &str) -> Option<Refusal> {
    let mut words = text.split(' ');
    let (code, first) = (words.next()?, words.next().unwrap_or(""));
    let (item, units) = (first.parse().ok(), words.next().unwrap_or(first).parse().ok());
    RefusalDetails { revision: None, item, units, state: HoldState::from_name(first) }
        .into_refusal(code)
}

/// A listing's line: a record's field, a tab, and its value. `None` if the record is damaged.
pub(super) fn read_entry(line: &str) -> Option<Entry> {
    let (field, value) = line.split_once('\t')?;
    let (kind, name) = field.split_at_checked(1)?;
    let name = Name::new(name).ok()?.as_str().to_owned();
    Some(match kind {
        "c" => Entry::Counter { name, value: value.parse().ok()? },
        "s" => Entry::Stock { name, stock: text::stock_from_text(value)? },
        "h" => {
            let (head, items) = value.split_once('\t')?;
            let (due, state) = head.split_once(' ')?;
            let items = text::items_from_text(&items.replace('\t', "\n"))?;
            let (hold, borrowed) = (hold(state, due)?, items.iter().map(HoldItem::borrowed));
            // A hold is sound if another store would take it.
            let restore = HoldOp::Restore { hold, items: &Vec::from_iter(borrowed) };
            Request::hold(&name, restore).check().ok()?;
            Entry::Hold { key: name, hold, items }
        }
        _ => {
            let mut parts = value.splitn(3, ' ');
            let kept_until = UnixMillis(parts.next()?.parse().ok()?);
            let fingerprint =
                u64::from_str_radix(parts.next().filter(|hex| hex.len() == 16)?, 16).ok()?;
            let outcome = text::outcome_from_text(parts.next()?)?;
            Entry::Key { key: name, record: KeyRecord::new(fingerprint, outcome, kept_until) }
        }
    })
}

fn hold(state: &str, due: &str) -> Option<Hold> {
    let due = if due == "-1" { None } else { Some(UnixMillis(due.parse().ok()?)) };
    Some(Hold::new(HoldState::from_name(state)?, due))
}

pub(super) fn damaged(address: &Address, field: &str) -> Error {
    let or_short = if field.starts_with('s') { ", or lacks the units of an open hold" } else { "" };
    let message = format!(
        "{address}: the record {field:?} in {} is damaged{or_short}; correct it, or restore a backup",
        address.key("store")
    );
    Error::new(ErrorKind::Damaged, message)
}

pub(super) fn garbled(address: &Address) -> Error {
    let message =
        format!("{address}: a record in {} is damaged; restore a backup", address.key("store"));
    Error::new(ErrorKind::Damaged, message)
}
