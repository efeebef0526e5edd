//! The rules of a [`HoldStore`](crate::HoldStore), for those who write one.
//!
//! A store brings its tables as a [`Ledger`]. Inside one atomic and durable step it calls
//! [`Moment::expire`] for each open hold that is due, and then [`Moment::apply`]. It keeps what was
//! written even if the request is refused, since an expiry is written down before it is reported.

mod holds;

use core::{ops::DerefMut, time::Duration};

use crate::{
    Hold, HoldItem, KeyRecord, Op, Outcome, Refusal, Reply, Request, Stock, StoreError, UnixMillis,
};

/// How long ended holds and request keys are kept, unless a store is told otherwise.
pub const DEFAULT_RETENTION: Duration = Duration::from_secs(24 * 3600);

/// A store's four tables. A `put` of `None` removes the row.
///
/// A request reads every row that it will change before it writes any. Its first write is the only
/// one that can add a row, apart from its request key.
#[expect(missing_docs, reason = "each method reads or writes the row that it names")]
pub trait Ledger {
    /// How the tables fail.
    type Error;
    /// An owned name.
    type Name: AsRef<str>;
    /// An owned list of a hold's items.
    type Items: DerefMut<Target = [HoldItem<Self::Name>]>;

    /// Copies the items of a new hold.
    fn own_items<'a>(
        items: impl Iterator<Item = HoldItem<&'a str>>,
    ) -> Result<Self::Items, Self::Error>;

    fn counter(&mut self, name: &str) -> Result<Option<i64>, Self::Error>;
    fn put_counter(&mut self, name: &str, value: Option<i64>) -> Result<(), Self::Error>;

    fn stock(&mut self, name: &str) -> Result<Option<Stock>, Self::Error>;
    fn put_stock(&mut self, name: &str, stock: Option<Stock>) -> Result<(), Self::Error>;

    fn hold(&mut self, key: &str) -> Result<Option<(Hold, Self::Items)>, Self::Error>;
    fn put_hold(&mut self, key: &str, hold: Hold, items: &Self::Items) -> Result<(), Self::Error>;

    fn key(&mut self, key: &str) -> Result<Option<KeyRecord>, Self::Error>;
    fn put_key(&mut self, key: &str, record: KeyRecord) -> Result<(), Self::Error>;
}

/// The time of one step, on the store's clock.
///
/// Ended holds and request keys whose time has passed count as missing, so a store may remove them
/// at its leisure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Moment {
    now: UnixMillis,
    kept_until: UnixMillis,
    expires_holds: bool,
}

type LedgerResult<T, L> = Result<T, StoreError<<L as Ledger>::Error>>;

impl Moment {
    /// Holds that end at this moment, and request keys used in it, are kept for `retention`: at
    /// least a millisecond, and at most [`Hold::MAX_TTL`].
    pub fn new(now: UnixMillis, retention: Duration) -> Self {
        let kept_until = now.plus(whole_millis(retention.min(Hold::MAX_TTL)).max(1));
        Self { now, kept_until, expires_holds: true }
    }

    /// The same moment for a suspended store, in which a hold that is due stays open.
    #[must_use]
    pub const fn without_expiry(self) -> Self {
        Self { expires_holds: false, ..self }
    }

    /// The time of the step.
    pub const fn now(self) -> UnixMillis {
        self.now
    }

    /// Applies one request. A refused one changes nothing, except that its hold may expire.
    pub fn apply<L: Ledger>(self, ledger: &mut L, request: &Request<'_>) -> LedgerResult<Reply, L> {
        request.check()?;
        let Some(key) = request.key.filter(|_| !request.is_read()) else {
            return self.apply_op(ledger, request.name, request.op);
        };
        let fingerprint = request.fingerprint();
        match (self.kept_key(ledger, key)?, request.op) {
            (Some(record), _) if record.fingerprint != fingerprint => {
                Err(Refusal::KeyReused.into())
            }
            (Some(_), Op::Hold(op)) => self.repeat_on_hold(ledger, request.name, op),
            (Some(record), _) => Ok(Reply::new(record.outcome, false)),
            (None, op) => {
                let reply = self.apply_op(ledger, request.name, op)?;
                if reply.changed {
                    let outcome = if let Op::Hold(_) = op { Outcome::Done } else { reply.outcome };
                    let record = KeyRecord::new(fingerprint, outcome, self.kept_until);
                    ledger.put_key(key, record).map_err(StoreError::Store)?;
                }
                Ok(reply)
            }
        }
    }

    fn apply_op<L: Ledger>(self, ledger: &mut L, name: &str, op: Op<'_>) -> LedgerResult<Reply, L> {
        let (reply, written) = match op {
            Op::Hold(op) => return self.apply_to_hold(ledger, name, op),
            Op::Counter(op) => {
                let (state, value) = op.apply(ledger.counter(name).map_err(StoreError::Store)?)?;
                let reply = Reply::to_counter_op(op, value);
                (reply, reply.changed.then(|| ledger.put_counter(name, state)))
            }
            Op::Stock(op) => {
                let (state, outcome) = op.apply(ledger.stock(name).map_err(StoreError::Store)?)?;
                let reply = Reply::to_stock_op(op, outcome);
                (reply, reply.changed.then(|| ledger.put_stock(name, state)))
            }
            Op::GetKey => {
                let record = self.kept_key(ledger, name)?.ok_or(Refusal::NoKey)?;
                (Reply::new(record.outcome, false), None)
            }
            Op::RestoreKey(record) => {
                let changed = match self.kept_key(ledger, name)? {
                    Some(kept) if kept.fingerprint == record.fingerprint => false,
                    Some(_) => return Err(Refusal::KeyReused.into()),
                    None => record.kept_until > self.now,
                };
                (Reply::new(Outcome::Done, changed), changed.then(|| ledger.put_key(name, record)))
            }
        };
        written.transpose().map_err(StoreError::Store)?;
        Ok(reply)
    }

    fn kept_key<L: Ledger>(self, ledger: &mut L, key: &str) -> LedgerResult<Option<KeyRecord>, L> {
        let record = ledger.key(key).map_err(StoreError::Store)?;
        Ok(record.filter(|record| record.kept_until > self.now))
    }
}

pub(super) fn whole_millis(span: Duration) -> u64 {
    span.as_millis().try_into().unwrap_or(u64::MAX)
}
