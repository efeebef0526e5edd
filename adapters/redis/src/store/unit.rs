//! What the script answers with one line: a request of a batch, a whole transaction, or a device's step.

use redis::Cmd;
use tallymark_core::{CounterOp, Op, Request, StoreError, Transaction, UnixMillis};
use tallymark_std::{
    Answer, Error, TransactionAnswer,
    backend::{DeviceAnswer, DeviceStep, Purpose},
};

use super::{devices, wire};
use crate::address::Address;

#[derive(Clone, Copy)]
pub(super) enum Unit<'a> {
    Request(&'a Request<'a>),
    Transaction(&'a Transaction<'a>),
    Devices(&'a DeviceStep<'a>),
}

pub(super) enum UnitAnswer {
    Request(Answer),
    Transaction(TransactionAnswer),
    Devices(DeviceAnswer),
    Postponed,
}

impl<'a> Unit<'a> {
    pub fn requests(self) -> &'a [Request<'a>] {
        match self {
            Self::Request(request) => std::slice::from_ref(request),
            Self::Transaction(transaction) => transaction.requests,
            Self::Devices(step) => step.requests,
        }
    }

    /// For each of its parts, whether that only reads.
    pub fn reads(self) -> impl Iterator<Item = bool> {
        let (requests, step) = match self {
            Self::Devices(step) => (&[][..], Some(step.purpose == Purpose::Read)),
            _ => (self.requests(), None),
        };
        requests.iter().map(Request::is_read).chain(step)
    }

    /// How much of a call of the script it takes up.
    pub fn weight(self) -> usize {
        let rows = if let Self::Devices(step) = self { step.rows.len() } else { 0 };
        rows + self.requests().iter().map(wire::weight).sum::<usize>()
    }

    /// Whether both are the same step of one counter, which the script can take many times in one go.
    pub fn repeats(self, other: Self) -> bool {
        let (Self::Request(this), Self::Request(other)) = (self, other) else { return false };
        matches!(this.op, Op::Counter(CounterOp::Next { .. }))
            && this.key.is_none()
            && this == other
    }

    /// Its answer if it is wrong in itself.
    pub fn refusal(self) -> Option<UnitAnswer> {
        Some(match self {
            Self::Request(request) => UnitAnswer::Request(Err(request.check().err()?.into())),
            Self::Transaction(it) => UnitAnswer::Transaction(Err(it.check().err()?)),
            Self::Devices(step) => UnitAnswer::Devices(Err(match step.check() {
                Ok(()) => devices::transaction(step)?.check().err()?,
                Err(refusal) => StoreError::Refused(refusal).into(),
            })),
        })
    }

    pub fn failed(self, error: &Error) -> UnitAnswer {
        let cause = StoreError::Store(error.clone());
        match self {
            Self::Request(_) => UnitAnswer::Request(Err(cause)),
            Self::Transaction(_) => UnitAnswer::Transaction(Err(cause.into())),
            Self::Devices(_) => UnitAnswer::Devices(Err(cause.into())),
        }
    }

    pub fn write(self, command: &mut Cmd, now: UnixMillis, is_last: bool) {
        match self {
            Self::Request(request) => wire::write_request(command, request, now, is_last),
            Self::Transaction(transaction) => wire::write_transaction(command, transaction, now),
            Self::Devices(step) => devices::write(command, step, now),
        }
    }

    pub fn read_answer(self, address: &Address, line: &str) -> Option<UnitAnswer> {
        Some(match self {
            _ if line == "~" => UnitAnswer::Postponed,
            Self::Request(_) => UnitAnswer::Request(wire::read_answer(address, line)?),
            Self::Transaction(_) => {
                UnitAnswer::Transaction(wire::read_transaction_answer(address, line)?)
            }
            Self::Devices(_) => UnitAnswer::Devices(devices::read_answer(address, line)?),
        })
    }
}
