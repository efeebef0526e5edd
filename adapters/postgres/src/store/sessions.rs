//! The connections of one process, and the rows that some of them are waiting for.

use std::{
    collections::BTreeMap,
    fmt,
    ops::{Deref, DerefMut},
    sync::{Condvar, Mutex, PoisonError},
    time::Instant,
};

use tallymark_std::{Error, ErrorKind, os::locked};

use super::proof::ProofRow;
use crate::{
    connect::{Address, Connection},
    step::RowId,
};

/// So many connections never wait for a row, and so are left for other names.
const KEPT_FREE: usize = 2;

#[derive(Default)]
pub(super) struct Sessions {
    state: Mutex<State>,
    returned: Condvar,
}

#[derive(Default)]
struct State {
    idle: Vec<Session>,
    lent: usize,
    awaited: Vec<RowId>,
    /// Rows for which a wait has timed out, and when.
    stuck: BTreeMap<RowId, Instant>,
}

pub(super) struct Session {
    pub connection: Connection,
    pub proof_row: ProofRow,
}

/// A session in use. It is closed unless it is [given back](Self::give_back).
pub(super) struct Lent<'a> {
    session: Session,
    place: Place<'a>,
}

struct Place<'a>(&'a Sessions);

/// The right to keep a connection waiting for a row.
pub(super) struct Turn<'a>(&'a Sessions, &'a RowId);

impl Sessions {
    pub fn take(&self, address: &Address) -> Result<Lent<'_>, Error> {
        let is_full = |state: &mut State| state.lent >= address.max_connections;
        let waited =
            self.returned.wait_timeout_while(locked(&self.state), address.timeout, is_full);
        let (mut state, waited) = waited.unwrap_or_else(PoisonError::into_inner);
        if waited.timed_out() {
            let message =
                format!("{}: all of this handle's connections are busy", address.location());
            return Err(Error::new(ErrorKind::Unavailable, message));
        }
        state.lent += 1;
        let idle = state.idle.pop();
        drop(state);
        let place = Place(self);
        let session = match idle {
            Some(session) => session,
            None => Session { connection: address.connect()?, proof_row: ProofRow::default() },
        };
        Ok(Lent { session, place })
    }

    /// What broke one connection has most likely broken the others.
    pub fn close_idle(&self) {
        let idle = std::mem::take(&mut locked(&self.state).idle);
        drop(idle);
    }

    pub fn awaited(&self) -> Vec<RowId> {
        locked(&self.state).awaited.clone()
    }

    /// Those that a transaction seems to keep for long. Nobody should wait for them while holding others.
    pub fn stuck_rows(&self, address: &Address) -> Vec<RowId> {
        let stuck = &mut locked(&self.state).stuck;
        stuck.retain(|_, since| since.elapsed() < address.lock_timeout / 2);
        stuck.keys().cloned().collect()
    }

    pub fn set_stuck(&self, row: &RowId, is_stuck: bool) {
        let stuck = &mut locked(&self.state).stuck;
        match is_stuck {
            true => stuck.insert(row.clone(), Instant::now()),
            false => stuck.remove(row),
        };
    }

    /// `None` if too many are waiting already.
    pub fn turn_to_await<'a>(&'a self, row: &'a RowId, address: &Address) -> Option<Turn<'a>> {
        let awaited = &mut locked(&self.state).awaited;
        (awaited.len() < address.max_connections.saturating_sub(KEPT_FREE).max(1)).then(|| {
            awaited.push(row.clone());
            Turn(self, row)
        })
    }
}

impl Lent<'_> {
    pub fn give_back(self) {
        locked(&self.place.0.state).idle.push(self.session);
    }
}

impl Deref for Lent<'_> {
    type Target = Session;

    fn deref(&self) -> &Session {
        &self.session
    }
}

impl DerefMut for Lent<'_> {
    fn deref_mut(&mut self) -> &mut Session {
        &mut self.session
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        locked(&self.0.state).lent -= 1;
        self.0.returned.notify_one();
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        let awaited = &mut locked(&self.0.state).awaited;
        if let Some(at) = awaited.iter().position(|row| row == self.1) {
            awaited.swap_remove(at);
        }
    }
}

impl fmt::Debug for Sessions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sessions").finish_non_exhaustive()
    }
}
