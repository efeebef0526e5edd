use std::ops::ControlFlow::Continue;

use tallymark::{CounterStore, Error, ErrorKind, Severity, Store};
use tallymark_transfer::inspect_holds;

use super::{Report, Status};
use crate::args::Global;

impl Report {
    pub(super) fn store(&mut self, mut store: Store, global: &Global) {
        if let Some(folder) = store.folder() {
            self.folder("store", "--store", folder);
        }
        let findings = store.inspect();
        // If the store is unreachable, each check below would wait and then fail the same way.
        let is_unreachable = findings.iter().any(|found| found.severity == Severity::Fail)
            && store.folder().is_none();
        self.findings("", findings);
        if is_unreachable {
            return;
        }
        match store.status() {
            Ok(status) => self.findings("", vec![status.finding()]),
            Err(error) => self.add(Status::Fail, "suspension", error),
        }
        self.pool_of(&store, global);
        let (mut counters, mut stocks) = (0, 0);
        let tally = |count: &mut u64| {
            *count += 1;
            Continue(())
        };
        let listed = store.list_counters("", &mut |_, _| tally(&mut counters));
        self.listing("counters", listed, counters);
        let listed = store.list_stocks("", &mut |_, _| tally(&mut stocks));
        self.listing("stocks", listed, stocks);
        if store.require_holds().is_ok() {
            match inspect_holds(&store) {
                Ok(finding) => self.findings("", vec![finding]),
                Err(error) if error.kind() == ErrorKind::Unavailable => {
                    self.add(Status::Skip, "holds", error)
                }
                Err(error) => self.add(Status::Fail, "holds", error),
            }
        }
    }

    fn listing(&mut self, check: &str, listed: Result<(), Error>, count: u64) {
        match listed {
            Ok(()) => self.add(Status::Ok, check, format!("{count} read, none damaged")),
            Err(error) => self.add(Status::Fail, check, error),
        }
    }
}
