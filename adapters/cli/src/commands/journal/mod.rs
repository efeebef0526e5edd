mod line;

use std::time::Duration;

use clap::{Args, Subcommand};
use tallymark::{Cursor, JournalKeep, JournalPage, JournalQuery, Store};
use tallymark_wire as wire;

use self::line::Line;
use crate::{
    args::Global,
    failure::Failure,
    output::{Output, check_reader},
    progress::Progress,
    values::amount,
};

/// Longer pages are slower, as they outgrow the processor's cache.
const PAGE_LEN: usize = 1000;
/// How long a follower waits for an entry before it checks that it still has a reader.
const FOLLOW_WAIT: Duration = Duration::from_secs(1);

#[derive(Debug, Args)]
#[command(after_help = "Each line has the cursor, the time, the operation, the name, and the \
    figures afterwards, separated by tabs. A hold's entry then has a column for each stock.")]
pub struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    /// Only the entries of this counter, stock or hold; a stock's include those of its holds
    #[arg(long)]
    name: Option<String>,
    /// Only the entries after this cursor
    #[arg(long, value_name = "CURSOR")]
    after: Option<Cursor>,
    /// Only the entries before this cursor
    #[arg(long, value_name = "CURSOR")]
    before: Option<Cursor>,
    /// Only the latest N of those
    #[arg(long, value_name = "N", value_parser = amount, allow_negative_numbers = true)]
    last: Option<u64>,
    /// Go on printing entries as they come; with --last 0, only new ones
    #[arg(long, short, conflicts_with = "before")]
    follow: bool,
}

#[derive(Debug, Subcommand)]
enum Command {
    /// Say which entries the journal keeps, or print that setting
    Keep {
        /// A time like 400d; a count of entries; forever; default, which is the latest 1,000,000 and
        /// all of the last hour; or off, which deletes every entry
        #[arg(value_name = "T|COUNT|forever|default|off")]
        keep: Option<JournalKeep>,
    },
}

pub fn run(arguments: &Arguments, global: &Global, output: &mut Output) -> Result<(), Failure> {
    match arguments {
        Arguments { command: None, .. } => print(arguments, &global.open_existing_store()?, output),
        Arguments {
            command: Some(Command::Keep { keep }),
            name: None,
            after: None,
            before: None,
            last: None,
            follow: false,
        } => run_keep(*keep, global, output),
        _ => Err(Failure::bad_input(
            "`journal keep` applies to the whole journal, and takes none of the options for reading it",
        )),
    }
}

fn run_keep(
    keep: Option<JournalKeep>,
    global: &Global,
    output: &mut Output,
) -> Result<(), Failure> {
    let Some(keep) = keep else {
        let settings = global.open_existing_store()?.settings()?;
        return output.result(settings.journal, || wire::Settings::from(settings));
    };
    let store = global.open_store()?;
    store.keep_journal(keep)?;
    let settings = store.settings()?;
    output.json_only(|| wire::Settings::from(settings))
}

fn print(arguments: &Arguments, store: &Store, output: &mut Output) -> Result<(), Failure> {
    let mut query = JournalQuery::new().after(arguments.after).limit(PAGE_LEN);
    query.name.clone_from(&arguments.name);
    let mut page = first_page(arguments, store, &query)?;
    // Without a follower's wait it ends where the journal did at first, however busy the store is.
    let last = match arguments.before {
        _ if arguments.follow => u64::MAX,
        Some(before) => before.position().saturating_sub(1),
        None => page.end.position(),
    };
    query.wait = if arguments.follow { FOLLOW_WAIT } else { Duration::ZERO };
    let mut progress = (!arguments.follow).then(|| Progress::of_output("entries", None));
    let mut line = Line::default();
    loop {
        progress.iter_mut().for_each(|bar| bar.add(page.entries.len() as u64));
        let mut wanted = page.entries.into_iter().take_while(|it| it.cursor.position() <= last);
        wanted.try_for_each(|entry| match output.is_json() {
            true => output.json_only(|| wire::JournalEntry::from(entry)),
            false => output.line(line.of(&entry).as_bytes()),
        })?;
        if page.next.position() >= last {
            return Ok(());
        }
        output.flush().and_then(|()| check_reader())?;
        query.after = Some(page.next);
        page = store.journal(&query)?;
    }
}

/// The oldest entries that are wanted. For `--last` it reads backwards, and keeps only one page.
fn first_page(
    arguments: &Arguments,
    store: &Store,
    query: &JournalQuery,
) -> Result<JournalPage, Failure> {
    let latest = |count: u64, before: Option<Cursor>| {
        let query = query.clone().last(count.clamp(1, PAGE_LEN as u64) as usize);
        store.journal(&before.into_iter().fold(query, JournalQuery::before))
    };
    let Some(mut left) = arguments.last else {
        // Only the store can tell whether a cursor is its own.
        arguments.before.map(|before| latest(1, Some(before))).transpose()?;
        return Ok(store.journal(query)?);
    };
    let mut page = latest(left, arguments.before)?;
    page.entries.truncate(left.try_into().unwrap_or(usize::MAX));
    left -= page.entries.len() as u64;
    while let Some(oldest) = page.entries.first().filter(|_| left > 0) {
        let earlier = latest(left, Some(oldest.cursor))?;
        if earlier.entries.is_empty() {
            break;
        }
        left = left.saturating_sub(earlier.entries.len() as u64);
        (page.entries, page.next) = (earlier.entries, earlier.next);
    }
    Ok(page)
}
