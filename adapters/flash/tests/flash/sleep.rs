//! A device that restarts for each few ids, with its grant in retained memory.

use std::{
    cell::{Cell, RefCell},
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    rc::Rc,
};

use tallymark_conformance::{SourceFixture, conformance};
use tallymark_core::*;
use tallymark_flash::{FlashStore, FlashWorker, SharedRegion};
use tallymark_rtc::{FnClock, FnTicks, RtcClock, TickClock, WhenInvalid};

use crate::{
    device::{Dial, T0},
    fake::Fake,
    forms::give_up_after,
};

type Flash = Fake<4, 4096>;

const LAYOUT: Layout = Layout::IDWORKER;
const MINUTE: u64 = 60_000;
const WAKES_A_YEAR: u64 = 525_960;

/// Clones are handles to one memory, which is written a byte at a time.
#[derive(Clone, Default)]
struct Ram(Rc<RamState>);

#[derive(Default)]
struct RamState {
    words: RefCell<[[u8; 4]; 4]>,
    /// The chip resets, by unwinding, after this many more bytes.
    reset_in: Cell<Option<u32>>,
    /// As backup registers are before the firmware unlocks them.
    is_read_only: Cell<bool>,
}

impl RetainedMemory for Ram {
    fn read(&mut self, index: usize) -> u32 {
        u32::from_le_bytes(self.0.words.borrow()[index])
    }

    fn write(&mut self, index: usize, value: u32) {
        for (at, byte) in value.to_le_bytes().into_iter().enumerate() {
            if !self.0.is_read_only.get() {
                self.0.words.borrow_mut()[index][at] = byte;
            }
            match self.0.reset_in.take() {
                Some(0) => resume_unwind(Box::new(Reset)),
                left => self.0.reset_in.set(left.map(|left| left - 1)),
            }
        }
    }
}

struct Reset;

struct Board {
    flash: Flash,
    ram: Ram,
    time: Cell<u64>,
    last_id: Cell<Option<Id>>,
}

impl Default for Board {
    fn default() -> Self {
        let (flash, ram) = (Flash::blank(2), Ram::default());
        let board = Self { flash, ram, time: Cell::new(T0), last_id: Cell::new(None) };
        board.worker().provision(7, UnixMillis(0)).unwrap();
        board
    }
}

impl SourceFixture for Board {
    type Source = Retained<FlashWorker<Flash>, Ram>;

    fn open(&self) -> Self::Source {
        Retained::new(self.worker(), self.ram.clone())
    }
}

conformance!(Board: source);

impl Board {
    fn worker(&self) -> FlashWorker<Flash> {
        FlashWorker::new(self.flash.clone(), self.flash.all()).unwrap()
    }

    fn window_end(&self) -> UnixMillis {
        self.worker().identity().unwrap().window_end
    }

    fn writes(&self) -> usize {
        self.flash.state().bytes_changed / 32
    }

    fn generator<S: WorkerIdSource>(&self, source: S) -> Generator<Dial<'_>, S> {
        Generator::new(Config::new(LAYOUT), Dial(&self.time), source).unwrap()
    }

    /// Checks that `id` is above all before it, and returns its time.
    fn note(&self, id: Id) -> UnixMillis {
        assert!(self.last_id.replace(Some(id)) < Some(id), "an id does not rise");
        LAYOUT.decode(id).unwrap().time
    }

    /// Wakes a minute later for one id, and returns how far that leads the clock.
    fn wake_with<S: WorkerIdSource<Error: std::fmt::Debug>>(&self, source: S) -> u64 {
        self.time.update(|time| time + MINUTE);
        let now = UnixMillis(self.time.get());
        let ticks = TickClock::new(FnTicks::<_, 1000>(|| 0), WhenInvalid::Fail);
        let clock = RtcClock::new(FnClock(|| Ok::<_, ()>(now)), ticks);
        let mut ids: Generator<_, _> = Generator::new(Config::new(LAYOUT), clock, source).unwrap();
        let Stamped { id, truly_timed, .. } = ids.next_stamped().unwrap();
        let time = self.note(id);
        assert!(time >= now && truly_timed == (time == now));
        time.since(now)
    }

    fn wake(&self) -> u64 {
        self.wake_with(self.open())
    }

    /// Each page's erases. Reading the region is slow, so it is opened anew only that often.
    fn erases_after(&self, wakes: u64, reopen_every: u64) -> Vec<u32> {
        let mut worker = self.worker();
        for wake in 0..wakes {
            if wake % reopen_every == 0 {
                worker = self.worker();
            }
            assert_eq!(self.wake_with(Retained::new(&mut worker, self.ram.clone())), 0);
        }
        self.flash.state().erases.clone()
    }

    fn assert_falls_back_to_flash(&self) {
        let (end, writes) = (self.window_end(), self.writes());
        assert_eq!(self.wake(), end.0 - self.time.get());
        assert!(self.writes() > writes);
    }
}

