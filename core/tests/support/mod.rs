//! A hand-driven clock, an in-memory pool of worker ids, and both generators behind one face.
#![allow(dead_code, reason = "each test file uses a part")]

use std::{
    convert::Infallible,
    sync::{Arc, Mutex, MutexGuard},
};

use tallymark_core::*;

/// 2027-01-15T08:00:00Z.
pub const T0: u64 = 1_800_000_000_000;

#[cfg(not(tallymark_loom))]
pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases,
        rng_seed: proptest::test_runner::RngSeed::Fixed(0x7a11),
        failure_persistence: None,
        ..Default::default()
    }
}

#[derive(Clone, Default)]
pub struct TestClock(Arc<Mutex<(u64, Option<u64>)>>);

impl TestClock {
    pub fn at(ms: u64) -> Self {
        Self(Arc::new(Mutex::new((ms, None))))
    }

    pub fn get(&self) -> u64 {
        self.0.lock().unwrap().0
    }

    pub fn set(&self, ms: u64) {
        self.0.lock().unwrap().0 = ms;
    }

    pub fn advance(&self, ms: u64) {
        self.set(self.get() + ms);
    }

    pub fn misread_once(&self, ms: u64) {
        self.0.lock().unwrap().1 = Some(ms);
    }
}

impl Clock for TestClock {
    type Error = Infallible;

    fn now(&mut self) -> Result<UnixMillis, Infallible> {
        let mut state = self.0.lock().unwrap();
        Ok(UnixMillis(state.1.take().unwrap_or(state.0)))
    }
}

pub struct Slot {
    pub worker: u32,
    pub scope: Scope,
    pub end: u64,
    pub holder: Option<u64>,
}

#[derive(Default)]
pub struct PoolState {
    pub slots: Vec<Slot>,
    pub writes: u64,
    pub down: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PoolError {
    Down,
    NoneFree,
}

#[derive(Clone)]
pub struct Pool(Arc<Mutex<PoolState>>);

impl Pool {
    pub fn of(workers: &[u32]) -> Self {
        let slot = |&worker| Slot { worker, scope: Scope::Global, end: 0, holder: None };
        let slots = workers.iter().map(slot).collect();
        Self(Arc::new(Mutex::new(PoolState { slots, ..Default::default() })))
    }

    pub fn state(&self) -> MutexGuard<'_, PoolState> {
        self.0.lock().unwrap()
    }

    pub fn end(&self) -> u64 {
        self.state().slots[0].end
    }

    /// What a crash or an expired lease does.
    pub fn evict_holders(&self) {
        self.state().slots.iter_mut().for_each(|slot| slot.holder = None);
    }

    fn writable(&self) -> Result<MutexGuard<'_, PoolState>, PoolError> {
        let mut state = self.state();
        state.writes += 1;
        if state.down { Err(PoolError::Down) } else { Ok(state) }
    }
}

impl PoolState {
    fn held_by(&mut self, grant: &Grant) -> Option<&mut Slot> {
        self.slots.iter_mut().find(|slot| slot.holder == Some(grant.token))
    }
}

impl WorkerIdSource for Pool {
    type Error = PoolError;

    fn acquire(&mut self, request: &WindowRequest) -> Result<Grant, PoolError> {
        let mut state = self.writable()?;
        let token = state.writes;
        let slot = state.slots.iter_mut().find(|slot| slot.holder.is_none());
        let slot = slot.ok_or(PoolError::NoneFree)?;
        let window = request.window_after(UnixMillis(slot.end));
        (slot.end, slot.holder) = (window.until.0, Some(token));
        Ok(Grant::new(slot.worker, window, slot.scope, token))
    }

    fn extend(&mut self, grant: &Grant, request: &WindowRequest) -> Result<Extension, PoolError> {
        let mut state = self.writable()?;
        let Some(slot) = state.held_by(grant) else { return Ok(Extension::Lost) };
        let mut grant = *grant;
        grant.window.until = request.extended_end(UnixMillis(slot.end));
        slot.end = grant.window.until.0;
        Ok(Extension::Granted(grant))
    }

    fn release(&mut self, grant: &Grant, used_until: UnixMillis) -> Result<(), PoolError> {
        if let Some(slot) = self.writable()?.held_by(grant) {
            (slot.end, slot.holder) = (grant.end_after_release(used_until).0, None);
        }
        Ok(())
    }
}

pub type Failure = GeneratorError<Infallible, PoolError>;
type Shared = Arc<SharedGenerator<4>>;

#[derive(Clone, Copy, Debug)]
pub enum Form {
    Own,
    Shared,
}

