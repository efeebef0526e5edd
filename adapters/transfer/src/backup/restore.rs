use std::{
    fmt,
    fs::File,
    io::{BufRead, Read},
    path::Path,
};

use tallymark::{
    Error, ErrorKind, Store, StoreStatus,
    SuspendReason::{Importing, Moved, Restored},
};
use tallymark_std::os::random;

use super::{
    BackupReport, add_suspensions, format,
    read::{self, Summary},
};
use crate::{
    Event, Stage,
    copy::{Copier, Original, check_marked, is_marked},
    devices::add_missing,
    error::invalid,
    inventory::Inventory,
    journal::PageSink,
    source::ReadError,
    spool::Spool,
    stores::{Sink, finish_import, location, why_used},
    text::unreadable,
};

/// A backup that has been read to its end, and found whole.
///
/// It is copied to the temporary folder as it is checked, so what is restored is what was checked.
pub struct Backup<'a> {
    spool: Spool<'a>,
    summary: Summary,
    inventory: Inventory,
}

impl<'a> Backup<'a> {
    /// Reads and checks a backup. One that is damaged or cut short is
    /// [invalid input](ErrorKind::InvalidInput).
    pub fn open(path: impl AsRef<Path>, on_event: impl FnMut(Event)) -> Result<Self, Error> {
        let name = path.as_ref().display().to_string();
        Self::from_reader(&name, File::open(path).map_err(|why| unreadable(&name, why))?, on_event)
    }

    /// Like [`open`](Self::open), for a stream. Messages call it `name`.
    pub fn from_reader(
        name: &str,
        input: impl Read + Send + 'a,
        mut on_event: impl FnMut(Event),
    ) -> Result<Self, Error> {
        let (mut spool, mut inventory) = (Spool::new(name, input)?, Inventory::default());
        if !format::begins(&spool.text.start) {
            return Err(invalid(format!(
                "{name} does not begin as a backup does; {}",
                advice(&spool.text.raw_start)
            )));
        }
        on_event(Event::Started(Stage::Checking, None));
        let summary = pass(&mut spool, |text| {
            read::check(text, &mut |line, entry| {
                on_event(Event::Progressed(1));
                inventory.add(&entry).map_err(|why| read::damaged(line, &why).about(name))
            })
        })?;
        inventory.check_balance().map_err(|why| ReadError::InFile(why).about(name))?;
        Ok(Self { spool, summary, inventory })
    }

    /// What it has.
    pub fn report(&self) -> BackupReport {
        let Summary { taken, pool, .. } = &self.summary;
        let Inventory { entries, devices, .. } = self.inventory;
        let journal = self.summary.journal_report();
        BackupReport { taken: *taken, entries, devices, has_pool: pool.is_some(), journal }
    }
}

impl fmt::Debug for Backup<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Backup").field(&self.report()).finish()
    }
}

