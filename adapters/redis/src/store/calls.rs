//! Answers the calls of concurrent callers with as few calls of the script as it can.

use std::{collections::BTreeSet, fmt::Write, thread};

use tallymark_core::{Day, Op};
use tallymark_std::{
    Error,
    backend::{BACKLOG_PAUSE, Call, CallAnswer, not_implemented},
};

use super::{
    RedisBackend,
    caller::{Caller, Reply},
    options::{CallKind, CallOptions, Sweep},
    unit::{Unit, UnitAnswer},
    wire,
};

/// The most requests, hold items and rows of devices in one script call, during which Redis serves
/// nobody else. Only its last request or transaction can take it beyond that.
pub(super) const MAX_CALL_WEIGHT: usize = 500;

struct Slot<'a> {
    /// The index of the call that it is a part of.
    call: usize,
    unit: Unit<'a>,
    answer: Option<UnitAnswer>,
}

pub(super) fn run(backend: &RedisBackend, calls: &[Call<'_>]) -> Vec<CallAnswer> {
    let mut slots = Vec::with_capacity(calls.len());
    let unanswered = |call: &Call<'_>| CallAnswer::Batch(Vec::with_capacity(call.requests().len()));
    let mut answers: Vec<_> = calls.iter().map(unanswered).collect();
    for (at, call) in calls.iter().enumerate() {
        let slot = |unit| Slot { call: at, unit, answer: Unit::refusal(unit) };
        match call {
            Call::Batch(requests) => slots.extend(requests.iter().map(Unit::Request).map(slot)),
            Call::Transaction(transaction) => slots.push(slot(Unit::Transaction(transaction))),
            Call::Devices(step) => slots.push(slot(Unit::Devices(step))),
            _ => answers[at] = call.failed(not_implemented("call")),
        }
    }
    // Later requests are not sent after a failure, as they would overtake the earlier ones.
    if let Err(error) = send_in_parts(backend, calls, &mut slots) {
        for Slot { unit, answer, .. } in &mut slots {
            answer.get_or_insert_with(|| unit.failed(&error));
        }
    }
    for Slot { call, answer, .. } in slots {
        match (answer, &mut answers[call]) {
            (Some(UnitAnswer::Request(answer)), CallAnswer::Batch(so_far)) => so_far.push(answer),
            (Some(UnitAnswer::Transaction(answer)), whole) => {
                *whole = CallAnswer::Transaction(answer)
            }
            (Some(UnitAnswer::Devices(answer)), whole) => *whole = CallAnswer::Devices(answer),
            (_, whole) => *whole = CallAnswer::Postponed,
        }
    }
    answers
}

fn send_in_parts(
    backend: &RedisBackend,
    calls: &[Call<'_>],
    slots: &mut [Slot<'_>],
) -> Result<(), Error> {
    let (mut start, mut begun) = (0, None);
    while start < slots.len() {
        let rest = &mut slots[start..];
        let mut len = length_of_part(rest);
        backend.with_caller(|caller| send(caller, calls, &mut rest[..len]))?;
        let is_postponed = |slot: &Slot<'_>| matches!(slot.answer, Some(UnitAnswer::Postponed));
        // A batch of which a part was applied cannot be postponed any more, so it waits here.
        let mut waits = false;
        for slot in rest[..len].iter_mut().filter(|it| Some(it.call) == begun && is_postponed(it)) {
            (slot.answer, waits) = (None, true);
        }
        if waits {
            thread::sleep(BACKLOG_PAUSE);
            continue;
        }
        let last = rest[len - 1].call;
        begun = Some(last);
        if rest[..len].iter().any(|slot| slot.call == last && is_postponed(slot)) {
            len += rest[len..].iter().take_while(|slot| slot.call == last).count();
            for slot in rest[..len].iter_mut().filter(|slot| slot.call == last) {
                slot.answer = Some(UnitAnswer::Postponed);
            }
        }
        start += len;
    }
    Ok(())
}

/// A batch is split only if it is too long for a part of its own.
fn length_of_part(slots: &[Slot<'_>]) -> usize {
    let mut weight = 0;
    let fits = |slot: &&Slot<'_>| {
        let fits = weight < MAX_CALL_WEIGHT;
        weight += slot.unit.weight();
        fits
    };
    let len = slots.iter().take_while(fits).count();
    let whole_calls = slots.get(len).map(|next| slots.partition_point(|it| it.call < next.call));
    whole_calls.filter(|&whole| whole > 0).unwrap_or(len)
}

/// Answers the slots that have no answer yet. It takes one call, unless the store is suspended.
fn send(caller: &mut Caller, calls: &[Call<'_>], slots: &mut [Slot<'_>]) -> Result<(), Error> {
    let mut open: Vec<_> = slots.iter_mut().filter(|slot| slot.answer.is_none()).collect();
    let mut refusal = if open.is_empty() { None } else { caller.refusal_of_this_handle()? };
    let lines = loop {
        if let Some(refusal) = &refusal {
            for slot in open.extract_if(.., |slot| !refusal.admits(slot.unit)) {
                slot.answer = Some(slot.unit.failed(&refusal.error));
            }
        }
        if open.is_empty() {
            return Ok(());
        }
        let requests = || open.iter().flat_map(|slot| slot.unit.requests());
        let kind = match open.iter().flat_map(|slot| slot.unit.reads()).all(|is_read| is_read) {
            true => CallKind::Read,
            false if refusal.is_some() => CallKind::Repair,
            false => CallKind::Change,
        };
        let callers = || lines_for_sweep(calls, &open);
        let sweep =
            match calls[open[0].call..=open[open.len() - 1].call].iter().any(Call::sees_holds) {
                true => Sweep::Needed(&callers),
                false => Sweep::Never,
            };
        let is_dated =
            requests().any(|it| matches!(it.op, Op::Number(Day::Today | Day::TodayIn(_))));
        let reply = caller.try_call(CallOptions { kind, sweep, is_dated }, |command, now| {
            let may_combine = matches!(sweep, Sweep::Never);
            let mut runs = open.chunk_by(|a, b| may_combine && a.unit.repeats(b.unit)).peekable();
            while let Some(run) = runs.next() {
                if run.len() > 1 {
                    command.arg("times").arg(run.len());
                }
                run[0].unit.write(command, now, runs.peek().is_none());
            }
        });
        match reply? {
            Reply::Answered(lines) => break lines,
            Reply::Refused(again) if refusal.is_some() => return Err(again.error),
            Reply::Refused(first) => refusal = Some(first),
        }
    };
    caller.expects_backlog = false;
    let (address, mut lines) = (&caller.link.address, lines.split('\n'));
    for slot in open {
        let answer = lines.next().and_then(|line| slot.unit.read_answer(address, line));
        caller.expects_backlog |= matches!(answer, Some(UnitAnswer::Postponed));
        slot.answer = Some(answer.ok_or_else(|| wire::garbled(address))?);
    }
    Ok(())
}

/// A batch that is split names the stocks of all of its parts, so that it is postponed as a whole.
fn lines_for_sweep(calls: &[Call<'_>], slots: &[&mut Slot<'_>]) -> String {
    let mut lines = String::new();
    for of_one in slots.chunk_by(|a, b| a.call == b.call) {
        let call = &calls[of_one[0].call];
        let reads = if call.is_plain_read() { "r" } else { "" };
        let _infallible = write!(lines, "p{}{reads}", of_one.len());
        lines.extend(
            BTreeSet::from_iter(call.needed_stocks()).into_iter().flat_map(|it| ["\t", it]),
        );
        lines.push('\n');
    }
    lines
}
