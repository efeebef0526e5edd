//! What the operator does, and which repeats that excuses.

use tallymark_core::UnixMillis;
use tallymark_std::{Error, ErrorKind, SuspendReason};
use tallymark_transfer::{
    Backup, ExportFormat, ImportOptions, Source, backup, export, import, move_store, restore,
};

use super::{
    World, books,
    site::{Life, Replica, Site},
};
use crate::{Sabotage, checker::Verdict};

const YEAR_MS: u64 = 365 * 86_400_000;

#[derive(Default)]
pub struct Operator {
    backup: Option<Vec<u8>>,
    replica: Option<Replica>,
    /// Begun, and perhaps killed half way.
    job: Option<(Job, Site)>,
    wrong_clocks: u64,
    /// What the clocks showed when they were last wrong, if the pool has lost nothing since.
    pub wrong_time: Option<UnixMillis>,
}

enum Job {
    Restore(Vec<u8>),
    Import(Vec<u8>),
    MoveFrom(Site),
}

impl World {
    pub(super) fn operate(&mut self) -> Verdict {
        self.tally.faults += 1;
        self.tally.operator_steps += 1;
        if self.ahead_ms > 0 {
            return self.put_the_clocks_right();
        } else if self.operator.job.is_some() {
            let life = self.random.i64(0..80);
            return self.go_on(life);
        }
        let is_suspended = self.site.store().status().unwrap().is_suspended();
        match self.random.u8(..12) {
            0..6 if is_suspended => self.resume(),
            0 | 6 => {
                let file = self.operator.backup.insert(Vec::new());
                backup(&self.site.store(), file, |_| {}).map_err(text)?;
            }
            1 => self.operator.replica = Some(self.site.replicate()),
            2 | 7 => self.fail_over()?,
            3 => self.start_on_an_empty_store(),
            4 => {
                let mut file = Vec::new();
                export(&self.site.store(), ExportFormat::Json, &mut file, |_| {}).map_err(text)?;
                self.begin(Job::Import(file));
            }
            5 => {
                self.operator.wrong_clocks += 1;
                self.set_clocks_ahead(self.operator.wrong_clocks * YEAR_MS);
                (self.operator.wrong_time, self.operator.replica) = (Some(self.shown()), None);
            }
            8 | 9 => self.begin(Job::MoveFrom(self.site.clone())),
            _ => {
                self.operator.backup.clone().into_iter().for_each(|it| self.begin(Job::Restore(it)))
            }
        }
        Ok(())
    }

    pub(super) fn finish_operating(&mut self) -> Verdict {
        self.put_the_clocks_right()?;
        self.go_on(i64::MAX)?;
        self.resume();
        Ok(())
    }

    fn begin(&mut self, job: Job) {
        if !matches!(job, Job::MoveFrom(_)) {
            self.lose_the_store();
        }
        self.operator.replica = None;
        self.operator.job = Some((job, Site::new(&self.store_clock, self.sabotage)));
    }

    /// Runs the job again, and kills it after `calls` calls of a store.
    fn go_on(&mut self, calls: i64) -> Verdict {
        let Some((job, mut site)) = self.operator.job.take() else { return Ok(()) };
        let life = Life::new(calls.into());
        let target = site.store_for(&life);
        let outcome = match &job {
            Job::Restore(file) => Backup::from_reader("backup", &file[..], |_| {})
                .and_then(|mut backup| restore(&mut backup, &target, |_| {})),
            Job::Import(file) => Source::from_reader("export", &file[..])
                .and_then(|mut it| import(&mut it, &target, &ImportOptions::default(), |_| {}))
                .map(drop),
            Job::MoveFrom(old) => move_store(&old.store_for(&life), &target, |_| {}).map(drop),
        };
        // A hasty operator points the fleet at the new store as soon as the job has touched it.
        if site.is_touched() && !site.has_server() {
            site.start_server(self.layout, false);
        }
        if site.has_server() {
            self.site = site.clone();
        }
        match outcome {
            Ok(()) => {}
            Err(error) if error.kind() == ErrorKind::Unavailable => {
                self.tally.operator_kills += 1;
                self.operator.job = Some((job, site));
            }
            // The real code notices that its status was tampered with. The clients will show the harm.
            Err(_) if self.sabotage.is_some() && site.has_server() => {}
            Err(_) if self.sabotage.is_some() => self.start_on_an_empty_store(),
            Err(error) => return Err(format!("running it again did not finish it: {error}")),
        }
        Ok(())
    }

    fn resume(&mut self) {
        let mut store = self.site.store();
        if self.random.bool() {
            self.books.repair(&store);
        }
        let force = self.sabotage == Some(Sabotage::NeverRecord(SuspendReason::Moved));
        if store.resume(force).is_ok() {
            self.books.excuse(&mut store);
        }
    }

    /// The server's proof is its last change of the pool. If the replica has that, nobody can know.
    fn fail_over(&mut self) -> Verdict {
        let Some(replica) = self.operator.replica.take() else { return Ok(()) };
        self.site.pool().watch().map_err(text)?;
        let could_know = self.site.replicate().pool != replica.pool;
        self.site.fail_over(&replica);
        let watched = self.site.pool().watch();
        if self.sabotage != Some(Sabotage::NeverRecord(SuspendReason::RolledBack)) {
            watched.map_err(text)?;
        }
        if !could_know {
            self.books.excuse(&mut self.site.store());
        }
        // What that server knew ends with it.
        self.site.start_server(self.layout, false);
        Ok(())
    }

    /// Nobody can know that counters were lost, but ids must stay apart.
    fn start_on_an_empty_store(&mut self) {
        self.lose_the_store();
        self.site = Site::new(&self.store_clock, self.sabotage);
        self.site.start_server(self.layout, false);
        books::stock_up(&mut self.site.store());
        self.books.excuse(&mut self.site.store());
    }

    fn lose_the_store(&mut self) {
        // An export has no status, so the operator who imports one answers for what its store lacked.
        if self.site.store().status().is_ok_and(|status| status.is_suspended()) {
            self.books.excuse(&mut self.site.store());
        }
        self.site.lose();
        (self.operator.replica, self.operator.wrong_time) = (None, None);
    }

    fn put_the_clocks_right(&mut self) -> Verdict {
        if self.ahead_ms > 0 {
            self.set_clocks_ahead(0);
            if self.sabotage != Some(Sabotage::NeverRepairThePool) {
                self.site.pool().repair(None, None).map_err(text)?;
            }
        }
        Ok(())
    }
}

fn text(error: Error) -> String {
    error.to_string()
}