/// Fills a store that has no entries from a backup, and adds the backup's pool of worker ids to its own.
/// It takes over the backup's settings and its journal, so a cursor from beyond the backup is refused.
///
/// The store is left suspended as [`Restored`], since whatever followed the backup may be given out
/// again: bring it up to date, then [resume](Store::resume) it. It also takes over the reasons for
/// which the backup's store was suspended. To finish a restore that was interrupted, run it again.
pub fn restore(
    backup: &mut Backup<'_>,
    store: &Store,
    mut on_event: impl FnMut(Event),
) -> Result<(), Error> {
    let Backup { spool, summary, inventory } = backup;
    let mark = format!("backup {}", summary.checksum);
    let is_done = |it: &StoreStatus| it.detail(Restored) == Some(&mark) && !is_marked(it, &mark);
    let status = store.status()?;
    if is_done(&status) {
        on_event(Event::Warning("this backup has been restored already; nothing changed".into()));
        return Ok(());
    }
    inventory.check_fits(summary.pool.as_ref(), store)?;
    let settings = summary.settings.fit_to(store, &mut on_event)?;
    if !is_marked(&status, &mark) {
        claim(store, &mark)?;
    }

    // Before its lent stocks, which look like its own until the last rows: the resume must know.
    add_missing(store, &Vec::from_iter(&inventory.gateway_row))?;
    let (expected, on_event) = (inventory.entries, &mut on_event);
    let mut copier =
        Copier { target: store, mark: &mark, clock: store, expected, settings, on_event };
    copier.copy(&mut Checked { spool, summary })?;
    summary.pool.iter().try_for_each(|pool| copier.add_pool(pool))?;
    store.update_status(|status| {
        if !is_done(status) {
            check_marked(status, &mark)?;
            add_suspensions(status, &summary.status);
            status.finish_import(&mark);
            status.suspend(Restored, &mark);
        }
        Ok(())
    })?;
    let of_server = "before you resume, let each device report, as it may have units that were lent \
                     after the backup; and revoke again any that was revoked after it";
    let of_gateway = "the store is a gateway, and may have sold any of its lent units after the backup, \
                      so the resume drops them; then write its old incarnation off on the server";
    let advice =
        [(inventory.devices > 0, of_server), (inventory.gateway_row.is_some(), of_gateway)];
    advice.into_iter().filter(|it| it.0).for_each(|it| on_event(Event::Warning(it.1.into())));
    Ok(())
}

/// Suspends a store that has no entries.
///
/// Every run of this restore has the same `mark`, so none may take it off again: that would open a
/// store which another is filling. Until the store is known to be empty, a run has a mark of its own.
fn claim(store: &Store, mark: &str) -> Result<(), Error> {
    let refuse = |why: &str| {
        let message =
            format!("nothing was restored: {} {why}; restore into a new store", location(store));
        Err(Error::new(ErrorKind::Refused, message))
    };
    if let Some(why) = why_used(store)? {
        return refuse(why);
    }
    let any_run = format!("{mark} ");
    let this_run = format!("{any_run}{:016x}", random()?);
    store.update_status(|status| {
        if status.has(Moved) {
            return refuse("has moved");
        } else if !status.imports().all(|it| it.starts_with(&any_run)) {
            return refuse("has an unfinished import, restore or move");
        }
        // Those of runs that were killed, or that this one overtakes.
        status.lift(Importing);
        status.suspend(Importing, &this_run);
        Ok(())
    })?;
    // Someone may have used it in between.
    if why_used(store)?.is_some() {
        finish_import(store, &this_run)?;
        return refuse("is in use");
    }
    store.update_status(|status| {
        if !is_marked(status, &this_run) && !is_marked(status, mark) {
            return refuse("has been resumed, or claimed by another restore");
        }
        status.finish_import(&this_run);
        status.suspend(Importing, mark);
        Ok(())
    })
}

struct Checked<'a, 'input> {
    spool: &'a mut Spool<'input>,
    summary: &'a Summary,
}

impl Original for Checked<'_, '_> {
    fn entries(&mut self, sink: Sink<'_>) -> Result<(), Error> {
        pass(self.spool, |text| self.summary.read_entries(text, sink))
    }

    fn journal(&mut self, sink: PageSink<'_>) -> Result<(), Error> {
        pass(self.spool, |text| self.summary.read_journal(text, sink))
    }
}

fn pass<T>(
    spool: &mut Spool<'_>,
    read: impl FnOnce(&mut dyn BufRead) -> Result<T, ReadError>,
) -> Result<T, Error> {
    let read = spool.rewound().map_err(ReadError::Io).and_then(|mut text| read(&mut text));
    read.map_err(|error| error.about(&spool.text.name))
}

fn advice(start: &[u8]) -> &'static str {
    match start {
        [] => "it is empty",
        [0x1f, 0x8b, ..] | [b'P', b'K', ..] | [0x28, 0xb5, ..] | [0xfd, b'7', ..] => {
            "unpack it first"
        }
        _ if start.starts_with(b"SQLite format") => {
            "it is a SQLite store, so run `tallymark backup` on it, and restore the result"
        }
        _ => "`tallymark backup` writes one, and `tallymark import` reads exports and CSV files",
    }
}
