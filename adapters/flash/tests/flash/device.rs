//! A device that boots, works until its power goes, and checks what it finds against what it was
//! told before.

use std::cell::Cell;

use tallymark_conformance::flash::Fault;
use tallymark_core::*;
use tallymark_flash::{FlashError, FlashStore, FlashWorker};

use crate::fake::Fake;

pub const T0: u64 = 1_800_000_000_000;
pub type Failure = FlashError<Fault>;
const POWER_CUT: Failure = FlashError::Driver(Fault::PowerCut);

pub struct Dial<'a>(pub &'a Cell<u64>);

impl Clock for Dial<'_> {
    type Error = ();

    fn now(&mut self) -> Result<UnixMillis, ()> {
        Ok(UnixMillis(self.0.get()))
    }
}

pub trait Device: Default {
    /// Boots and does up to `steps` things. Panics on any failure but a power cut.
    fn run<const W: usize, const PAGE: usize>(&mut self, flash: &Fake<W, PAGE>, steps: u32);
}

/// Takes ids, on a clock that starts over at each boot.
#[derive(Default)]
pub struct IdMaker {
    is_provisioned: bool,
    last: Option<Id>,
}

impl Device for IdMaker {
    fn run<const W: usize, const PAGE: usize>(&mut self, flash: &Fake<W, PAGE>, steps: u32) {
        let mut worker = FlashWorker::new(flash.clone(), flash.all()).unwrap().with_window_ms(5);
        match worker.provision(7, UnixMillis(T0)) {
            Ok(()) => assert!(!self.is_provisioned, "the worker id was lost"),
            Err(FlashError::AlreadyProvisioned) => {}
            Err(error) => return assert_eq!(error, POWER_CUT),
        }
        self.is_provisioned = true;
        let time = Cell::new(T0);
        let config = Config::default().with_window_ms(1);
        let mut ids: Generator<_, _> = Generator::new(config, Dial(&time), worker).unwrap();
        for step in 1..=steps {
            // Whole ticks, so that a generator that leads still has to extend.
            match ids.next_batch(2048) {
                Ok(mut batch) => {
                    assert!(batch.next() > self.last, "an id was repeated");
                    self.last = batch.next_back();
                    assert_eq!(Layout::IDWORKER.decode(self.last.unwrap()).unwrap().worker, 7);
                }
                Err(GeneratorError::Refused(IdError::TickFull { .. })) => {}
                Err(error) => return assert_eq!(error, GeneratorError::Source(POWER_CUT)),
            }
            time.set(time.get() + 4);
            if step % 5 == 0
                && let Err(error) = ids.release()
            {
                return assert_eq!(error, POWER_CUT);
            }
        }
    }
}

/// Changes counters and stock, with the store in RAM as its model.
#[derive(Default)]
pub struct Shop {
    is_provisioned: bool,
    acknowledged: MemoryStore<3, 4>,
    turn: u32,
}

type Contents = (Vec<(String, i64)>, Vec<(String, Stock)>);

pub fn contents<S: CounterStore>(store: &mut S) -> Result<Contents, S::Error> {
    fn add<T>(all: &mut Vec<(String, T)>, name: &str, state: T) -> std::ops::ControlFlow<()> {
        all.push((name.into(), state));
        std::ops::ControlFlow::Continue(())
    }
    let mut all = Contents::default();
    store.list_counters("", &mut |name, value| add(&mut all.0, name, value))?;
    store.list_stocks("", &mut |name, stock| add(&mut all.1, name, stock))?;
    Ok(all)
}

/// The change of each turn, and the number it answers with.
pub fn trade<S: CounterStore>(store: &mut S, turn: u32) -> Result<i64, StoreError<S::Error>> {
    match turn % 7 {
        _ if turn == 0 => store.init("seat", 1 << 40, false).map(|_| 0),
        1 | 4 => store.next("bill"),
        2 => store.reserve("seat", 3).map(|moved| moved as i64),
        3 => store.complete("seat", 2).map(|stock| stock.completed() as i64),
        5 => store.next_by("temp", -1, None),
        6 => store.delete_counter("temp").map(Option::unwrap_or_default),
        _ => store.release("seat", 1).map(|stock| stock.available() as i64),
    }
}

impl Device for Shop {
    fn run<const W: usize, const PAGE: usize>(&mut self, flash: &Fake<W, PAGE>, steps: u32) {
        let mut store = FlashStore::<_, 3, 4>::new(flash.clone(), flash.all()).unwrap();
        match store.provision() {
            Ok(()) => assert!(!self.is_provisioned, "the store was lost"),
            Err(FlashError::AlreadyProvisioned) => {}
            Err(error) => return assert_eq!(error, POWER_CUT),
        }
        self.is_provisioned = true;

        // Only the change that was under way may have happened unacknowledged.
        let found = contents(&mut store).unwrap();
        if found != contents(&mut self.acknowledged).unwrap() {
            trade(&mut self.acknowledged, self.turn).unwrap();
            self.turn += 1;
            assert_eq!(found, contents(&mut self.acknowledged).unwrap(), "a change was lost");
        }
        for _ in 0..steps {
            match trade(&mut store, self.turn) {
                Ok(answer) => assert_eq!(Ok(answer), trade(&mut self.acknowledged, self.turn)),
                Err(error) => return assert_eq!(error, StoreError::Store(POWER_CUT)),
            }
            self.turn += 1;
        }
    }
}
