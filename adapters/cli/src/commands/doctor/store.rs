use std::ops::ControlFlow::Continue;

use tallymark::{
    CounterStore, Error, ErrorKind, Finding, JournalQuery, Refusal, Severity, Store, StoreError,
    backend::Backend,
};
use tallymark_transfer::{inspect_devices, inspect_holds};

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
        // They would also create a database's tables, and this role would own them.
        if is_unreachable || store.folder().is_none() && !store.exists().unwrap_or(true) {
            return;
        }
        match store.status() {
            Ok(status) => self.findings("", vec![status.finding()]),
            Err(error) => self.add(Status::Fail, "suspension", error),
        }
        self.journal(&store);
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
            self.audit("holds", inspect_holds(&store).map(|finding| vec![finding]));
            self.audit("devices", inspect_devices(&store));
        }
    }

    fn audit(&mut self, check: &str, found: Result<Vec<Finding>, Error>) {
        match found {
            Ok(findings) => self.findings("", findings),
            // The second is a team's token, which may not read the whole store.
            Err(error)
                if matches!(error.kind(), ErrorKind::Unavailable | ErrorKind::InvalidInput) =>
            {
                self.add(Status::Skip, check, error)
            }
            Err(error) => self.add(Status::Fail, check, error),
        }
    }

    fn journal(&mut self, store: &Store) {
        // Past `Store::journal`, which would expire holds.
        let page = store.read_journal(&JournalQuery::new().last(1));
        let read = page.and_then(|page| Ok((page, store.settings().map_err(StoreError::Store)?)));
        match read {
            Ok((page, settings)) => {
                let count = page.end.position().saturating_sub(page.start.position());
                let entries = if count == 1 { "entry" } else { "entries" };
                let message = format!("on, with {count} {entries}; keep is {}", settings.journal);
                self.add(Status::Ok, "journal", message);
            }
            Err(StoreError::Refused(Refusal::JournalOff)) => {
                self.add(
                    Status::Ok,
                    "journal",
                    "off; `tallymark journal keep default` turns it on",
                );
            }
            Err(StoreError::Refused(Refusal::NeedsUpgrade)) => {
                let message = "the store has an older format, with no transactions, journal, notes or \
                    holds that change; run `tallymark upgrade` once no process runs an older release";
                self.add(Status::Warn, "format", message);
            }
            Err(StoreError::Store(why)) if why.kind() == ErrorKind::Unsupported => {
                self.add(Status::Skip, "journal", why);
            }
            Err(why) => self.add(Status::Fail, "journal", why),
        }
    }

    fn listing(&mut self, check: &str, listed: Result<(), Error>, count: u64) {
        match listed {
            Ok(()) => self.add(Status::Ok, check, format!("{count} read, none damaged")),
            Err(error) => self.add(Status::Fail, check, error),
        }
    }
}
