//! The four rules of a `WorkerIdSource`.

use std::{collections::BTreeMap, time::Duration};

use proptest::{collection::vec, prelude::*, strategy::ValueTree, test_runner::TestRunner};
use tallymark_core::{Extension, Grant, Layout, UnixMillis, WindowRequest, WorkerIdSource};

use super::{MINUTE, race_with};
use crate::SourceFixture;

const WINDOW_MS: u32 = 20_000;
const SECOND: Duration = Duration::from_secs(1);
/// After this, a worker id whose source was dropped is free.
const LONGEST_LEASE: Duration = Duration::from_mins(61);
const MAX_WORKERS: usize = 16;

/// A grant, and the number of the acquisition that it came from.
#[derive(Clone, Copy, Debug)]
struct Held {
    grant: Grant,
    holder: usize,
}

/// Calls a source as generators do, and checks each answer against all that came before.
struct Audit<'a, F: SourceFixture> {
    fixture: &'a F,
    /// Empty only during a restart.
    source: Option<F::Source>,
    layout: Layout,
    true_time: UnixMillis,
    clock_behind_ms: u64,
    /// For each worker id, its holder unless that has released it, and the end of the time in use.
    workers: BTreeMap<u32, (Option<usize>, UnixMillis)>,
    acquisitions: usize,
    failed_releases: usize,
}

impl<'a, F: SourceFixture> Audit<'a, F> {
    fn new(fixture: &'a F) -> Self {
        Self {
            fixture,
            layout: fixture.layout(),
            true_time: fixture.start_time(),
            source: Some(fixture.open()),
            clock_behind_ms: 0,
            workers: BTreeMap::new(),
            acquisitions: 0,
            failed_releases: 0,
        }
    }

    fn source(&mut self) -> &mut F::Source {
        self.source.as_mut().unwrap()
    }

    fn request(&self) -> WindowRequest {
        let now = UnixMillis(self.true_time.0 - self.clock_behind_ms);
        WindowRequest::new(self.layout, now, WINDOW_MS)
    }

    fn pass_time(&mut self, time: Duration) {
        self.fixture.pass_time(time);
        self.true_time = self.true_time.plus(time.as_millis() as u64);
    }

    /// Drops the source without a release, as a crash does.
    fn restart(&mut self) {
        self.source = None;
        self.source = Some(self.fixture.open());
    }

    /// A source may refuse, as when it has no free worker id or distrusts the clock.
    fn try_acquire(&mut self) -> Result<Held, <F::Source as WorkerIdSource>::Error> {
        self.pass_time(SECOND);
        let request = self.request();
        let grant = self.source().acquire(&request)?;
        self.layout.check_worker(grant.worker).unwrap();
        self.acquisitions += 1;
        let state = (Some(self.acquisitions), grant.window.until.max(grant.window.from));
        let (_, end) = self.workers.insert(grant.worker, state).unwrap_or_default();
        assert!(grant.window.from >= end, "{grant:?} overlaps an earlier window, up to {end:?}");
        Ok(Held { grant, holder: self.acquisitions })
    }

    /// Goes round the worker ids until it gets this one. It lets leases run out only if it must,
    /// since passing time would hide an end that was forgotten.
    fn acquire_again(&mut self, worker: u32) -> Held {
        for _ in 0..2 {
            for _ in 0..=MAX_WORKERS {
                match self.try_acquire() {
                    Ok(held) if held.grant.worker == worker => return held,
                    Ok(other) => self.release(other, 1),
                    Err(_) => break,
                }
            }
            self.pass_time(LONGEST_LEASE);
        }
        panic!("worker id {worker} did not come round again: {:?}", self.try_acquire())
    }

    /// `None` if the grant is lost.
    fn extend(&mut self, held: Held) -> Option<Held> {
        let request = self.request();
        let Extension::Granted(grant) = self.source().extend(&held.grant, &request).unwrap() else {
            return None;
        };
        let (holder, end) = self.workers.get_mut(&held.grant.worker).unwrap();
        assert_eq!(*holder, Some(held.holder), "a stale grant was extended: {held:?}");
        assert_eq!(grant.worker, held.grant.worker, "an extension changed the worker id");
        let (old, new) = (held.grant.window, grant.window);
        assert!(new.from >= old.from && new.until >= old.until, "{old:?} moved back to {new:?}");
        assert!(new.until > request.next, "the extended {new:?} leaves no time to stamp");
        *end = new.until.max(*end);
        Some(Held { grant, ..held })
    }

    /// A source may give up on a release quickly, as a busy machine shows. The release may then have
    /// been applied or not, and the holder has stopped either way.
    fn release(&mut self, held: Held, used_ms: u64) {
        let used_until = held.grant.window.from.plus(used_ms);
        if let Err(error) = self.source().release(&held.grant, used_until) {
            self.failed_releases += 1;
            let is_rare = self.failed_releases <= 3 + self.acquisitions / 4;
            assert!(is_rare, "releases keep failing: {error:?}");
        }
        let state = self.workers.get_mut(&held.grant.worker).unwrap();
        if state.0 == Some(held.holder) {
            *state = (None, held.grant.end_after_release(used_until));
        }
    }
}

