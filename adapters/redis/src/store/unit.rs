//! What the script answers with one line: a request of a batch, or a whole transaction.

use redis::Cmd;
use tallymark_core::{Request, StoreError, Transaction, UnixMillis};
use tallymark_std::{Answer, Error, TransactionAnswer};

use super::wire;
use crate::address::Address;

#[derive(Clone, Copy)]
pub(super) enum Unit<'a> {
    Request(&'a Request<'a>),
    Transaction(&'a Transaction<'a>),
}

pub(super) enum UnitAnswer {
    Request(Answer),
    Transaction(TransactionAnswer),
    Postponed,
}

impl<'a> Unit<'a> {
    pub fn requests(self) -> &'a [Request<'a>] {
        match self {
            Self::Request(request) => std::slice::from_ref(request),
            Self::Transaction(transaction) => transaction.requests,
        }
    }

    /// Its answer if it is wrong in itself.
    pub fn refusal(self) -> Option<UnitAnswer> {
        Some(match self {
            Self::Request(request) => UnitAnswer::Request(Err(request.check().err()?.into())),
            Self::Transaction(it) => UnitAnswer::Transaction(Err(it.check().err()?)),
        })
    }

    pub fn failed(self, error: &Error) -> UnitAnswer {
        let cause = StoreError::Store(error.clone());
        match self {
            Self::Request(_) => UnitAnswer::Request(Err(cause)),
            Self::Transaction(_) => UnitAnswer::Transaction(Err(cause.into())),
        }
    }

    pub fn write(self, command: &mut Cmd, now: UnixMillis, is_last: bool) {
        match self {
            Self::Request(request) => wire::write_request(command, request, now, is_last),
            Self::Transaction(transaction) => wire::write_transaction(command, transaction, now),
        }
    }

    pub fn read_answer(self, address: &Address, line: &str) -> Option<UnitAnswer> {
        Some(match self {
            _ if line == "~" => UnitAnswer::Postponed,
            Self::Request(_) => UnitAnswer::Request(wire::read_answer(address, line)?),
            Self::Transaction(_) => {
                UnitAnswer::Transaction(wire::read_transaction_answer(address, line)?)
            }
        })
    }
}
