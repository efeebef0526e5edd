//! What a handle knows of its store's history, by which it can tell that something was lost.

use tallymark_std::{StoreStatus, SuspendReason::Moved};

#[derive(Debug, Default)]
pub(super) struct Proof {
    /// The term and the version of a change that was acknowledged. The term is empty without one.
    pub term: String,
    pub version: u64,
    /// When the store was last resumed. A later resume voids the proof.
    pub resumed_ms: u64,
    /// Tells the store from one that is begun anew under its keys. Empty until the handle knows a
    /// state that no failover should take back.
    pub origin: String,
    /// The store that it knew was emptied. That fails this handle alone, until a resume.
    pub is_orphaned: bool,
    /// Whether it has made a repair since then.
    pub has_repaired: bool,
    /// The status in which it last saw the store moved. Only a later resume undoes a move.
    pub moved: Option<StoreStatus>,
}

impl Proof {
    /// Takes the words that follow the store's version in a reply. The fast path gives none.
    /// `trusts_reads` is false if a change counts only once replicas have it.
    pub fn learn<'a>(
        &mut self,
        version: u64,
        trusts_reads: bool,
        mut words: impl Iterator<Item = &'a str>,
    ) -> Option<()> {
        let Some(resumed) = words.next() else {
            self.version = version;
            return Some(());
        };
        let resumed: u64 = resumed.parse().ok()?;
        self.is_orphaned &= resumed <= self.resumed_ms;
        if !self.is_orphaned {
            self.resumed_ms = resumed;
        }
        let origin = words.next()?;
        words.next().unwrap_or_default().clone_into(&mut self.term);
        self.version = words.next().map_or(Ok(0), str::parse).ok()?;
        let is_known = !self.term.is_empty() || (version > 0 && trusts_reads);
        if is_known { origin } else { "" }.clone_into(&mut self.origin);
        Some(())
    }

    pub fn orphan(&mut self) {
        let (resumed_ms, moved) = (self.resumed_ms, self.moved.take());
        *self = Self { resumed_ms, moved, is_orphaned: true, ..Self::default() };
    }

    /// Gives the detail of a move that the store has forgotten.
    pub fn forgotten_move(&mut self, status: &StoreStatus) -> Option<String> {
        if status.has(Moved) {
            self.moved = Some(status.clone());
            return None;
        }
        self.moved.take_if(|moved| status.resumed_ms > moved.resumed_ms);
        self.moved.as_ref()?.detail(Moved).map(Into::into)
    }
}