#[test]
fn a_year_of_waking_each_minute_has_true_times_and_takes_under_a_twentieth_of_the_erases() {
    let erases = Board::default().erases_after(WAKES_A_YEAR, 997);
    assert!(erases.iter().all(|erases| (250..=10_000 / 20).contains(erases)), "{erases:?}");
}

#[test]
fn opening_the_region_at_each_wake_writes_no_more_than_keeping_it_open() {
    let [reopened, kept_open] = [1, u64::MAX].map(|reopen_every| {
        let board = Board::default();
        board.erases_after(2_000, reopen_every);
        board.flash.state().bytes.clone()
    });
    assert!(reopened == kept_open);
}

#[test]
#[ignore = "slow; the test of one year stands for it"]
fn twenty_years_of_waking_each_minute_have_true_times_and_take_under_10_000_erases() {
    let erases = Board::default().erases_after(20 * WAKES_A_YEAR, 997);
    println!("{erases:?} erases");
    assert!(erases.iter().all(|&erases| erases <= 10_000));
}

#[test]
fn a_memory_with_any_bit_flipped_or_none_set_falls_back_to_flash() {
    for flipped in (0..128).map(Some).chain([None]) {
        let board = Board::default();
        assert_eq!([board.wake(), board.wake()], [0, 0]);
        match flipped {
            Some(bit) => board.ram.0.words.borrow_mut()[bit / 32][bit / 8 % 4] ^= 1 << (bit % 8),
            None => *board.ram.0.words.borrow_mut() = [[0; 4]; 4],
        }
        board.assert_falls_back_to_flash();
        assert!((0..7).any(|_| board.wake() == 0));
    }
}

#[test]
fn a_memory_from_before_anything_else_wrote_the_flash_is_stale() {
    let changes: [fn(&Board); 5] = [
        |board| _ = board.wake_with(board.worker()),
        |board| _ = board.wake_with(Retained::new(board.worker(), Ram::default())),
        |board| {
            let end = board.window_end();
            board.worker().wipe().unwrap();
            board.worker().provision(7, end).unwrap();
        },
        |board| board.worker().reassign(&LAYOUT, 8, board.window_end()).unwrap(),
        |board| {
            let end = board.window_end();
            for worker in [8, 7] {
                board.worker().reassign(&LAYOUT, worker, end).unwrap();
            }
        },
    ];
    for change in changes {
        let board = Board::default();
        board.wake();
        change(&board);
        board.assert_falls_back_to_flash();
    }
}

#[test]
fn a_repair_ends_the_grant_in_memory_and_the_one_in_use() {
    let board = Board::default();
    board.wake();
    board.time.set(T0 + 10 * WAKES_A_YEAR * MINUTE);
    let mut ids = board.generator(board.open());
    let wrong = ids.next_id().unwrap();
    let grant = ids.grants()[0];

    board.time.set(T0 + 60 * MINUTE);
    let source = ids.source_mut();
    source.source_mut().repair_window(UnixMillis(board.time.get())).unwrap();
    let request = WindowRequest::new(LAYOUT, grant.window.until, 2_000);
    assert_eq!(source.extend(&grant, &request), Ok(Extension::Lost));
    assert_eq!(board.wake(), 0);

    board.time.set(LAYOUT.decode(wrong).unwrap().time.0 - 20 * MINUTE);
    for _ in 0..40 {
        board.wake();
        assert_ne!(board.last_id.get(), Some(wrong));
    }
}

#[test]
fn a_memory_that_takes_no_write_is_not_used_twice() {
    let board = Board::default();
    board.wake();
    board.ram.0.is_read_only.set(true);
    (0..3).for_each(|_| board.assert_falls_back_to_flash());

    // A device that stays awake then wears the flash no faster than one without a memory.
    let (mut ids, writes) = (board.generator(board.open()), board.writes());
    for _ in 0..3_600 {
        board.time.update(|time| time + 1_000);
        ids.prepare().unwrap();
        board.note(ids.next_granted_id().unwrap());
    }
    assert!(board.writes() - writes <= 11);
}

#[test]
fn a_quick_restart_leads_by_one_piece_or_after_a_release_by_nothing() {
    for (releases, lead_ms) in [(false, 1_990), (true, 0)] {
        let board = Board::default();
        let mut ids = board.generator(board.open());
        board.note(ids.next_id().unwrap());
        let writes = board.writes();
        if releases {
            ids.release().unwrap();
        }
        board.time.set(T0 + 10);
        let time = board.note(board.generator(board.open()).next_id().unwrap());
        assert_eq!((time.0, board.writes()), (T0 + 10 + lead_ms, writes));
    }
}

