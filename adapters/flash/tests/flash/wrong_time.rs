//! An RTC that reads 2099, through the clock, the generator and the flash.

use std::cell::Cell;

use embassy_futures::block_on;
use tallymark_core::*;
use tallymark_flash::FlashWorker;
use tallymark_rtc::{
    ClockError, FnClock, FnTicks, RtcClock, SharedClock, TickClock, Ticks, WallClock, WhenInvalid,
};

use crate::{device::T0, fake::Fake};

type Flash = Fake<4, 1024>;

const DAY: u64 = 86_400_000;
const YEAR: u64 = 31_557_600_000;
const YEAR_2099: u64 = 4_070_908_800_000;
const LAYOUT: Layout = Layout::IDWORKER;
const MODES: [WhenInvalid; 2] = [WhenInvalid::Fail, WhenInvalid::GoOn(LAYOUT)];

struct Board {
    flash: Flash,
    time: Cell<u64>,
    /// How many more times the RTC reads 2099. A resync reads it twice.
    wrong_reads: Cell<u32>,
    last_id: Cell<Option<Id>>,
}

type Ids<C> = Generator<C, FlashWorker<Flash>>;

impl Board {
    fn new() -> Self {
        let (time, wrong_reads, last_id) = (Cell::new(T0), Cell::new(0), Cell::new(None));
        let board = Self { flash: Flash::blank(2), time, wrong_reads, last_id };
        board.worker().provision(7, UnixMillis(0)).unwrap();
        board
    }

    /// Has issued an id, and then been off for a day.
    fn used() -> Self {
        let board = Self::new();
        board.assert_true_id(&mut board.boot(WhenInvalid::Fail, TimeLimits::DEFAULT));
        board.pass(DAY);
        board
    }

    fn pass(&self, ms: u64) {
        self.time.update(|time| time + ms);
    }

    fn worker(&self) -> FlashWorker<Flash> {
        FlashWorker::new(self.flash.clone(), self.flash.all()).unwrap()
    }

    fn rtc(&self) -> FnClock<impl FnMut() -> Result<UnixMillis, ()>> {
        FnClock(|| {
            let is_wrong = self.wrong_reads.replace(self.wrong_reads.get().saturating_sub(1)) > 0;
            Ok(UnixMillis(if is_wrong { YEAR_2099 } else { self.time.get() }))
        })
    }

    fn ticks(&self, mode: WhenInvalid) -> TickClock<impl Ticks> {
        let booted_at = self.time.get();
        TickClock::new(FnTicks::<_, 1000>(move || (self.time.get() - booted_at) as u32), mode)
    }

    fn boot(
        &self,
        mode: WhenInvalid,
        limits: TimeLimits,
    ) -> Ids<RtcClock<impl WallClock<Error = ()>, impl Ticks>> {
        self.generator(RtcClock::new(self.rtc(), self.ticks(mode).with_limits(limits)))
    }

    fn generator<C: Clock>(&self, clock: C) -> Ids<C> {
        Generator::new(Config::new(LAYOUT), clock, self.worker()).unwrap()
    }

    fn assert_true_id<C: Clock<Error: std::fmt::Debug>>(&self, ids: &mut Ids<C>) {
        let Stamped { id, truly_timed, .. } = ids.next_stamped().unwrap();
        assert!(self.last_id.replace(Some(id)) < Some(id) && truly_timed);
        assert_eq!(LAYOUT.decode(id).unwrap().time.0, self.time.get());
    }

    /// There is no id, or one that is flagged, and the window has not gone ahead.
    fn assert_disbelieved(
        &self,
        ids: &mut Ids<impl Clock<Error = ClockError<()>>>,
        mode: WhenInvalid,
    ) {
        let outcome = ids.next_stamped();
        if mode == WhenInvalid::Fail {
            assert_eq!(outcome, Err(GeneratorError::Clock(ClockError::Implausible)));
        } else {
            let Stamped { id, truly_timed, .. } = outcome.unwrap();
            assert!(self.last_id.replace(Some(id)) < Some(id) && !truly_timed);
        }
        assert!(self.worker().identity().unwrap().window_end.0 < self.time.get() + DAY);
    }
}

#[test]
fn one_wrong_resync_at_boot_is_passed_over_with_or_without_a_stored_time() {
    for mode in MODES {
        for board in [Board::new(), Board::used()] {
            board.wrong_reads.set(2);
            board.assert_true_id(&mut board.boot(mode, TimeLimits::DEFAULT));
        }
    }
}

#[test]
fn one_wrong_resync_while_running_costs_at_most_a_second() {
    for mode in MODES {
        let board = Board::used();
        let mut ids = board.boot(mode, TimeLimits::DEFAULT);
        board.assert_true_id(&mut ids);
        board.pass(60_618);
        board.wrong_reads.set(2);
        board.assert_disbelieved(&mut ids, mode);
        board.pass(1_000);
        board.assert_true_id(&mut ids);
    }
}

#[test]
fn an_rtc_that_stays_wrong_is_never_believed_and_is_followed_once_corrected() {
    for mode in MODES {
        for board in [Board::new(), Board::used()] {
            board.wrong_reads.set(u32::MAX);
            for _boot in 0..3 {
                let mut ids = board.boot(mode, TimeLimits::DEFAULT);
                for _ in 0..50 {
                    board.assert_disbelieved(&mut ids, mode);
                    ids.clock_mut().start_over();
                    board.pass(30_000);
                }
            }
            let mut ids = board.boot(mode, TimeLimits::DEFAULT);
            board.assert_disbelieved(&mut ids, mode);
            board.wrong_reads.set(0);
            ids.clock_mut().start_over();
            board.assert_true_id(&mut ids);
        }
    }
}

