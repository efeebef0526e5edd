//! A pool's fields, a name and its value a line. What it gives out must fit the layout, and have
//! no other owner.

use tallymark_pool::{PoolConfigUpdate, WorkerUse};
use tallymark_std::backend::LeaseProvider;

use crate::support::{NOW, pool};

pub fn check(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let fields = text.lines().filter_map(|line| line.split_once(' '));
    let mut pool = pool::with_fields(fields.map(|(name, it)| (name.into(), it.into())).collect());
    let Ok(before) = pool.snapshot() else { return };
    let layout = before.config.layout;

    let mut given = Vec::from_iter(pool.allocate("10.0.0.9.new", None).map(|it| it.worker));
    for turn in 0..2 {
        let ask = pool::ask(turn, layout, NOW);
        let is_new = !text.contains(&ask.token.to_string());
        given.extend(pool.acquire(&ask).ok().filter(|_| is_new).map(|it| it.worker));
    }
    for (at, &worker) in given.iter().enumerate() {
        assert!(layout.check_worker(worker).is_ok() && !given[..at].contains(&worker));
        let was = before.workers.iter().find(|entry| entry.worker == worker);
        assert!(
            was.is_none_or(|it| matches!(it.state, WorkerUse::Free | WorkerUse::Leased)),
            "{was:?}"
        );
    }

    let _ = (pool.enrol("AA:01", 1000), pool.sync("10.0.0.7.app", None, &[1, 201], None));
    let _ = (pool.retire(2, None), pool.free(3, NOW), pool.admit_sids(None));
    let _ = (pool.open(&PoolConfigUpdate::default()), pool.import(&before, true, false));
    let _ = (before.clock_finding(), pool.repair(None, None), pool.repair(None, Some(NOW)));
    if let Ok(Some(backup)) = pool.backup() {
        let restored = pool::with_fields(Default::default());
        restored.restore(&backup).unwrap();
        assert!(restored.covers(&backup).unwrap());
    }
}
