//! A step on the table of devices, as devices.lua takes and answers it.

use redis::Cmd;
use tallymark_core::{Transaction, UnixMillis};
use tallymark_std::backend::{DeviceAnswer, DeviceOutcome, DeviceStep, Purpose};

use super::wire;
use crate::address::Address;

/// The transaction that the script is to run.
pub(super) fn transaction<'a>(step: &DeviceStep<'a>) -> Option<Transaction<'a>> {
    step.transaction().filter(|_| step.purpose != Purpose::Read)
}

pub(super) fn write(command: &mut Cmd, step: &DeviceStep<'_>, now: UnixMillis) {
    let (writes, transaction) = (step.purpose != Purpose::Read, transaction(step));
    let length = 4 * step.rows.len() + transaction.map_or(0, |it| 6 + wire::length_of(&it));
    let entry = step.entry.filter(|_| writes);
    let entry = entry.map(|it| [it.op, it.name, it.token_name.unwrap_or_default(), it.text]);
    command.arg("devices").arg(length).arg(&entry.unwrap_or_default());
    for row in step.rows {
        let texts = [row.old, if writes { row.new } else { row.old }];
        command.arg("row").arg(row.name).arg(&texts.map(Option::unwrap_or_default));
    }
    transaction.iter().for_each(|it| wire::write_transaction(command, it, now));
}

pub(super) fn read_answer(address: &Address, line: &str) -> Option<DeviceAnswer> {
    let Some(rest) = line.strip_prefix(['+', '=', '*']) else {
        return wire::read_transaction_answer(address, line)?.err().map(Err);
    };
    let mut fields = rest.split('\t');
    let now = UnixMillis(fields.next()?.parse().ok()?);
    let texts = fields.map(|text| (!text.is_empty()).then(|| text.to_owned()));
    Some(Ok(DeviceOutcome { now, differing: line.starts_with('*').then(|| texts.collect()) }))
}
