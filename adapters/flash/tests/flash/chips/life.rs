//! One device, from the factory through its power cuts, worn pages, wrong clocks and updates.

use std::{cell::Cell, ops::Range};

use fastrand::Rng;
use tallymark_conformance::flash::EraseFault;
use tallymark_core::{Config, Generator, GeneratorError, UnixMillis};
use tallymark_flash::{FlashError, image::WorkerImage};

use super::{
    Sabotage, Tally,
    boards::{Board, Hardware},
    count,
    firmware::{Firmware, Place, Region, Release, Source, Store, WINDOW_MS, WORKER},
    format_1::{self, Sizes},
    ids::{Issued, time_of},
    sales::{FIRST_ENTRIES, Till},
    trace,
};
use crate::device::{Dial, Failure, T0};

const BOOTS: u64 = 120;
const DAY_MS: u64 = 86_400_000;
/// The worker's region and the store's each move about in an area of this many banks.
const AREA_BANKS: u32 = 8;

pub struct Life<'a> {
    board: &'a Board,
    seed: u64,
    sabotage: Option<Sabotage>,
    random: Rng,
    hardware: Hardware,
    /// The worker's, then the store's.
    areas: [Area; 2],
    release: Release,
    /// Whether its regions have banks to spare. If not, a worn page may end its writing.
    has_spares: bool,
    /// Whether the present release has got through a boot, so that another can follow it.
    is_settled: bool,
    is_provisioned: [bool; 2],
    /// Where regions started that have been moved. A move back to one may be refused.
    former_starts: Vec<u32>,
    true_time: u64,
    /// The bytes with stuck bits. Sticking one anew could flip it.
    stuck: Vec<usize>,
    issued: Issued,
    till: Till,
}

struct Area {
    start: u32,
    bank: u32,
    /// The one page that wears out.
    worn_page: Option<u32>,
}

impl Area {
    fn end(&self) -> u32 {
        self.start + AREA_BANKS * self.bank
    }

    fn pick_region(&self, page: u32, has_spares: bool, random: &mut Rng) -> Range<u32> {
        let banks = if has_spares { 6 } else { random.u32(2..4) };
        let len = banks * self.bank + random.u32(..self.bank / page) * page;
        let start = self.start + random.u32(..=(self.end() - self.start - len) / page) * page;
        start..start + len
    }
}

impl Drop for Life<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("FLASH_SEED={} on {}: {:?}", self.seed, self.board.name, self.release);
        }
    }
}

impl<'a> Life<'a> {
    pub fn new(board: &'a Board, seed: u64, sabotage: Option<Sabotage>) -> Self {
        let mut random = Rng::with_seed(seed);
        let for_worker = Area { start: 0, bank: board.page.max(512), worn_page: None };
        let for_store =
            Area { start: for_worker.end(), bank: board.min_region_len / 2, worn_page: None };
        let (areas, has_spares) = ([for_worker, for_store], random.bool());
        let [worker, store] = areas.each_ref().map(|area| Place {
            region: area.pick_region(board.page, has_spares, &mut random),
            moved_from: None,
        });
        let worker = Some(worker).filter(|_| random.u8(..3) > 0);
        let release = Release { is_large: random.bool(), upgrades: true, worker, store };
        let (hardware, mut till) = ((board.make)(areas[1].end()), Till::default());
        hardware.state().random = random.fork();
        till.sells_in_parts = sabotage == Some(Sabotage::SaleInParts);
        Self {
            board,
            seed,
            sabotage,
            random,
            hardware,
            areas,
            release,
            has_spares,
            is_settled: false,
            is_provisioned: [false; 2],
            former_starts: Vec::new(),
            true_time: T0,
            stuck: Vec::new(),
            issued: Issued::default(),
            till,
        }
    }

