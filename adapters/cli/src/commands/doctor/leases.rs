use tallymark::{Error, Layout, Severity, backend::Backend, open_for_leases};
use tallymark_pool::{PoolSnapshot, WorkerPool, WorkerUse};

use super::{Report, Status};
use crate::{args::Global, failure::Failure};

impl Report {
    /// Gives the pool's layout, if it can be read.
    pub(super) fn leases(&mut self, url: &str, global: &Global) -> Result<Option<Layout>, Failure> {
        let store = open_for_leases(url, global.token.as_deref())?;
        Ok(match (store.pool(), store.lease_provider()) {
            (None, _) => self.snapshot(global.client(url)?.snapshot()),
            // Only Redis keeps a pool and also leases by rules of its own.
            (Some(_), Some(_)) => self.redis_pool(url)?,
            (Some(_), None) => {
                let findings = store.inspect();
                let has_failed = findings.iter().any(|found| found.severity == Severity::Fail);
                self.findings("lease ", findings);
                if !has_failed && store.exists().unwrap_or(true) {
                    self.snapshot(WorkerPool::of(&store)?.snapshot())
                } else {
                    None
                }
            }
        })
    }

    fn snapshot(&mut self, snapshot: Result<PoolSnapshot, Error>) -> Option<Layout> {
        let snapshot = snapshot.map_err(|error| self.add(Status::Fail, "pool", error)).ok()?;
        self.findings("", Vec::from_iter(snapshot.clock_finding()));
        let PoolSnapshot { config, workers, .. } = snapshot;
        let in_range = || workers.iter().filter(|entry| config.leases.contains(&entry.worker));
        let leased = in_range().filter(|entry| entry.state == WorkerUse::Leased).count();
        let usable = config.leases.clone().count() - (in_range().count() - leased);
        self.pool_use(leased, usable, config.layout);
        Some(config.layout)
    }

    pub(super) fn pool_use(&mut self, leased: usize, usable: usize, layout: Layout) {
        let status = if leased * 10 >= usable * 9 { Status::Warn } else { Status::Ok };
        self.add(
            status,
            "pool",
            format!("{leased} of {usable} worker ids are on lease, in layout {layout}"),
        );
    }
}
