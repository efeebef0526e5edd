//! The releases of a device's firmware, and the library's types as each one has them.

use std::ops::Range;

use embedded_storage::nor_flash::NorFlash;
use tallymark_conformance::flash::Fault;
use tallymark_core::{
    HoldStore, Layout, Outcome, Reply, StoreError, Transaction, UnixMillis, WorkerIdSource,
};
use tallymark_flash::{FlashStore, FlashWorker, SharedRegion};

use super::boards::Hardware;
use crate::device::{Failure, T0};

pub const WORKER: u32 = 7;
pub const WINDOW_MS: u32 = 1000;

type Small<F> = FlashStore<F, 4, 16, 2, 3, 3>;
pub type Large<F> = FlashStore<F, 8, 16, 4, 8, 3>;

#[derive(Clone, Debug)]
pub struct Release {
    pub is_large: bool,
    /// Whether it calls `upgrade`, and so can use holds and request keys.
    pub upgrades: bool,
    /// `None` if the worker id is in the store's region.
    pub worker: Option<Place>,
    pub store: Place,
}

#[derive(Clone, Debug)]
pub struct Place {
    pub region: Range<u32>,
    pub moved_from: Option<Range<u32>>,
}

impl Release {
    pub fn keys(&self) -> usize {
        if self.is_large { 8 } else { 3 }
    }
}

pub struct Firmware {
    pub source: Box<dyn Source>,
    /// Unless the source has it.
    pub store: Option<Box<dyn Store>>,
}

pub fn boot<const READ: usize, const WRITE: usize, const PAGE: usize>(
    hardware: &Hardware,
    release: &Release,
) -> Firmware {
    let driver = || hardware.driver::<READ, WRITE, PAGE>();
    let region = release.store.region.clone();
    let worker = release.worker.as_ref().map(|place| {
        let worker = FlashWorker::new(driver(), place.region.clone()).unwrap();
        Box::new(worker.with_window_ms(WINDOW_MS)) as Box<dyn Source>
    });
    match release.is_large {
        true => join(worker, Large::new(driver(), region).unwrap()),
        false => join(worker, Small::new(driver(), region).unwrap()),
    }
}

fn join<F: NorFlash<Error = Fault> + 'static, const N: usize, const H: usize, const K: usize>(
    worker: Option<Box<dyn Source>>,
    store: FlashStore<F, N, 16, H, K, 3>,
) -> Firmware {
    match worker {
        Some(source) => Firmware { source, store: Some(Box::new(store)) },
        None => {
            let source = Box::new(SharedRegion::new(store).with_window_ms(WINDOW_MS));
            Firmware { source, store: None }
        }
    }
}

pub trait Region {
    fn provision(&mut self) -> Result<(), Failure>;
    fn upgrade(&mut self) -> Result<(), Failure>;
    fn move_over(&mut self, old: Range<u32>) -> Result<(), Failure>;
}

pub trait Source: Region + WorkerIdSource<Error = Failure> {
    fn repair_window(&mut self, now: UnixMillis) -> Result<(), Failure>;
    fn shared_store(&mut self) -> Option<&mut (dyn Store + 'static)>;
}

pub trait Store: Region + HoldStore<Error = Failure> {
    /// Gives the last operation's outcome, as the next does.
    fn transact(&mut self, transaction: Transaction<'_>) -> Result<Outcome, StoreError<Failure>>;
    fn last_outcome(&mut self, key: &str) -> Result<Option<Outcome>, Failure>;
}

impl<F: NorFlash<Error = Fault>> Region for FlashWorker<F> {
    fn provision(&mut self) -> Result<(), Failure> {
        self.provision_for(&Layout::IDWORKER, WORKER, UnixMillis(T0))
    }

    fn upgrade(&mut self) -> Result<(), Failure> {
        self.upgrade()
    }

    fn move_over(&mut self, old: Range<u32>) -> Result<(), Failure> {
        self.move_over(old)
    }
}

impl<F: NorFlash<Error = Fault>> Source for FlashWorker<F> {
    fn repair_window(&mut self, now: UnixMillis) -> Result<(), Failure> {
        self.repair_window(now)
    }

    fn shared_store(&mut self) -> Option<&mut (dyn Store + 'static)> {
        None
    }
}

impl<F: NorFlash<Error = Fault>, const N: usize, const H: usize, const K: usize> Region
    for SharedRegion<FlashStore<F, N, 16, H, K, 3>>
{
    fn provision(&mut self) -> Result<(), Failure> {
        self.provision_for(&Layout::IDWORKER, WORKER, UnixMillis(T0))
    }

    fn upgrade(&mut self) -> Result<(), Failure> {
        self.store().upgrade()
    }

    fn move_over(&mut self, old: Range<u32>) -> Result<(), Failure> {
        self.store().move_over(old)
    }
}

impl<F: NorFlash<Error = Fault> + 'static, const N: usize, const H: usize, const K: usize> Source
    for SharedRegion<FlashStore<F, N, 16, H, K, 3>>
{
    fn repair_window(&mut self, now: UnixMillis) -> Result<(), Failure> {
        self.repair_window(now)
    }

    fn shared_store(&mut self) -> Option<&mut (dyn Store + 'static)> {
        Some(self.store())
    }
}

impl<F: NorFlash<Error = Fault>, const N: usize, const H: usize, const K: usize> Region
    for FlashStore<F, N, 16, H, K, 3>
{
    fn provision(&mut self) -> Result<(), Failure> {
        self.provision()
    }

    fn upgrade(&mut self) -> Result<(), Failure> {
        self.upgrade()
    }

    fn move_over(&mut self, old: Range<u32>) -> Result<(), Failure> {
        self.move_over(old)
    }
}

impl<F: NorFlash<Error = Fault>, const N: usize, const H: usize, const K: usize> Store
    for FlashStore<F, N, 16, H, K, 3>
{
    fn transact(&mut self, transaction: Transaction<'_>) -> Result<Outcome, StoreError<Failure>> {
        let mut replies = [Reply::new(Outcome::Done, false); 3];
        self.transaction(transaction, &mut replies).map_err(|error| error.cause)?;
        Ok(replies[transaction.requests.len() - 1].outcome)
    }

    fn last_outcome(&mut self, key: &str) -> Result<Option<Outcome>, Failure> {
        let mut last = None;
        assert_eq!(self.outcomes(key, |outcome| last = Some(outcome))?, last.is_some());
        Ok(last)
    }
}
