//! How a handle knows whether a commit was applied, and whether the store has lost one.
//!
//! Each connection numbers its commits, and writes the number to a row of its own in the same commit.
//! Nobody else raises that number, so others cannot count past a loss. Transaction ids could not do
//! this, since they are used again after a failover.

use tallymark_core::UnixMillis;
use tallymark_std::{
    Error, StoreStatus,
    SuspendReason::{Moved, RolledBack},
    os::random,
};

use crate::step::{Head, push};

const DAY_MS: u64 = 86_400_000;

/// A connection takes a new one each day, so that old ones can be dropped.
#[derive(Default)]
pub(super) struct ProofRow {
    day: u64,
    id: i64,
    last_commit: u64,
}

impl ProofRow {
    /// The line that stands for the next commit: the row, and the commit's number.
    pub fn next(&mut self, now: UnixMillis) -> Result<String, Error> {
        if self.last_commit == 0 || self.day != now.0 / DAY_MS {
            *self = Self { day: now.0 / DAY_MS, id: random()?.cast_signed(), last_commit: 0 };
        }
        self.advance();
        Ok(self.last())
    }

    pub fn last(&self) -> String {
        self.line(self.last_commit)
    }

    /// The next line of this same row. It is not used up until [`advance`](Self::advance).
    pub fn following(&self) -> String {
        self.line(self.last_commit + 1)
    }

    pub fn advance(&mut self) {
        self.last_commit += 1;
    }

    fn line(&self, commit: u64) -> String {
        format!("{}\t{}\t{commit}", self.day, self.id)
    }
}

/// What a handle knows of its store.
#[derive(Clone, Debug, Default)]
pub(super) struct Memory {
    /// The store's identity, and when it was last resumed. A later resume voids the rest.
    era: Option<(String, u64)>,
    /// Acknowledged commits. One is left out once a commit that began after it is acknowledged.
    proofs: Vec<String>,
    /// The detail of a move that it has seen.
    moved: Option<String>,
    /// The status that it last saw, unless that was suspended.
    open_status: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Verdict {
    Sound,
    /// The tables that it knew were dropped. Test suites do that, so it fails this handle alone.
    Replaced,
    /// The store must be suspended.
    Loss,
}

impl Memory {
    pub fn proof_lines(&self) -> String {
        let mut lines = String::new();
        self.proofs.iter().for_each(|proof| push(&mut lines, '\n', proof));
        lines
    }

    /// Call it on a copy from before the transaction began, which has only what that must see.
    pub fn judge(&self, head: &Head) -> Verdict {
        let Some((identity, resumed_ms)) = &self.era else { return Verdict::Sound };
        let status = &head.status;
        if status.resumed_ms > *resumed_ms {
            Verdict::Sound
        } else if *identity != head.identity && !status.has(RolledBack) {
            Verdict::Replaced
        } else if self.moved.is_some() && !status.has(Moved)
            || head.lacks_a_proof && !status.has(RolledBack)
        {
            Verdict::Loss
        } else {
            Verdict::Sound
        }
    }

    /// The status that records a [`Verdict::Loss`].
    pub fn after_loss(&self, mut status: StoreStatus) -> StoreStatus {
        status.suspend(RolledBack, "");
        if let Some(detail) = self.moved.as_ref().filter(|_| !status.has(Moved)) {
            status.suspend(Moved, detail);
        }
        status
    }

    /// Takes in a head that `before` has found sound, unless another thread has seen a later one.
    pub fn see(&mut self, before: &Self, head: &Head) {
        if !self.is_of(head) && self.era == before.era {
            let resumed_ms = head.status.resumed_ms;
            if self.era.as_ref().is_none_or(|era| era.0 != head.identity || era.1 < resumed_ms) {
                *self = Self::default();
            }
            self.era = Some((head.identity.clone(), resumed_ms));
        }
        if self.is_of(head) {
            self.moved = head.status.detail(Moved).map(Into::into).or(self.moved.take());
            let is_open = !head.status.is_suspended() && self.moved.is_none();
            self.open_status = is_open.then(|| head.status.to_string());
        }
    }

    /// The status of a store that is open, if `proof` is all that a commit would have to check.
    pub fn open_status_at(&self, proof: &str) -> Option<&str> {
        self.open_status.as_deref().filter(|_| self.proofs == [proof])
    }

    /// Takes in a confirmed commit, which has found the store as `before` knows it.
    pub fn learn(&mut self, before: &Self, proof: String) {
        if self.era == before.era {
            self.proofs.retain(|earlier| !before.proofs.contains(earlier));
            self.proofs.push(proof);
        }
    }

    fn is_of(&self, head: &Head) -> bool {
        let era = self.era.as_ref();
        era.is_some_and(|era| era.0 == head.identity && era.1 == head.status.resumed_ms)
    }
}