#[test]
fn a_wrong_first_reading_is_dropped_even_if_it_is_past_the_end_of_the_layout() {
    let board = Board::new();
    board.wrong_reads.set(2);
    let clock = RtcClock::new(board.rtc(), board.ticks(WhenInvalid::Fail));
    let mut ids: Ids<_> = Generator::new(Config::new(Layout::JS53), clock, board.worker()).unwrap();
    assert_eq!(Layout::JS53.decode(ids.next_id().unwrap()).unwrap().time.0, T0);
}

#[test]
fn a_device_works_after_years_on_a_shelf_and_after_longer_once_the_time_is_trusted() {
    let stated = TimeLimits::DEFAULT.with_known_time(UnixMillis(T0)).with_max_gap_days(1_000);
    for (board, limits, plausible) in [
        (Board::new(), TimeLimits::DEFAULT, 62 * YEAR),
        (Board::used(), TimeLimits::DEFAULT, 18 * YEAR),
        (Board::new(), stated, 999 * DAY),
    ] {
        board.pass(plausible);
        board.assert_true_id(&mut board.boot(WhenInvalid::Fail, limits));

        board.pass(21 * YEAR);
        let mut ids = board.boot(WhenInvalid::Fail, limits);
        board.assert_disbelieved(&mut ids, WhenInvalid::Fail);
        ids.clock_mut().trust(UnixMillis(board.time.get()));
        board.assert_true_id(&mut ids);
        // The window is the evidence from then on.
        board.pass(DAY);
        board.assert_true_id(&mut board.boot(WhenInvalid::Fail, limits));
    }
}

#[test]
fn a_plain_clock_is_read_again_and_then_refused_and_writes_nothing() {
    let board = Board::used();
    let refused = Err(IdError::ImplausibleTime { time: UnixMillis(YEAR_2099) }.into());
    let mut ids = board.generator(LimitedClock { clock: board.rtc(), limits: TimeLimits::DEFAULT });
    let mut plain = board.generator(board.rtc());
    board.wrong_reads.set(4);
    assert_eq!([ids.next_id(), plain.next_id()], [refused; 2]);
    board.wrong_reads.set(1);
    board.assert_true_id(&mut ids);

    let written = board.flash.state().bytes_changed;
    for _ in 0..10 {
        board.pass(1);
        board.wrong_reads.set(1);
        board.assert_true_id(&mut ids);
        board.wrong_reads.set(2);
        assert_eq!(ids.next_id(), refused);
    }
    assert_eq!(board.flash.state().bytes_changed, written);

    board.time.set(YEAR_2099);
    ids.clock_mut().limits = TimeLimits::DEFAULT.with_known_time(UnixMillis(YEAR_2099));
    assert_eq!(ids.next_id(), Err(IdError::ClockJumped { to: UnixMillis(YEAR_2099) }.into()));
    board.assert_true_id(&mut ids);
}

#[test]
fn an_async_keeper_and_a_shared_clock_pass_over_a_wrong_first_reading() {
    use tallymark_rtc::asynch::WallClock as Async;

    for mode in MODES {
        let board = Board::used();
        let clock = SharedClock::new(board.ticks(mode));
        let ids: SharedGenerator = SharedGenerator::new(Config::new(LAYOUT)).unwrap();
        let worker =
            tallymark_flash::asynch::FlashWorker::new(board.flash.clone(), board.flash.all());
        let mut keeper = asynch::Keeper::new(&ids, worker.unwrap()).unwrap();
        board.wrong_reads.set(2);
        block_on(async {
            Async::resync(&mut board.rtc(), &clock).await.unwrap();
            assert_eq!(ids.next_id(&clock), Err(IdError::WindowEnded.into()));
            assert_eq!(keeper.prepare(&clock).await.is_err(), mode == WhenInvalid::Fail);
            assert!(!ids.next_stamped(&clock).is_ok_and(|id| id.truly_timed));
            assert!(clock.is_resync_due());
            Async::resync(&mut board.rtc(), &clock).await.unwrap();
            keeper.prepare(&clock).await.unwrap();
        });
        let Stamped { id, truly_timed, .. } = ids.next_stamped(&clock).unwrap();
        assert!(truly_timed && LAYOUT.decode(id).unwrap().time.0 == board.time.get());
    }
}

#[test]
fn a_window_that_did_go_to_2099_is_repaired_with_no_repeat() {
    let board = Board::used();
    // As a firmware that believes any time does.
    let credulous = TimeLimits::DEFAULT.with_max_gap_days(u16::MAX);
    let mut ids = board.boot(WhenInvalid::Fail, credulous);
    board.assert_true_id(&mut ids);
    board.wrong_reads.set(2);
    ids.clock_mut().resync().unwrap();
    let wrong = ids.next_id().unwrap();
    assert_eq!(LAYOUT.decode(wrong).unwrap().time.0, YEAR_2099);

    board.pass(DAY);
    let mut ids = board.boot(WhenInvalid::Fail, TimeLimits::DEFAULT);
    let stuck = ids.next_stamped().unwrap();
    assert!(stuck.id > wrong && !stuck.truly_timed);

    let (mut clock, mut worker) = ids.into_parts();
    worker.repair_window(clock.now().unwrap()).unwrap();
    clock.trust(UnixMillis(board.time.get()));
    let mut ids = board.generator(clock);
    board.assert_true_id(&mut ids);
    board.wrong_reads.set(2);
    assert_eq!(ids.clock_mut().resync(), Err(ClockError::Implausible));

    // When 2099 does come, the ids that it already has are passed over.
    board.time.set(YEAR_2099);
    assert!(board.boot(WhenInvalid::Fail, credulous).next_id().unwrap() > stuck.id);
}
