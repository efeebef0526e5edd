//! Requests, answers and records as the store's script writes them.

use std::fmt::Write;

use redis::Cmd;
use tallymark_core::{
    Day, Hold, HoldItem, HoldOp, HoldState, KeyRecord, Name, Number, Op, Pattern, Refusal, Reply,
    Request, StoreError, Transaction, TransactionError, UnixMillis,
    table::{Arguments, Param, RefusalDetails, Verb},
};
use tallymark_std::{
    Answer, Entry, Error, ErrorKind, TransactionAnswer,
    backend::{DeviceRow, DeviceStep, Purpose, RowSwap, text},
    date_of,
};

use crate::address::Address;

// The script takes two arguments for each request.
const _: () = {
    let mut at = 0;
    while at < Verb::ALL.len() {
        assert!(Verb::ALL[at].spec().params.len() <= 2, "requests.lua takes two arguments");
        at += 1;
    }
};

/// How many hold items the request carries, or 1. The items of a stored hold are not known here.
pub(super) fn weight(request: &Request<'_>) -> usize {
    let (_, Arguments { items, hold, .. }) = Verb::of(request.op);
    items.map(<[_]>::len).or(hold.map(|(_, items, _)| items.len())).unwrap_or(1)
}

/// `now` is the node's time. The last request of a call may leave off its empty arguments.
pub(super) fn write_request(
    command: &mut Cmd,
    request: &Request<'_>,
    now: UnixMillis,
    is_last: bool,
) {
    if has_labels(request) {
        let needs_upgrade = if request.needs_upgrade() { "yes" } else { "" };
        let [note, token_name] = [request.note, request.token_name].map(Option::unwrap_or_default);
        command.arg(&["labels", note, token_name, needs_upgrade, "", ""]);
    }
    let (verb, arguments) = Verb::of(request.op);
    command.arg(verb.spec().name);
    let [first, second] = match request.op {
        Op::Number(day) => {
            let refused = |why: Refusal| [request.name.into(), why.code().into(), String::new()];
            let [counter, date, shape] = number(request.name, day, now).unwrap_or_else(refused);
            command.arg(counter);
            [date, shape]
        }
        _ => {
            command.arg(request.name);
            let text = |at| argument(&arguments, *verb.spec().params.get(at)?);
            [0, 1].map(|at: usize| text(at).unwrap_or_default())
        }
    };
    command.arg(first);
    match request.key.filter(|_| !request.is_read()) {
        Some(key) => command.arg(second).arg(key).arg(format!("{:016x}", request.fingerprint())),
        None if is_last && second.is_empty() => command,
        None => command.arg(second).arg("").arg(""),
    };
}

pub(super) fn write_transaction(command: &mut Cmd, transaction: &Transaction<'_>, now: UnixMillis) {
    let Transaction { requests, note, token_name, .. } = *transaction;
    let key = transaction.key.filter(|_| !transaction.is_read());
    let fingerprint = key.map(|_| format!("{:016x}", transaction.fingerprint()));
    let texts = [note, token_name, key, fingerprint.as_deref()].map(Option::unwrap_or_default);
    command.arg("transaction").arg(length_of(transaction)).arg(&texts);
    requests.iter().for_each(|request| write_request(command, request, now, false));
}

/// How many arguments follow the six of the transaction itself.
pub(super) fn length_of(transaction: &Transaction<'_>) -> usize {
    transaction.requests.iter().map(|request| if has_labels(request) { 12 } else { 6 }).sum()
}

fn has_labels(request: &Request<'_>) -> bool {
    request.token_name.is_some() || request.needs_upgrade()
}