#[test]
fn with_the_clock_far_behind_neither_wakes_nor_the_full_rate_wear_the_flash() {
    let board = Board::default();
    board.wake();
    board.time.set(LAYOUT.spec().epoch.0);
    *board.ram.0.words.borrow_mut() = [[0; 4]; 4];
    let (mut worker, writes) = (board.worker(), board.writes());
    for _ in 0..10_000 {
        board.wake_with(Retained::new(&mut worker, board.ram.clone()));
    }
    assert_eq!(board.writes() - writes, 6);

    let mut ids = board.generator(board.open());
    for _ in 0..10 * MINUTE {
        board.time.update(|time| time + 1);
        board.note(ids.next_batch(2_048).unwrap().next_back().unwrap());
    }
    assert!(board.writes() - writes <= 6 + 10);
}

#[test]
fn sales_in_a_shared_region_leave_the_memory_valid() {
    let board = Board { flash: Flash::blank(2), ..Board::default() };
    let open = || {
        SharedRegion::new(FlashStore::<_, 2>::new(board.flash.clone(), board.flash.all()).unwrap())
    };
    open().provision_for(&LAYOUT, 7, UnixMillis(0)).unwrap();
    for sale in 1..=200 {
        let mut source = Retained::new(open(), board.ram.clone());
        assert_eq!(board.wake_with(&mut source), 0);
        assert_eq!(source.source_mut().store().next("receipt"), Ok(sale));
    }
}

#[test]
fn a_reset_at_any_byte_a_power_cut_or_another_firmware_repeats_no_id() {
    let (mut resets, mut resumed, mut issued) = (0, 0, 0);
    for seed in 0..40 {
        let (board, mut random) = (Board::default(), fastrand::Rng::with_seed(seed));
        for _boot in 0..200 {
            match random.u8(..16) {
                0 => {
                    board.ram.0.words.borrow_mut()[random.usize(..4)] = random.u32(..).to_le_bytes()
                }
                1 => _ = board.wake_with(board.worker()),
                2 => board.time.update(|time| time - random.u64(..10 * MINUTE)),
                3..8 => board.time.update(|time| time + random.u64(..5 * MINUTE)),
                _ => {}
            }
            board.ram.0.is_read_only.set(random.u8(..16) == 0);
            board.ram.0.reset_in.set(random.bool().then(|| random.u32(..64)));
            board.flash.power_on((random.u8(..4) == 0).then(|| random.usize(..48)));
            let writes = board.writes();
            let run = catch_unwind(AssertUnwindSafe(|| {
                let mut ids = board.generator(board.open());
                for step in 0..random.u8(1..8) {
                    // Only the flash fails, or a full tick or a jump asks for a retry.
                    if let Ok(id) = ids.next_id() {
                        board.note(id);
                        issued += 1;
                        resumed += u32::from(step == 0 && board.writes() == writes);
                    }
                    board.time.update(|time| time + random.u64(..3) * 1_500);
                    match random.u8(..4) {
                        0 => _ = ids.release(),
                        1 => _ = ids.prepare(),
                        _ => {}
                    }
                }
            }));
            match run {
                Err(failure) if !failure.is::<Reset>() => resume_unwind(failure),
                run => resets += u32::from(run.is_err()),
            }
            board.flash.power_on(None);
        }
    }
    assert!(resets > 1_000 && resumed > 1_000 && issued > 10_000, "{resets} {resumed} {issued}");
}

#[test]
fn the_async_form_dropped_at_any_await_repeats_no_id_and_resumes_the_blocking_form() {
    let (board, mut random, mut issued) = (Board::default(), fastrand::Rng::with_seed(5), 0);
    let open = || {
        let worker =
            tallymark_flash::asynch::FlashWorker::new(board.flash.clone(), board.flash.all());
        asynch::Retained::new(worker.unwrap(), board.ram.clone())
    };
    for boot in 0..300 {
        let ids: SharedGenerator = SharedGenerator::new(Config::new(LAYOUT)).unwrap();
        let mut keeper = asynch::Keeper::new(&ids, open()).unwrap();
        if boot == 0 {
            board.wake();
            let (now, writes) = (UnixMillis(board.time.get() + MINUTE), board.writes());
            embassy_futures::block_on(keeper.prepare(now)).unwrap();
            assert_eq!((board.note(ids.next_id(now).unwrap()), board.writes()), (now, writes));
        }
        for _ in 0..10 {
            board.time.update(|time| time + random.u64(..MINUTE));
            let now = UnixMillis(board.time.get());
            give_up_after(random.u32(1..12), keeper.prepare(now));
            issued += ids.next_id(now).map(|id| board.note(id)).iter().count();
        }
    }
    assert!(issued > 1_000, "{issued}");
}
