//! A machine: its clock and its storage outlast the process on it.

use tallymark_conformance::flash::{Flash, chips::Nor};
use tallymark_core::{Config, CounterStore, Generator, UnixMillis, WorkerIdSource};
use tallymark_flash::{FlashStore, FlashWorker};

use crate::{
    Sabotage,
    clock::WrongClock,
    folder::{Folder, FolderSource},
    leases::Leases,
    shop::Order,
};

pub type Chip = Flash<Nor<4, 256>>;
const WORKER_REGION: std::ops::Range<u32> = 0..512;
const STORE_REGION: std::ops::Range<u32> = 512..2048;

#[derive(Debug)]
pub struct Failed;

pub enum Storage {
    Leases(Leases),
    Folder(Folder, Option<Sabotage>),
    Flash(Chip),
}

pub struct Node {
    pub clock: WrongClock,
    pub storage: Storage,
    pub paused_until: UnixMillis,
    config: Config,
    pub process: Process,
}

/// What a crash loses.
pub struct Process {
    pub ids: Box<dyn Ids>,
    pub last_id: Option<u64>,
    pub counters: Option<FlashStore<Chip, 1, 1>>,
    /// Sent again until it is answered.
    pub order: Option<Order>,
}

/// A generator on any source.
pub trait Ids {
    fn take(&mut self, most: u64) -> Option<std::ops::Range<u64>>;
    fn release(&mut self);
    fn holds_a_worker_id(&self) -> bool;
}

impl<S: WorkerIdSource> Ids for Generator<WrongClock, S> {
    fn take(&mut self, most: u64) -> Option<std::ops::Range<u64>> {
        match most {
            1 => self.next_id().ok().map(|id| id.get()..id.get() + 1),
            _ => self.next_batch(most).ok().map(|ids| ids.as_range()),
        }
    }

    fn release(&mut self) {
        let _ = Self::release(self);
    }

    fn holds_a_worker_id(&self) -> bool {
        !self.grants().is_empty()
    }
}

impl Storage {
    pub fn provisioned(worker: u32, now: UnixMillis, random: fastrand::Rng) -> Self {
        let chip = Chip::blank(8);
        chip.state().random = random;
        FlashWorker::new(chip.clone(), WORKER_REGION).unwrap().provision(worker, now).unwrap();
        FlashStore::<_, 1, 1>::new(chip.clone(), STORE_REGION).unwrap().provision().unwrap();
        Self::Flash(chip)
    }

    fn start(&self, config: Config, clock: &WrongClock) -> Process {
        fn on(
            source: impl WorkerIdSource + 'static,
            config: Config,
            clock: &WrongClock,
        ) -> Box<dyn Ids> {
            Box::new(Generator::<_, _>::new(config, clock.clone(), source).unwrap())
        }
        let (ids, counters) = match self {
            Self::Leases(leases) => (on(leases.clone(), config, clock), None),
            Self::Folder(folder, sabotage) => {
                let source =
                    FolderSource { folder: folder.clone(), sabotage: *sabotage, held: None };
                (on(source, config, clock), None)
            }
            Self::Flash(chip) => {
                chip.power_on(None);
                let source = FlashWorker::new(chip.clone(), WORKER_REGION).unwrap();
                let counters = FlashStore::new(chip.clone(), STORE_REGION).unwrap();
                (on(source.with_window_ms(config.window_ms), config, clock), Some(counters))
            }
        };
        Process { ids, last_id: None, counters, order: None }
    }
}

impl Node {
    pub fn new(storage: Storage, config: Config, now: UnixMillis) -> Self {
        let clock = WrongClock::at(now);
        Self { process: storage.start(config, &clock), clock, storage, paused_until: now, config }
    }

    pub fn crash(&mut self) {
        self.process = self.storage.start(self.config, &self.clock);
    }

    pub fn has_lost_power(&self) -> bool {
        matches!(&self.storage, Storage::Flash(chip) if chip.state().is_off)
    }

    pub fn count_on_flash(&mut self) -> Option<i64> {
        self.process.counters.as_mut()?.next("c").ok()
    }
}
