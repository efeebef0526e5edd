//! The ids that a device has issued, which no later one may come among.

use tallymark_core::{Id, Layout};

use super::firmware::WORKER;

/// Ids that are this close were issued in one run, which might have issued any between them.
const RUN_GAP_MS: u64 = 10_000;

#[derive(Default)]
pub struct Issued {
    /// The first and last id of each run. The present run is the last.
    runs: Vec<(Id, Id)>,
    /// Whether the window may have been repaired since the last id.
    pub may_go_back: bool,
}

pub fn time_of(id: Id) -> u64 {
    Layout::IDWORKER.decode(id).unwrap().time.0
}

impl Issued {
    pub fn add(&mut self, id: Id) {
        assert_eq!(Layout::IDWORKER.decode(id).unwrap().worker, WORKER, "the worker id changed");
        let is_used = self.runs.iter().any(|&(first, last)| (first..=last).contains(&id));
        let goes_back = self.runs.last().is_some_and(|&(_, last)| id <= last);
        let may_go_back = std::mem::take(&mut self.may_go_back);
        assert!(!is_used && (may_go_back || !goes_back), "an id was repeated, or could have been");
        match self.runs.last_mut() {
            Some((_, last)) if !goes_back && time_of(id) - time_of(*last) < RUN_GAP_MS => {
                *last = id
            }
            _ => self.runs.push((id, id)),
        }
    }
}