    /// Gives the number of power cuts.
    pub fn run(mut self, tally: &mut Tally) -> u64 {
        self.manufacture(tally);
        let mut cuts = 0;
        for _ in 0..BOOTS {
            match self.random.u8(..40) {
                0..3 if self.is_settled && !self.may_be_worn_out() => self.update(tally),
                3 if self.has_spares || (self.is_settled && self.seed.is_multiple_of(4)) => {
                    self.wear(tally)
                }
                _ => {}
            }
            let before = self.sabotage.map(|_| self.hardware.state().bytes.clone());
            self.plan_cut();
            let failure = self.boot(1_000_000, tally).expect_err("the cut never came");
            if self.hardware.state().is_off {
                cuts += 1;
            } else {
                assert!(self.may_be_worn_out(), "it failed with the power on: {failure:?}");
            }
            before.inspect(|before| self.lose_writes(before));
        }
        for _ in 0..2 {
            self.hardware.state().power_on(None);
            let ids = tally.get("id").copied();
            match self.boot(20, tally) {
                Ok(()) => assert!(tally.get("id").copied() > ids, "it makes no ids"),
                Err(failure) => {
                    assert!(self.may_be_worn_out(), "it failed with the power on: {failure:?}");
                    count(tally, "boot that could only read, with no bank to spare");
                }
            }
        }
        cuts
    }

    fn may_be_worn_out(&self) -> bool {
        !self.has_spares && self.areas.iter().any(|area| area.worn_page.is_some())
    }

    /// Leaves the flash blank, foreign, with a factory image, or as the first release left it.
    fn manufacture(&mut self, tally: &mut Tally) {
        let Board { word, page, .. } = *self.board;
        let (worker, store) = (self.release.worker.clone(), self.release.store.region.clone());
        let is_shared = worker.is_none();
        if is_shared {
            count(tally, "device with a shared region");
        }
        let region = worker.map_or(store.clone(), |place| place.region);
        let len = region.len() as u32;
        match self.random.u8(..5) {
            0 => self.random.fill(&mut self.hardware.state().bytes),
            1 => {
                let mut image = WorkerImage::new(page, word, len / page).unwrap();
                if is_shared {
                    image = image.shared().unwrap();
                }
                let mut bytes = vec![0; len as usize];
                image.write(&mut bytes, WORKER, UnixMillis(T0)).unwrap();
                self.hardware.program(region.start, len, &bytes);
                self.is_provisioned[0] = true;
                // Its two banks leave none to spare.
                self.has_spares &= !is_shared;
            }
            2 | 3 if !is_shared => {
                let sizes = Sizes { word, page, region: len };
                self.hardware.program(region.start, len, &format_1::worker(sizes, WORKER, T0));
                let sizes = Sizes { region: store.len() as u32, ..sizes };
                let bytes = format_1::store(sizes, 4, 16, &FIRST_ENTRIES);
                self.hardware.program(store.start, sizes.region, &bytes);
                self.till.take_first_entries();
                (self.is_provisioned, self.release.upgrades) = ([true; 2], false);
                count(tally, "device with format 1");
            }
            _ => {}
        }
    }

    /// Installs another release, which has another size of store or moves a region, or both.
    fn update(&mut self, tally: &mut Tally) {
        let (release, random) = (&mut self.release, &mut self.random);
        (self.is_settled, release.upgrades) = (false, true);
        if random.bool() {
            release.is_large ^= true;
            count(tally, "new size of store");
        }
        let places = [release.worker.as_mut(), Some(&mut release.store)];
        for (place, area) in places.into_iter().zip(&self.areas) {
            let new = area.pick_region(self.board.page, self.has_spares, random);
            if let Some(place) = place.filter(|place| place.region != new && random.bool())
                && !self.former_starts.contains(&new.start)
            {
                self.former_starts.push(place.region.start);
                let overlaps = new.start < place.region.end && place.region.start < new.end;
                count(tally, if overlaps { "move with overlap" } else { "move to other pages" });
                place.moved_from = Some(std::mem::replace(&mut place.region, new));
            }
        }
    }

