//! The user's source, as a generator calls it: its windows are extended ahead of time.
//!
//! An id in the second half of a window starts a thread that extends every lane. The core asks at
//! the window's end, as always, and finds the answers waiting. An idle generator writes nothing.

use std::{
    collections::BTreeMap,
    fmt,
    sync::{Arc, Mutex},
    thread::{self, JoinHandle},
};

use tallymark_core::{Extension, Grant, UnixMillis, WindowRequest, WorkerIdSource};

use super::{driver::Driver, setup::BoxedSource};
use crate::{Error, os::locked};

pub(super) struct Source {
    inner: Arc<Mutex<BoxedSource>>,
    /// As of the last grant, since asking would wait for the thread.
    min_window_ms: u32,
    driver: Arc<Driver>,
    /// By worker id, the latest that the source has said of each lane. The core may not know it yet.
    latest: BTreeMap<u32, Extension>,
    last_request: Option<WindowRequest>,
    extending: Option<JoinHandle<Vec<(u32, Extension)>>>,
}

impl Source {
    pub fn new(driver: &Arc<Driver>) -> Self {
        let inner = (driver.setup.new_source)();
        Self {
            min_window_ms: inner.min_window_ms(),
            inner: Arc::new(Mutex::new(inner)),
            driver: driver.clone(),
            latest: BTreeMap::new(),
            last_request: None,
            extending: None,
        }
    }

    /// `now` must be the reading of an id that was just issued. It then lies inside the window, so a
    /// clock that jumps cannot get past the core's checks this way.
    #[cold]
    pub fn extend_ahead(&mut self, now: UnixMillis) {
        self.driver.extend_at(None);
        let (Some(mut request), None) = (self.last_request, &self.extending) else { return };
        let fresh = WindowRequest::new(request.layout, now, request.window_ms);
        (request.now, request.next) = (now, request.next.max(fresh.next));
        let (inner, lanes) = (self.inner.clone(), self.latest.clone());
        let extend = move || {
            let mut inner = locked(&inner);
            // After a failure the core asks again itself, and so its caller hears of it.
            let extend_lane = |(worker, latest)| match latest {
                Extension::Granted(grant) => Some((worker, inner.extend(&grant, &request).ok()?)),
                Extension::Lost => None,
            };
            lanes.into_iter().map_while(extend_lane).collect()
        };
        self.extending = thread::Builder::new().name("tallymark-window".into()).spawn(extend).ok();
    }

    /// Waits for the thread, if there is one.
    fn latest_of(&mut self, grant: &Grant) -> Extension {
        let extended = self.extending.take().and_then(|thread| thread.join().ok());
        self.latest.extend(extended.into_iter().flatten());
        self.latest.get(&grant.worker).copied().unwrap_or(Extension::Granted(*grant))
    }

    fn note(&mut self, grant: Grant, request: &WindowRequest) {
        let half_ms = u64::from(request.window_ms / 2);
        self.driver.extend_at(Some(UnixMillis(grant.window.until.0.saturating_sub(half_ms))));
        self.latest.insert(grant.worker, Extension::Granted(grant));
        self.last_request = Some(*request);
        self.min_window_ms = locked(&self.inner).min_window_ms();
    }
}

impl WorkerIdSource for Source {
    type Error = Error;

    fn acquire(&mut self, request: &WindowRequest) -> Result<Grant, Error> {
        let grant = locked(&self.inner).acquire(request)?;
        self.driver.check_sids_again();
        self.note(grant, request);
        Ok(grant)
    }

    fn extend(&mut self, grant: &Grant, request: &WindowRequest) -> Result<Extension, Error> {
        let extension = match self.latest_of(grant) {
            Extension::Granted(latest) if latest == *grant || !has_room(&latest, request) => {
                locked(&self.inner).extend(&latest, request)?
            }
            ready => ready,
        };
        if let Extension::Granted(extended) = extension
            && extended.worker == grant.worker
        {
            self.note(extended, request);
        }
        Ok(extension)
    }

    fn release(&mut self, grant: &Grant, used_until: UnixMillis) -> Result<(), Error> {
        let latest = match self.latest_of(grant) {
            Extension::Granted(latest) if latest.worker == grant.worker => latest,
            _ => *grant,
        };
        self.latest.remove(&grant.worker);
        locked(&self.inner).release(&latest, used_until)
    }

    fn min_window_ms(&self) -> u32 {
        self.min_window_ms
    }
}

/// Whether a window holds the next tick, and is not in its last quarter.
fn has_room(grant: &Grant, request: &WindowRequest) -> bool {
    let next_ends = request.next.plus(request.layout.spec().tick_ms.into());
    grant.window.until >= next_ends
        && grant.window.until > request.now.plus(u64::from(request.window_ms / 4))
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Source")
    }
}
