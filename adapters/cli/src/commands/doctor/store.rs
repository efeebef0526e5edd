use std::ops::ControlFlow::Continue;

use tallymark::{CounterStore, Entry, Error, ErrorKind, Severity, Store};

use super::{Report, Status};
use crate::transfer::balance::{Balance, Breakdown};

impl Report {
    pub(super) fn store(&mut self, mut store: Store) {
        if let Some(folder) = store.folder() {
            self.folder("store", "--store", folder);
        }
        let findings = store.inspect();
        // Every check below would only say so again, each after its own wait.
        let is_out_of_reach = findings.iter().any(|found| found.severity == Severity::Fail)
            && store.folder().is_none();
        self.findings("", findings);
        if is_out_of_reach {
            return;
        }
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
            let (status, message) = holds(&store).unwrap_or_else(|error| match error.kind() {
                ErrorKind::Unavailable => (Status::Skip, error.to_string()),
                _ => (Status::Fail, error.to_string()),
            });
            self.add(status, "holds", message);
        }
    }

    fn listing(&mut self, check: &str, listed: Result<(), Error>, count: u64) {
        match listed {
            Ok(()) => self.add(Status::Ok, check, format!("{count} read, none damaged")),
            Err(error) => self.add(Status::Fail, check, error),
        }
    }
}

fn holds(store: &Store) -> Result<(Status, String), Error> {
    let (mut balance, [mut open, mut ended, mut keys]) = (Balance::default(), [0u64; 3]);
    store.snapshot(|entry| {
        balance.add(&entry);
        match entry {
            Entry::Hold { hold, .. } if hold.is_open() => open += 1,
            Entry::Hold { .. } => ended += 1,
            Entry::Key { .. } => keys += 1,
            _ => {}
        }
        Continue(())
    })?;
    let mut breakdown = Breakdown::default();
    if !balance.is_even() {
        store.snapshot(|entry| {
            breakdown.add(&entry);
            Continue(())
        })?;
    }
    Ok(match breakdown.complaint() {
        Some(why) => {
            (Status::Fail, format!("{why}; restore a backup, or mend and import a CSV export"))
        }
        None => {
            let counts = format!("{open} open, {ended} ended, {keys} request keys");
            (Status::Ok, format!("{counts}; the stocks' totals agree"))
        }
    })
}
