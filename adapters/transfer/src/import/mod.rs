//! An import has three passes: check the file, plan by comparing it with the store, and apply the
//! plan. A dry run stops before the third.

mod apply;
mod bad_rows;
mod check;
mod compare;
mod count;
mod plan;
mod pool;
mod requests;
mod suspension;

use tallymark::{Entry, Error, Store};

pub use self::{
    count::Stocktake,
    pool::{PoolImportReport, import_pool},
};
pub(crate) use self::{pool::conflict_warning, requests::send};
use crate::{
    Event, Source, TransferError,
    entry::kind,
    error::invalid,
    event::OnEvent,
    source::{Content, at_line},
    stores::lacks_newest_entries,
};

const MAX_WARNINGS: u64 = 20;

/// How to [`import`]. By default nothing in the store is replaced.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ImportOptions {
    /// Report what would happen, and change nothing.
    pub dry_run: bool,
    /// Replace counters and stock that differ. A counter that is set back repeats values.
    pub replace: bool,
    /// Leave out holds and request keys. The units of open holds stay reserved.
    pub without_holds: bool,
    /// Leave out the bad rows of a table, with a warning for each. Of a name that is on several
    /// rows, all are left out. An export is always read whole.
    pub skip_invalid: bool,
    /// Apply a table as a stocktake.
    pub stocktake: Option<Stocktake>,
}

/// What [`import`] did with the file's entries.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct ImportReport {
    /// Those that the store lacked.
    pub added: u64,
    /// Those that differed, and replaced the store's.
    pub replaced: u64,
    /// Those that the store had already, or whose retention has passed.
    pub unchanged: u64,
    /// Those that differed, where the store's were kept. The first 20 get a warning each.
    pub kept: u64,
    /// The bad rows that were left out.
    pub skipped: u64,
}

/// Adds a file's counters, stock, holds and request keys to a store.
///
/// The whole file is checked first, and a mistake in it changes nothing. A file with holds or
/// request keys is imported whole or refused with [`TransferError::Conflicts`], since they are valid
/// only beside the counters and stock that they were exported with.
///
/// An import that takes several steps suspends the store until it has finished, since a counter that
/// is still missing would start at 0. To finish one that was interrupted, run it again.
pub fn import(
    source: &mut Source<'_>,
    store: &Store,
    options: &ImportOptions,
    mut on_event: impl FnMut(Event),
) -> Result<ImportReport, Error> {
    let Content::Entries(file) = &mut source.content else {
        return Err(invalid("the source is a pool of worker ids; use `import_pool`"));
    };
    if file.is_export() && (options.skip_invalid || options.stocktake.is_some()) {
        let why = "is an export, so it cannot be a stocktake, and none of its rows can be skipped";
        return Err(invalid(format!("{} {why}", file.name())));
    }
    let summary = check::file(file, options, &mut on_event);
    file.warnings().map(Event::Warning).for_each(&mut on_event);
    let (summary, name) = (summary?, file.name());
    let has_conditions = file.header.as_ref().is_some_and(|header| header.has_conditions());
    if has_conditions && summary.entries == 0 && file.skipped.is_empty() {
        return Err(invalid(format!("{name}: no row has the text that was asked for")));
    } else if summary.has_holds_or_keys {
        store.require_holds().map_err(|why| {
            TransferError::UnusableHolds(format!("{name}: it has holds or request keys, but {why}"))
        })?;
    }
    if summary.needs_upgrade
        && let Some(why) = lacks_newest_entries(store)?
    {
        let message = format!(
            "nothing was imported, as {name} has holds or request keys of the newest kinds: {why}"
        );
        return Err(Error::with_source(why.kind(), message, why));
    }
    let report = ImportReport { skipped: file.skipped.len() as u64, ..ImportReport::default() };
    if report.skipped > 0 && file.header.as_ref().is_some_and(|header| header.has_counters()) {
        let why = "a skipped counter that the store lacks starts at 0; set it before it is used";
        on_event(Event::Warning(why.into()));
    }
    let mut reporter = Reporter { name, on_event: &mut on_event, report, warnings: 0 };
    if let Some(stocktake) = &options.stocktake {
        count::run(stocktake, file, &summary, store, options.dry_run, &mut reporter)?;
        return Ok(reporter.report);
    }
    let plan = plan::make(file, &summary, store, options.replace, &mut reporter)?;
    if !options.dry_run {
        let stays_suspended = plan.keeps_a_lower_counter && suspension::was_begun(&summary, store)?;
        if plan.has_work() {
            if suspension::is_needed(&plan, &summary, store) {
                suspension::begin(&summary, store, reporter.on_event)?;
            }
            apply::run(&plan, file, &summary, store, &mut reporter)?;
        }
        if stays_suspended {
            let why = "the store stays suspended, as a counter in it is behind the file's; replace \
                       that counter and run the import again, or run `tallymark resume`";
            (reporter.on_event)(Event::Warning(why.into()));
        } else {
            suspension::end(&summary, store)?;
        }
    }
    Ok(reporter.report)
}

/// Keeps the counts, and limits the warnings.
struct Reporter<'a> {
    name: String,
    on_event: OnEvent<'a>,
    report: ImportReport,
    warnings: u64,
}

impl Reporter<'_> {
    /// `why` completes the sentence `the counter "n" ...`.
    fn warn(&mut self, line: u64, entry: &Entry, why: &str) {
        self.warnings += 1;
        if self.warnings <= MAX_WARNINGS {
            self.tell(line, entry, why);
        }
    }

    fn keep(&mut self, line: u64, entry: &Entry, why: &str) {
        self.report.kept += 1;
        if self.report.kept <= MAX_WARNINGS {
            self.tell(line, entry, why);
        }
    }

    fn tell(&mut self, line: u64, entry: &Entry, why: &str) {
        let text = format_args!("the {} {:?} {why}", kind(entry), entry.name());
        (self.on_event)(Event::Warning(at_line(&self.name, line, text)));
    }
}