pub const FORMS: [Form; 2] = [Form::Own, Form::Shared];

pub enum Subject {
    Own(Generator<TestClock, Pool, 4>),
    Shared(Shared, Keeper<Shared, Pool, 4>, TestClock),
}

impl Subject {
    pub fn new(form: Form, config: Config, clock: &TestClock, pool: &Pool) -> Self {
        let (clock, pool) = (clock.clone(), pool.clone());
        match form {
            Form::Own => Self::Own(Generator::new(config, clock, pool).unwrap()),
            Form::Shared => {
                let shared = Arc::new(SharedGenerator::new(config).unwrap());
                Self::Shared(shared.clone(), Keeper::new(shared, pool).unwrap(), clock)
            }
        }
    }

    pub fn id(&mut self) -> Result<Id, Failure> {
        match self {
            Self::Own(own) => own.next_id(),
            Self::Shared(shared, keeper, clock) => {
                kept(keeper, clock, || shared.next_id(clock.clone()))
            }
        }
    }

    pub fn batch(&mut self, max: u64) -> Result<IdRange, Failure> {
        match self {
            Self::Own(own) => own.next_batch(max),
            Self::Shared(shared, keeper, clock) => {
                kept(keeper, clock, || shared.next_batch(clock.clone(), max))
            }
        }
    }

    pub fn in_tick(&mut self) -> Option<Id> {
        match self {
            Self::Own(own) => own.next_in_tick(),
            Self::Shared(shared, ..) => shared.next_in_tick(),
        }
    }

    pub fn prepare(&mut self) -> Result<(), Failure> {
        match self {
            Self::Own(own) => own.prepare(),
            Self::Shared(_, keeper, clock) => keeper.prepare(clock),
        }
    }

    pub fn release(&mut self) -> Result<(), PoolError> {
        match self {
            Self::Own(own) => own.release(),
            Self::Shared(_, keeper, _) => keeper.release(),
        }
    }

    pub fn lead_ms(&mut self) -> u64 {
        match self {
            Self::Own(own) => own.lead_ms().unwrap(),
            Self::Shared(shared, _, clock) => shared.lead_ms(UnixMillis(clock.get())),
        }
    }

    pub fn grants(&self) -> &[Grant] {
        match self {
            Self::Own(own) => own.grants(),
            Self::Shared(_, keeper, _) => keeper.grants(),
        }
    }

    pub fn scope(&self) -> Option<Scope> {
        match self {
            Self::Own(own) => own.scope(),
            Self::Shared(_, keeper, _) => keeper.scope(),
        }
    }

    /// Every id to be had without the clock moving, and why there are no more.
    pub fn drain(&mut self) -> (Vec<Id>, Failure) {
        let mut ids = Vec::new();
        while ids.len() < 100_000 {
            match self.id() {
                Ok(id) => ids.push(id),
                Err(error) => return (ids, error),
            }
        }
        panic!("a frozen clock gave ids without end");
    }
}

fn kept<T>(
    keeper: &mut Keeper<Shared, Pool, 4>,
    clock: &TestClock,
    take: impl Fn() -> Result<T, GeneratorError<Infallible>>,
) -> Result<T, Failure> {
    let mut taken = take();
    if matches!(taken, Err(GeneratorError::Refused(IdError::WindowEnded))) {
        keeper.prepare(clock.clone())?;
        taken = take();
    }
    taken.map_err(|GeneratorError::Refused(refusal)| refusal.into())
}

/// Runs `check` on each form of generator, with a clock at [`T0`] and a pool of `workers`.
pub fn each_form(config: Config, workers: &[u32], check: impl Fn(Rig)) {
    for form in FORMS {
        println!("{form:?}, {config:?}");
        let (clock, pool) = (TestClock::at(T0), Pool::of(workers));
        let ids = Subject::new(form, config, &clock, &pool);
        check(Rig { form, config, clock, pool, ids });
    }
}

pub struct Rig {
    pub form: Form,
    pub config: Config,
    pub clock: TestClock,
    pub pool: Pool,
    pub ids: Subject,
}

impl Rig {
    pub fn another(&self) -> Subject {
        Subject::new(self.form, self.config, &self.clock, &self.pool)
    }

    pub fn crash_and_restart(&mut self) {
        self.pool.evict_holders();
        self.ids = self.another();
    }

    pub fn next_parts(&mut self) -> Parts {
        self.config.layout.decode(self.ids.id().unwrap()).unwrap()
    }
}

pub fn assert_rising(ids: &[Id]) {
    assert!(!ids.is_empty() && ids.is_sorted_by(|a, b| a < b), "ids do not rise strictly");
}