pub fn the_next_window_starts_after_a_released_one(fixture: &impl SourceFixture) {
    let mut audit = Audit::new(fixture);
    let mut held = audit.try_acquire().unwrap();
    for used_ms in [15_000, 0, u64::MAX] {
        audit.release(held, used_ms);
        audit.restart();
        held = audit.acquire_again(held.grant.worker);
    }
}

pub fn a_window_outlives_its_source_and_a_clock_set_back(fixture: &impl SourceFixture) {
    let mut audit = Audit::new(fixture);
    let mut held = audit.try_acquire().unwrap();
    for is_extended in [false, true] {
        if is_extended {
            audit.pass_time(SECOND * 15);
            audit.extend(held).expect("a new grant was lost");
        }
        audit.restart();
        audit.clock_behind_ms += 5000;
        held = audit.acquire_again(held.grant.worker);
    }
}

pub fn a_stale_grant_cannot_extend_or_release(fixture: &impl SourceFixture) {
    let mut audit = Audit::new(fixture);
    let stale = audit.try_acquire().unwrap();
    audit.release(stale, 15_000);
    assert!(audit.extend(stale).is_none());
    audit.release(stale, 0);

    let present = audit.acquire_again(stale.grant.worker);
    assert!(audit.extend(stale).is_none());
    audit.release(stale, 0);
    assert!(audit.extend(present).is_some(), "a stale grant released the present one");
    audit.release(stale, 0);
    audit.restart();
    audit.acquire_again(stale.grant.worker);
}

pub fn extending_an_old_copy_of_a_grant_never_lowers_the_end(fixture: &impl SourceFixture) {
    let mut audit = Audit::new(fixture);
    let old = audit.try_acquire().unwrap();
    audit.pass_time(SECOND * 15);
    audit.extend(old).expect("a new grant was lost");
    audit.clock_behind_ms = 15_000;
    audit.extend(old);
    audit.restart();
    audit.acquire_again(old.grant.worker);
}

pub fn no_history_makes_windows_overlap(fixture: &impl SourceFixture) {
    let steps = vec((0..20, any::<usize>(), 0..30_000u64), 300);
    let steps = steps.new_tree(&mut TestRunner::deterministic()).unwrap().current();
    // The latest grants of the present source, whether or not they are still its own.
    let (mut audit, mut grants) = (Audit::new(fixture), Vec::<Held>::new());
    for (action, choice, ms) in steps {
        let at = choice.checked_rem(grants.len().min(3)).map(|back| grants.len() - 1 - back);
        match (action, at) {
            (0..4, Some(at)) => grants[at] = audit.extend(grants[at]).unwrap_or(grants[at]),
            (4..9, Some(at)) => audit.release(grants[at], ms),
            (9..11, _) => {
                audit.restart();
                grants.clear();
            }
            (11, _) => audit.clock_behind_ms = [0, ms, ms, 86_400_000][choice % 4],
            (12, _) => audit.pass_time(Duration::from_millis(ms)),
            (13, _) => {
                audit.pass_time([MINUTE * 7, LONGEST_LEASE][choice % 2]);
                audit.clock_behind_ms = 0;
            }
            _ => grants.extend(audit.try_acquire()),
        }
    }
    let reuses = audit.acquisitions - audit.workers.len();
    assert!(reuses >= 10, "worker ids came round only {reuses} times, which shows too little");
}

pub fn racing_sources_never_share_a_window(fixture: &(impl SourceFixture + Sync)) {
    let request = WindowRequest::new(fixture.layout(), fixture.start_time(), WINDOW_MS);
    let use_briefly = |source: &mut _| {
        let grant = WorkerIdSource::acquire(source, &request).ok()?;
        // Long enough for the others to try for the same worker id.
        std::thread::sleep(Duration::from_millis(1));
        let used_until = grant.end_after_release(grant.window.from.plus(1));
        let _may_time_out = WorkerIdSource::release(source, &grant, used_until);
        Some((grant.worker, grant.window.from, used_until))
    };
    let run = |source: &mut _, _| Vec::from_iter((0..10).filter_map(|_| use_briefly(source)));
    let mut used = race_with(|| fixture.open(), 4, run).concat();
    used.sort_unstable();
    let pairs = Vec::from_iter(used.windows(2).filter(|pair| pair[0].0 == pair[1].0));
    assert!(!pairs.is_empty(), "no worker id came round again: {used:?}");
    for pair in pairs {
        assert!(pair[0].2 <= pair[1].1, "two sources got overlapping windows: {pair:?}");
    }
}