    /// Wears out a page of one region. A bit sticks as it is, and shows at a later write or erase.
    fn wear(&mut self, tally: &mut Tally) {
        let (random, page) = (&mut self.random, self.board.page);
        let (area, place) = match &self.release.worker {
            Some(place) if random.bool() => (0, place),
            _ => (1, &self.release.store),
        };
        let worn = random.u32(place.region.clone()) / page;
        let worn = *self.areas[area].worn_page.get_or_insert(worn) as usize;
        let (mut state, pages) = (self.hardware.state(), (self.areas[1].end() / page) as usize);
        // An EEPROM has no sectors, and a chip with small ones has more than it has pages.
        if let Some(more) = state.erases.len().checked_sub(pages).filter(|_| random.u8(..3) == 0) {
            let faults = [EraseFault::Reported, EraseFault::Ignored, EraseFault::Partial];
            state.erase_faults.insert(worn + more, random.choice(faults).unwrap());
            trace(format_args!("fault: {:?}", state.erase_faults));
            return count(tally, "page that fails to erase");
        }
        let len = state.bytes.len() / pages;
        // Often in the header or the seal.
        let at = [random.usize(..len), random.usize(..64), len - 1 - random.usize(..128)];
        let at = worn * len + random.choice(at).unwrap();
        if self.stuck.contains(&at) {
            return;
        }
        self.stuck.push(at);
        for _ in 0..if self.board.has_ecc { 3 } else { 1 } {
            let bit = random.u8(..8);
            let value = state.bytes[at] >> bit & 1 == 1;
            state.stick(at as u32, bit, value);
            trace(format_args!("fault: bit {bit} at {at} stays {value}"));
        }
        count(tally, "stuck bit");
    }

    fn plan_cut(&mut self) {
        let (mut state, random) = (self.hardware.state(), &mut self.random);
        // The way to the next erase is long in a large sector.
        let past_erase = if self.board.page > 16_384 { 1 } else { 6 };
        match random.u8(..12 + past_erase) {
            0..4 => state.power_on_for_calls(random.u32(..5)),
            4..9 => state.power_on_for_calls(random.u32(..80)),
            9..12 => state.power_on(Some(random.usize(..400))),
            // An EEPROM has no erase to wait for.
            _ if state.erases.is_empty() => state.power_on_for_calls(random.u32(..400)),
            _ if random.bool() => state.power_on_past_erase(random.u32(..12)),
            _ => state.power_on_past_erase(random.u32(..100)),
        }
    }

    /// As a write cache would.
    fn lose_writes(&self, before: &[u8]) {
        let area = match self.sabotage {
            Some(Sabotage::WorkerLosesWrites) => &self.areas[0],
            Some(Sabotage::StoreLosesWrites) => &self.areas[1],
            _ => return,
        };
        let (place, mut state) = (area.start as usize..area.end() as usize, self.hardware.state());
        if self.is_settled && self.true_time > T0 + 60_000 && self.release.worker.is_some() {
            state.bytes[place.clone()].copy_from_slice(&before[place]);
            state.allows_rewrites = true;
        }
    }

