//! The rules of a [`HoldStore`](crate::HoldStore), for those who write one.
//!
//! A store brings its tables as a [`Ledger`]. Inside one atomic and durable step it calls
//! [`Moment::expire`] for each open hold that is due, and then [`Moment::apply`]. It keeps what was
//! written even if the request is refused, since an expiry is written down before it is reported.

use core::{ops::DerefMut, time::Duration};

use crate::{
    Hold, HoldDetails, HoldItem, KeyRecord, Outcome, Reply, Request, Stock, StoreError, UnixMillis,
    step::Step,
};

/// How long ended holds and request keys are kept, unless a store is told otherwise.
pub const DEFAULT_RETENTION: Duration = Duration::from_secs(24 * 3600);

/// A store's four tables. A `put` of `None` removes the row.
///
/// A request reads every row that it will change before it writes any. Its first write is the only
/// one that can add a row, apart from its request key.
///
/// Transactions, numbers, notes and holds that change need the provided methods too. Tables that
/// leave those as they are refuse them with [`NeedsUpgrade`](crate::Refusal::NeedsUpgrade).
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

    /// Whether a server has lent the stock to this store, so that only sales may change it.
    fn is_lent(&mut self, _name: &str) -> Result<bool, Self::Error> {
        Ok(false)
    }

    /// Whether it implements the methods below, and keeps a hold's [revision](Hold::revision) and
    /// every kind of [`Outcome`].
    fn is_upgraded(&self) -> bool {
        false
    }

    /// The rules call this in place of [`hold`](Self::hold).
    fn hold_with_details(&mut self, key: &str) -> Result<Option<HoldRow<Self>>, Self::Error> {
        Ok(self.hold(key)?.map(|(hold, items)| (hold, items, HoldDetails::NONE)))
    }

    /// The rules call this in place of [`put_hold`](Self::put_hold).
    fn put_hold_with_details(
        &mut self,
        key: &str,
        hold: Hold,
        items: &Self::Items,
        _details: HoldDetails<&str>,
    ) -> Result<(), Self::Error> {
        self.put_hold(key, hold, items)
    }

    /// Visits the outcomes that were stored with this request key, in their order.
    fn transaction_outcomes(
        &mut self,
        _key: &str,
        _visit: &mut dyn FnMut(Outcome),
    ) -> Result<(), Self::Error> {
        Ok(())
    }

    /// Like [`put_key`](Self::put_key), with the outcome of each operation of a transaction.
    fn put_transaction_key(
        &mut self,
        key: &str,
        record: KeyRecord,
        _outcomes: impl Iterator<Item = Outcome>,
    ) -> Result<(), Self::Error> {
        self.put_key(key, record)
    }
}

/// All that a [`Ledger`] keeps of a hold.
pub type HoldRow<L> = (Hold, <L as Ledger>::Items, HoldDetails<<L as Ledger>::Name>);

/// The time of one step, on the store's clock.
///
/// Ended holds and request keys whose time has passed count as missing, so a store may remove them
/// at its leisure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Moment {
    now: UnixMillis,
    pub(super) kept_until: UnixMillis,
    expires_holds: bool,
}

type LedgerResult<T, L> = Result<T, StoreError<<L as Ledger>::Error>>;

impl Moment {
    /// The latest time that every store keeps exactly.
    pub const FOREVER: UnixMillis = UnixMillis((1 << 53) - 1);

    /// Holds that end at this moment, and request keys used in it, are kept for `retention`: at
    /// least a millisecond, and at most [`Hold::MAX_TTL`].
    pub fn new(now: UnixMillis, retention: Duration) -> Self {
        let kept_until = now.plus(whole_millis(retention.min(Hold::MAX_TTL)).max(1));
        Self { now, kept_until, expires_holds: true }
    }

    /// For a store that drops ended holds and request keys by count: time never makes them past.
    #[doc(hidden)]
    pub fn keeping_forever(now: UnixMillis) -> Self {
        let now = now.min(UnixMillis(Self::FOREVER.0 - 1));
        Self { now, kept_until: Self::FOREVER, expires_holds: true }
    }

    /// The same moment for a suspended store, in which a hold that is due stays open.
    #[must_use]
    #[doc(hidden)]
    pub const fn without_expiry(self) -> Self {
        Self { expires_holds: false, ..self }
    }

    /// The time of the step.
    pub const fn now(self) -> UnixMillis {
        self.now
    }

    /// Applies one request. A refused one changes nothing, except that its hold may expire.
    pub fn apply<L: Ledger>(self, ledger: &mut L, request: &Request<'_>) -> LedgerResult<Reply, L> {
        Step::new(self, ledger, &mut ()).apply(request)
    }

    /// Ends a hold if it is open and due. Refused only if its stocks do not have its units.
    pub fn expire<L: Ledger>(self, ledger: &mut L, key: &str) -> LedgerResult<(), L> {
        Step::new(self, ledger, &mut ()).expire(key)
    }

    pub(super) fn must_expire(self, open: Hold) -> bool {
        self.expires_holds && open.is_due(self.now)
    }
}

pub(super) fn whole_millis(span: Duration) -> u64 {
    span.as_secs().saturating_mul(1000).saturating_add(span.subsec_millis().into())
}
