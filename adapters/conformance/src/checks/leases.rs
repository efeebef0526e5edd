//! A provider of leases, called as a generator's thread calls it.

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    time::{Duration, Instant},
};

use tallymark::{
    ErrorKind, Layout, UnixMillis, UtcOffset,
    backend::{HeldLease, LeaseGrant, LeaseProvider, LeaseRequest, Leases},
};

use super::race_with;
use crate::{LeaseFixture, SourceFixture};

const MAX_WORKERS: usize = 16;
const SECOND: Duration = Duration::from_secs(1);

type Lease = (HeldLease, LeaseGrant);

/// The source that generators make of a provider.
#[derive(Default)]
pub struct OnLeases<F>(F);

impl<F: LeaseFixture> SourceFixture for OnLeases<F> {
    type Source = Leases;

    fn open(&self) -> Leases {
        Leases::new(self.0.open())
    }

    fn layout(&self) -> Layout {
        self.0.open().layout().unwrap()
    }

    fn start_time(&self) -> UnixMillis {
        self.0.now()
    }

    fn pass_time(&self, time: Duration) {
        self.0.pass_time(time);
    }
}

fn new_request(layout: Layout, now: UnixMillis) -> LeaseRequest {
    // Neighbours that a double could not tell apart.
    static TOKEN: AtomicU64 = AtomicU64::new(u64::MAX);
    LeaseRequest::new(TOKEN.fetch_sub(1, Relaxed), layout, now, (now, Instant::now()))
}

/// `None` if no worker id is free.
pub(super) fn try_lease(provider: &mut dyn LeaseProvider, now: UnixMillis) -> Option<Lease> {
    let request = new_request(provider.layout().unwrap(), now);
    let grant = match provider.acquire(&request) {
        Err(error) if error.kind() == ErrorKind::NoWorkerId => return None,
        outcome => outcome.unwrap(),
    };
    request.layout.check_worker(grant.worker).unwrap();
    Some(((grant.worker, request.token), grant))
}

/// Leases every free worker id.
pub(super) fn lease_all(provider: &mut dyn LeaseProvider, now: UnixMillis) -> BTreeMap<u32, Lease> {
    let mut leases = BTreeMap::new();
    while let Some(lease @ ((worker, _), _)) = try_lease(provider, now) {
        assert!(leases.insert(worker, lease).is_none(), "worker id {worker} was leased twice");
        assert!(leases.len() <= MAX_WORKERS, "the fixture has over {MAX_WORKERS} worker ids");
    }
    leases
}

/// Leaves no worker id free, and gives two of the leases.
fn fill(fixture: &impl LeaseFixture) -> [Lease; 2] {
    let mut leases = lease_all(&mut *fixture.open(), fixture.now()).into_values();
    [(); 2].map(|()| leases.next().expect("the fixture needs two free worker ids"))
}

/// The lease that a new client gets on `worker`, if it can get one.
fn take_over(fixture: &impl LeaseFixture, worker: u32) -> Option<Lease> {
    lease_all(&mut *fixture.open(), fixture.now()).remove(&worker)
}

#[track_caller]
fn assert_starts_from(next: LeaseGrant, end: UnixMillis) {
    assert!(next.window.from >= end, "{next:?} overlaps the last holder's time, up to {end:?}");
}

pub fn racing_clients_get_each_worker_id_once(fixture: &impl LeaseFixture) {
    let now = fixture.now();
    let each = race_with(|| fixture.open(), 4, |provider, _| lease_all(&mut **provider, now));
    let mut workers = Vec::from_iter(each.into_iter().flat_map(BTreeMap::into_keys));
    workers.sort_unstable();
    assert!(workers.len() >= 2, "the fixture needs two free worker ids");
    assert!(workers.is_sorted_by(|a, b| a < b), "a worker id was leased twice: {workers:?}");
}

pub fn a_repeated_request_gets_the_same_lease(fixture: &impl LeaseFixture) {
    let request = new_request(fixture.open().layout().unwrap(), fixture.now());
    let [first, again] = [(); 2].map(|()| fixture.open().acquire(&request).unwrap());
    assert_eq!((again.worker, again.window.from), (first.worker, first.window.from));
    assert!(again.window.until >= first.window.until);
}

pub fn a_renewed_lease_stays_with_its_holder(fixture: &impl LeaseFixture) {
    let [(held, grant), ((other, _), _)] = fill(fixture);
    let mut end = grant.window.until;
    for _ in 0..3 {
        fixture.pass_time(grant.lease_time / 2);
        let ends = fixture.open().renew(&[(other, held.1), held], None).unwrap();
        let [None, Some(renewed)] = ends[..] else {
            panic!("only the second lease has the right token, but the ends are {ends:?}")
        };
        assert!(renewed >= end && renewed > fixture.now(), "the window did not move on");
        end = renewed;
        assert_eq!(take_over(fixture, grant.worker), None, "a renewed lease was given away");
    }
    fixture.pass_time(grant.lease_time + SECOND);
    let (_, next) = take_over(fixture, grant.worker).expect("a lease must run out");
    assert_starts_from(next, end);
}

pub fn the_next_lease_starts_after_a_released_one(fixture: &impl LeaseFixture) {
    let [(held, grant), _] = fill(fixture);
    let used_until = grant.window.from.plus(grant.window.until.since(grant.window.from) / 2);
    fixture.open().release(held, used_until, None).unwrap();
    assert_eq!(fixture.open().renew(&[held], None).unwrap(), [None], "a released lease is lost");
    // It has no holder now, so this must not lower the end again.
    fixture.open().release(held, grant.window.from, None).unwrap();
    let (_, next) = take_over(fixture, grant.worker).expect("a released worker id must be free");
    assert_starts_from(next, used_until);
}

pub fn a_holder_that_was_replaced_cannot_renew_or_release(fixture: &impl LeaseFixture) {
    let ([(stale, first), _], mut provider) = (fill(fixture), fixture.open());
    fixture.pass_time(first.lease_time + SECOND);
    let (present, second) = take_over(fixture, first.worker).expect("a lease must run out");
    assert_starts_from(second, first.window.until);

    assert_eq!(provider.renew(&[stale], None).unwrap(), [None], "a stale token renewed a lease");
    provider.release(stale, first.window.from, None).unwrap();
    assert_eq!(take_over(fixture, first.worker), None, "a stale token released a lease");
    assert!(provider.renew(&[present], None).unwrap()[0] >= Some(second.window.until));
}

pub fn another_layout_or_sid_offset_is_refused(fixture: &impl LeaseFixture) {
    let mut provider = fixture.open();
    let is_twitter = provider.layout().unwrap() == Layout::TWITTER;
    let other = if is_twitter { Layout::IDWORKER } else { Layout::TWITTER };
    let refused = provider.acquire(&new_request(other, fixture.now()));
    assert_eq!(refused.unwrap_err().kind(), ErrorKind::InvalidInput);

    let offset = "+08:00".parse().unwrap();
    provider.admit_sid_offset(offset).unwrap();
    let refused = fixture.open().admit_sid_offset(UtcOffset::UTC);
    assert_eq!(refused.unwrap_err().kind(), ErrorKind::InvalidInput);
    fixture.open().admit_sid_offset(offset).unwrap();
}
