//! The device's side of lending, on a host's store.

mod books;
mod update;

use std::thread;

use tallymark_core::StoreError;

pub(crate) use self::books::{Books, Planned, SYNCED_ROW, synced_text};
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

    /// Whether it has borrowed stock, and has taken no answer since the restore with this mark.
    fn awaits_answer(&self, restore_mark: &str) -> Done<bool>;
}

/// What became of an answer. It is not public API.
#[doc(hidden)]
#[derive(Debug)]
pub enum Attempt {
    Taken(GatewayUpdate),
    /// Some holds have expired, and more are due.
    Postponed,
    /// It proves that the store has forgotten something, so it is taken only once that is suspended.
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
    /// back or copied. It is then [suspended](StoreStatus) before the answer is taken.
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
                    self.store.update_status(suspend).map_err(StoreError::Store)?
                }
            }
        }
    }

    /// Reports through `send` and accepts the answer, and does so again if that made it return units.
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

/// Refuses to open a restored gateway, whose lent units may since have been sold or returned.
pub(crate) fn check_resume(store: &Store, status: &StoreStatus) -> Result<(), Error> {
    let restored = store.gateway_storage().zip(status.detail(SuspendReason::Restored));
    if !restored.map_or(Ok(false), |(storage, mark)| storage.awaits_answer(mark))? {
        return Ok(());
    }
    let message = "the store is a restored gateway, whose lent units may since have been sold or \
        returned; sync it with its server first, or force the resume and risk selling them twice";
    Err(Error::new(ErrorKind::Refused, message))
}
