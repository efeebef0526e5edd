//! The device's side of lending, on a host's store.

mod books;
mod update;

use std::thread;

use tallymark_core::StoreError;

pub(crate) use self::books::{Books, INCARNATION_ROW, Planned, with_incarnation};
pub use self::{
    books::borrowed_row,
    update::{GATEWAY_ACCEPT, GatewayChange, GatewayUpdate},
};
use crate::{
    Error, ErrorKind, Store, StoreStatus, SuspendReason,
    backend::{BACKLOG_PAUSE, Backend},
    devices::DeviceCredential,
    os::random,
};

pub(crate) type Done<T> = Result<T, StoreError<Error>>;

/// Buyers who keep giving up units can make each answer return some. The next sync reports those.
const MAX_ROUNDS: usize = 4;

/// Borrows stock from a server, so that a store can sell it with no network.
///
/// The store must be SQLite, or in memory. It sells with its ordinary operations, from any process.
/// Messages may be lost, repeated, late or out of order.
///
/// ```
/// # use tallymark_core::{CounterStore, Refusal, StoreError};
/// # use tallymark_std::{Gateway, InMemory, devices::DeviceRegistry};
/// let (mut shop, mut ferry) = (InMemory::new().open()?, InMemory::new().open()?);
/// shop.init("tickets", 100, false)?;
/// let gateway = Gateway::new(ferry.clone(), shop.devices().add("ferry-1")?)?;
/// shop.devices().allot("ferry-1", &[("tickets", 20)])?;
///
/// let answer = shop.devices().answer(&gateway.report()?)?;
/// assert_eq!(gateway.accept(&answer)?.changes[0].received, 20);
/// assert!(gateway.accept(&answer)?.changes.is_empty());
///
/// ferry.reserve("tickets", 3)?;
/// ferry.complete("tickets", 3)?;
/// assert!(matches!(ferry.restock("tickets", 1), Err(StoreError::Refused(Refusal::LentStock))));
///
/// shop.devices().allot("ferry-1", &[("tickets", 0)])?;
/// gateway.sync(|report| shop.devices().answer(report), |_| {})?;
/// assert_eq!(shop.stock("tickets")?.map(|it| it.available()), Some(97));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Gateway {
    store: Store,
    credential: DeviceCredential,
}

/// The steps of a gateway, each one commit. It is not public API.
#[doc(hidden)]
pub trait GatewayStorage {
    /// `incarnation` is stored first, unless the store has one.
    fn report(&self, credential: &DeviceCredential, incarnation: u64) -> Done<Vec<u8>>;

    fn accept(&self, credential: &DeviceCredential, answer: &[u8]) -> Done<Attempt>;

    /// If the store is a gateway that is suspended as having forgotten something, drops its lent stocks
    /// and gives it this incarnation. One that a restore has not filled is refused without `force`.
    fn start_anew(&self, incarnation: u64, force: bool) -> Done<()>;
}

/// What became of an answer. It is not public API.
#[doc(hidden)]
#[derive(Debug)]
pub enum Attempt {
    Taken(GatewayUpdate),
    /// Some holds have expired, and more are due.
    Postponed,
    /// It proves that the store has forgotten something, and was not taken.
    ShowsLoss,
}

impl Gateway {
    /// Refused if this kind of store cannot be a gateway. It changes nothing.
    pub fn new(store: Store, credential: DeviceCredential) -> Result<Self, Error> {
        let gateway = Self { store, credential };
        gateway.storage()?;
        Ok(gateway)
    }

    /// The totals of each lent stock, as a message for the server.
    ///
    /// The first report gives the store its incarnation, and ties it to the credential's serial number.
    pub fn report(&self) -> Done<Vec<u8>> {
        let incarnation = random().map_err(StoreError::Store)?;
        self.storage().map_err(StoreError::Store)?.report(&self.credential, incarnation)
    }

    /// Takes in the server's answer in one commit. One that brings nothing new writes nothing.
    ///
    /// If the server knows of sales or returns that an open store has forgotten, the store was rolled
    /// back or copied. It is then [suspended](StoreStatus). Such a store, like a restored one, takes no
    /// answer until [`Store::resume`] has made it a new incarnation.
    pub fn accept(&self, answer: &[u8]) -> Done<GatewayUpdate> {
        let storage = self.storage().map_err(StoreError::Store)?;
        let suspend = |status: &mut StoreStatus| {
            status.suspend(SuspendReason::RolledBack, "");
            Ok(())
        };
        loop {
            match storage.accept(&self.credential, answer)? {
                Attempt::Taken(update) => return Ok(update),
                Attempt::Postponed => thread::sleep(BACKLOG_PAUSE),
                Attempt::ShowsLoss => {
                    self.store.update_status(suspend).map_err(StoreError::Store)?;
                    return Ok(GatewayUpdate { had_forgotten: true, ..GatewayUpdate::default() });
                }
            }
        }
    }

    /// Reports through `send` and accepts the answer, and does so again if that made a report due.
    /// `on_update` is told what each answer did, even if a later exchange fails.
    pub fn sync(
        &self,
        mut send: impl FnMut(&[u8]) -> Done<Vec<u8>>,
        mut on_update: impl FnMut(GatewayUpdate),
    ) -> Done<()> {
        for _ in 0..MAX_ROUNDS {
            let update = self.accept(&send(&self.report()?)?)?;
            let is_agreed = !update.is_report_due();
            on_update(update);
            if is_agreed {
                break;
            }
        }
        Ok(())
    }

    fn storage(&self) -> Result<&dyn GatewayStorage, Error> {
        let message = "this kind of store cannot be a gateway; give the gateway a SQLite store of \
            its own (sqlite:FILE)";
        self.store.gateway_storage().ok_or_else(|| Error::new(ErrorKind::Unsupported, message))
    }
}

/// Ends the incarnation of a gateway that may have forgotten something, as it may have sold any of its
/// lent units. The server holds those until they are written off, and no old answer fits the new one.
pub(crate) fn before_resume(store: &Store, status: &StoreStatus, force: bool) -> Result<(), Error> {
    match store.gateway_storage().filter(|_| status.may_have_forgotten()) {
        Some(storage) => Ok(storage.start_anew(random()?, force)?),
        None => Ok(()),
    }
}
