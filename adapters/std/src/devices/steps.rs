//! Reads a device's books, applies a change to the copy, and stores it unless the row has changed.
//!
//! It is written once, as `async`. A blocking caller's futures are always ready.

use std::{
    collections::BTreeMap,
    future::ready,
    pin::pin,
    task::{Context, Poll, Waker},
};

use tallymark_core::{Refusal, Request, StockOp, StoreError, UnixMillis};

use super::{
    Done,
    books::{Available, Books},
    holds::HoldChange,
};
use crate::{
    Error, ErrorKind, Store,
    backend::{
        Call, CallAnswer, DeviceEntry, DeviceOutcome, DeviceStep, Purpose, RowSwap, unanswered,
    },
};

/// How the rows with the devices' books begin.
pub(super) const DEVICE_ROW: &str = "device ";
pub(super) const MAX_ATTEMPTS: usize = 100;
/// Buyers may keep taking the last units faster than a step can. Then the report is only booked.
const ATTEMPTS_TO_LEND: usize = 8;

/// A way to make a call.
pub(super) trait Caller {
    fn call(&self, call: Call<'_>) -> impl Future<Output = CallAnswer> + Send;
}

impl Caller for Store {
    fn call(&self, call: Call<'_>) -> impl Future<Output = CallAnswer> + Send {
        ready(Self::call(self, call))
    }
}

#[cfg(feature = "tokio")]
impl Caller for crate::AsyncStore {
    fn call(&self, call: Call<'_>) -> impl Future<Output = CallAnswer> + Send {
        Self::call(self, call, || true)
    }
}

pub(super) fn at_once<T>(future: impl Future<Output = Done<T>>) -> Done<T> {
    match pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(done) => done,
        Poll::Pending => Err(StoreError::Store(unanswered())),
    }
}

pub(super) struct Steps<'a, C> {
    pub caller: &'a C,
    pub token_name: Option<&'a str>,
}

/// What a change is decided on.
pub(super) struct Attempt {
    pub now: UnixMillis,
    pub available: Available,
    pub lends: bool,
}

/// What a change gives its caller, and the `op` and the text of its entry in the journal.
pub(super) type Changed<T> = (T, Option<(&'static str, String)>);

impl<C: Caller> Steps<'_, C> {
    pub async fn take(&self, step: DeviceStep<'_>) -> Done<DeviceOutcome> {
        loop {
            if let CallAnswer::Devices(answer) = self.caller.call(Call::Devices(step)).await {
                return answer.map_err(|error| error.cause);
            }
        }
    }

    pub async fn read_row(&self, name: &str) -> Done<(Option<String>, UnixMillis)> {
        let rows = [RowSwap { name, old: None, new: None }];
        let outcome = self.take(DeviceStep::new(Purpose::Read, &rows)).await?;
        Ok((outcome.differing.and_then(|mut rows| rows.pop()?), outcome.now))
    }

    pub async fn serial_of(&self, number: u32) -> Done<String> {
        Ok(self.read_row(&number_row(number)).await?.0.ok_or(Refusal::NoDevice)?)
    }

    pub async fn read(&self, serial: &str) -> Done<Books> {
        parse(serial, &self.read_row(&device_row(serial)).await?.0.ok_or(Refusal::NoDevice)?)
    }

    /// `change` runs again if the row or a stock was not as it assumed. If it `lends`, that is left
    /// out when the store is suspended.
    pub async fn update<T>(
        &self,
        serial: &str,
        lends: bool,
        change: impl Fn(&mut Books, &Attempt) -> Done<Changed<T>>,
    ) -> Done<(T, Books)> {
        let name = device_row(serial);
        let (mut text, now) = self.read_row(&name).await?;
        let (mut attempt, mut shortages) =
            (Attempt { now, available: Available::default(), lends }, 0);
        for _ in 0..MAX_ATTEMPTS {
            let old = text.as_deref().ok_or(Refusal::NoDevice)?;
            let before = parse(serial, old)?;
            let mut books = Books { revision: before.revision + 1, ..before.clone() };
            let (done, entry) = change(&mut books, &attempt)?;
            let hold = HoldChange::between(&before, &mut books);
            let (amounts, new) = (hold.amounts(), books.to_text());
            let rows = [RowSwap { name: &name, old: Some(old), new: Some(&new) }];
            let requests = hold.requests(&amounts, self.token_name);
            let purpose = if attempt.lends { Purpose::Change } else { Purpose::Repair };
            let entry = entry.as_ref().map(|(op, text)| self.entry(op, serial, text));
            let step = DeviceStep { requests: &requests, entry, ..DeviceStep::new(purpose, &rows) };
            match self.take(step).await {
                Ok(DeviceOutcome { differing: None, .. }) => return Ok((done, books)),
                Ok(DeviceOutcome { differing: Some(mut rows), now }) => {
                    (text, attempt.now) = (rows.pop().flatten(), now);
                }
                Err(StoreError::Refused(
                    Refusal::TooFewAvailable { .. } | Refusal::NoItemStock { .. },
                )) => {
                    shortages += 1;
                    attempt.lends &= shortages < ATTEMPTS_TO_LEND;
                    attempt.available = Available(Some(self.available(books.stock_names()).await?));
                }
                Err(StoreError::Refused(refusal)) if !requests.is_empty() => {
                    let message = format!(
                        "the hold of device {serial:?} does not match its books: {refusal}"
                    );
                    return Err(StoreError::Store(Error::new(ErrorKind::Damaged, message)));
                }
                Err(StoreError::Store(error)) if attempt.lends && is_suspension(&error) => {
                    attempt.lends = false;
                }
                Err(error) => return Err(error),
            }
        }
        Err(too_busy())
    }

    /// The available units of those that exist.
    pub async fn available(
        &self,
        names: impl IntoIterator<Item = &str>,
    ) -> Done<BTreeMap<String, u64>> {
        let reads = Vec::from_iter(names.into_iter().map(read_stock));
        let answers = loop {
            if let CallAnswer::Batch(answers) = self.caller.call(Call::Batch(&reads)).await {
                break answers;
            }
        };
        let mut stocks = BTreeMap::new();
        for (read, answer) in reads.iter().zip(answers) {
            match answer {
                Err(StoreError::Refused(Refusal::NoStock)) => {}
                answer => _ = stocks.insert(read.name.into(), answer?.stock()?.stock.available()),
            }
        }
        Ok(stocks)
    }

    pub fn entry<'a>(&'a self, op: &'static str, name: &'a str, text: &'a str) -> DeviceEntry<'a> {
        DeviceEntry { op, name, text, token_name: self.token_name }
    }
}

pub(super) fn device_row(serial: &str) -> String {
    format!("{DEVICE_ROW}{serial}")
}

/// The row that has the serial number of a device's number.
pub(crate) fn number_row(number: u32) -> String {
    format!("number {number}")
}

pub(super) fn parse(serial: &str, text: &str) -> Done<Books> {
    Books::from_text(serial, text).ok_or_else(|| {
        let message = format!("the books of device {serial:?} are damaged");
        StoreError::Store(Error::new(ErrorKind::Damaged, message))
    })
}

pub(super) fn too_busy() -> StoreError<Error> {
    let message =
        "others keep changing the device or its stocks; nothing was changed, so try again";
    StoreError::Store(Error::new(ErrorKind::Unavailable, message))
}

fn read_stock(name: &str) -> Request<'_> {
    Request::stock(name, StockOp::Get)
}

fn is_suspension(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::Suspended | ErrorKind::RolledBack)
}