    /// Boots, checks the store, and works for `steps` or until a call fails.
    fn boot(&mut self, steps: u32, tally: &mut Tally) -> Result<(), Failure> {
        trace(format_args!("boot {:?}", self.release));
        let boot = self.board.boots[self.random.usize(..2)];
        let Firmware { mut source, mut store } = boot(&self.hardware, &self.release);
        let place = self.release.worker.as_ref().unwrap_or(&self.release.store).clone();
        self.open(0, &mut *source, place, tally)?;
        if let Some(store) = &mut store {
            self.open(1, &mut **store, self.release.store.clone(), tally)?;
        }
        let keys = if self.release.upgrades { self.release.keys() } else { 0 };
        let checked = self.till.check(store_of(&mut *source, &mut store), keys, tally);
        checked.unwrap_or_else(|failure| panic!("it does not boot: {failure:?}"));
        self.is_settled = true;

        let mut is_repaired = self.random.bool() && self.repair(&mut *source, tally)?;
        let error_ms = match self.random.u8(..30) {
            0 => 365 * DAY_MS as i64,
            1 => self.random.i64(30..3000) * DAY_MS as i64,
            2..15 => -self.random.i64(0..20_000),
            _ => 0,
        };
        let (time, config) = (Cell::new(0), Config::default().with_window_ms(1));
        let mut ids: Generator<_, _> = Generator::new(config, Dial(&time), &mut *source).unwrap();
        // So that either region can be the first to fill.
        let ids_in_eight = self.random.u8(1..8);
        for step in 0..steps {
            if self.hardware.state().is_off {
                return Err(FlashError::WriteFailed);
            }
            if self.random.u8(..8) >= ids_in_eight && step % 8 != 1 {
                let store = store_of(&mut **ids.source_mut(), &mut store);
                let traded = self.till.trade(store, &mut self.random, tally);
                traded.inspect_err(|_| count(tally, "cut in a change"))?;
                continue;
            }
            self.true_time += self.random.u64(..3 * u64::from(WINDOW_MS) / 2);
            time.set(self.true_time.saturating_add_signed(error_ms));
            match ids.next_id() {
                Ok(id) => {
                    self.issued.add(id);
                    count(tally, "id");
                    if std::mem::take(&mut is_repaired) && time_of(id) < self.true_time + DAY_MS {
                        count(tally, "repaired window");
                    }
                }
                Err(GeneratorError::Source(failure)) => return Err(failure),
                Err(_) => count(tally, "refused id"),
            }
            if self.random.u8(..16) == 0 {
                ids.release()?;
            }
        }
        Ok(())
    }

    /// What firmware does with each region at every boot.
    fn open(
        &mut self,
        index: usize,
        region: &mut dyn Region,
        place: Place,
        tally: &mut Tally,
    ) -> Result<(), Failure> {
        let mut failed = |stage, failure| {
            assert!(
                self.hardware.state().is_off,
                "it does not boot: {failure:?}, though there was no {stage}"
            );
            count(tally, stage);
            failure
        };
        if let Some(old) = place.moved_from {
            region.move_over(old).map_err(|failure| failed("cut in a move", failure))?;
        }
        match region.provision() {
            Ok(()) => assert!(!self.is_provisioned[index], "the region was lost"),
            Err(FlashError::AlreadyProvisioned) => {}
            Err(failure) => return Err(failed("cut in provisioning", failure)),
        }
        self.is_provisioned[index] = true;
        if self.release.upgrades {
            region.upgrade().map_err(|failure| failed("cut in an upgrade", failure))?;
        }
        if self.hardware.state().is_off { Err(FlashError::WriteFailed) } else { Ok(()) }
    }

    /// Gives whether the window was moved.
    fn repair(&mut self, source: &mut dyn Source, tally: &mut Tally) -> Result<bool, Failure> {
        let written = self.hardware.state().bytes_changed;
        let outcome = source.repair_window(UnixMillis(self.true_time));
        let has_written = self.hardware.state().bytes_changed > written;
        self.issued.may_go_back |= has_written;
        match outcome {
            Ok(()) => return Ok(has_written),
            Err(FlashError::CannotRepair) => count(tally, "refused repair"),
            Err(failure) => {
                count(tally, "cut in a repair");
                return Err(failure);
            }
        }
        Ok(false)
    }
}

fn store_of<'a>(
    source: &'a mut dyn Source,
    own: &'a mut Option<Box<dyn Store>>,
) -> &'a mut dyn Store {
    own.as_deref_mut().or(source.shared_store()).unwrap()
}