/// The name of the pattern's counter, the date, and the shape of the text as journal.lua takes it.
fn number(pattern: &str, day: Day<'_>, now: UnixMillis) -> Result<[String; 3], Refusal> {
    let (pattern, date) = (Pattern::new(pattern)?, date_of(day, now)?);
    let [one, two, minus_one] =
        [1, 2, -1].map(|it| pattern.fill(Number::new(date, it)).to_string());
    // The sign is the first place of the number, and its last digit the last.
    let shared = |other: &str| one.bytes().zip(other.bytes()).take_while(|(a, b)| a == b).count();
    let (start, end) = (shared(&minus_one), shared(&two) + 1);
    let shape = format!("{}\t{}\t{}", end - start, &one[..start], &one[end..]);
    Ok([pattern.counter(date).as_str().into(), date.to_string(), shape])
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
            let (hold, items, details) = given.hold?;
            let items = items.iter().map(|item| (item.name, item.units, item.completed));
            let due = hold.due().map_or(-1, |due| due.0.cast_signed());
            let details = text::details_to_text(hold.revision(), details);
            let details = if details.is_empty() { "0 - - - -" } else { &details };
            format!("{due} {} {details}\t{}", hold.state(), items_text(items))
        }
        Param::Record => {
            let (KeyRecord { fingerprint, outcome, kept_until, .. }, outcomes) = given.record?;
            let outcomes = text::outcomes_to_text(outcome, outcomes.iter().copied());
            format!("{} {fingerprint:016x} {outcomes}", kept_until.0)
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
    Some(Ok(Reply::new(text::outcome_from_text(rest)?, mark == "+")))
}

pub(super) fn read_transaction_answer(address: &Address, line: &str) -> Option<TransactionAnswer> {
    if line.starts_with(['+', '=']) {
        let replies = line.split(';').map(|answer| read_answer(address, answer)?.ok());
        return replies.collect::<Option<_>>().map(Ok);
    }
    Some(Err(match line.strip_prefix('@').and_then(|rest| rest.split_once(' ')) {
        Some((at, answer)) => {
            TransactionError::at(at.parse().ok()?, read_answer(address, answer)?.err()?)
        }
        None => read_answer(address, line)?.err()?.into(),
    }))
}

/// Reads a refusal's code, and then its item, units, revision or hold state, if it has them.
fn refusal(text: &str) -> Option<Refusal> {
    let mut words = text.split(' ');
    let (code, first) = (words.next()?, words.next().unwrap_or(""));
    let (item, units) = (first.parse().ok(), words.next().unwrap_or(first).parse().ok());
    RefusalDetails { revision: first.parse().ok(), item, units, state: HoldState::from_name(first) }
        .into_refusal(code)
}

/// A listing's line: a record's field, a tab, and its value. `None` if the record is damaged.
pub(super) fn read_entry(line: &str) -> Option<Entry> {
    let (field, value) = line.split_once('\t')?;
    let (kind, name) = field.split_at_checked(1)?;
    if kind == "v" {
        let row = RowSwap { name, old: None, new: Some(value) };
        DeviceStep::new(Purpose::Copy, &[row]).check().ok()?;
        return Some(Entry::Device(DeviceRow { name: name.into(), text: value.into() }));
    }
    let name = Name::new(name).ok()?.as_str().to_owned();
    Some(match kind {
        "c" => Entry::Counter { name, value: value.parse().ok()? },
        "s" => Entry::Stock { name, stock: text::stock_from_text(value)? },
        "h" => {
            let (head, items) = value.split_once('\t')?;
            let mut head = head.splitn(3, ' ');
            let (due, state, more) = (head.next()?, head.next()?, head.next());
            let (revision, details) = text::details_from_text(more.unwrap_or_default())?;
            let hold = hold(state, due)?.with_revision(revision);
            let items = text::items_from_text(&items.replace('\t', "\n"))?;
            let borrowed = Vec::from_iter(items.iter().map(HoldItem::borrowed));
            // A hold is sound if another store would take it.
            let restore = match more {
                Some(_) => HoldOp::restore(hold, &borrowed, details.borrowed()),
                None => HoldOp::Restore { hold, items: &borrowed },
            };
            Request::hold(&name, restore).for_lending().check().ok()?;
            Entry::hold(name, hold, items, details)
        }
        _ => {
            let mut parts = value.splitn(3, ' ');
            let kept_until = UnixMillis(parts.next()?.parse().ok()?);
            let fingerprint =
                u64::from_str_radix(parts.next().filter(|hex| hex.len() == 16)?, 16).ok()?;
            let (outcome, outcomes) = text::outcomes_from_text(parts.next()?)?;
            Entry::key(name, KeyRecord::new(fingerprint, outcome, kept_until), outcomes)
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
