//! The store's settings, and its journal.

use std::{convert::Infallible, fmt::Write, thread, time::Duration};

use tallymark_core::StoreError;
use tallymark_std::{
    Cursor, Error, ErrorKind, JournalEntry, JournalKeep, JournalPage, JournalQuery, Setting,
    StoreSettings,
    backend::{
        BACKLOG_PAUSE, JOURNAL_PAGE_BYTES, check_restored_entries, not_implemented,
        read_journal_page,
    },
};

use super::{RedisBackend, caller::Caller, listing::page, options::CallKind, wire};

const RESTORED_AT_ONCE: usize = 1000;

type Answered<T> = Result<T, StoreError<Error>>;

pub(super) fn settings(backend: &RedisBackend) -> Result<StoreSettings, Error> {
    let reply = backend.with_caller(|caller| caller.admin(CallKind::Status, &["settings_get"]))?;
    let damaged = |field| wire::damaged(&backend.address, field);
    let (retention, keep) =
        reply.get(1..).and_then(|it| it.split_once('\t')).ok_or_else(|| damaged("#retention"))?;
    let retention = (!retention.is_empty()).then(|| retention.parse().map(Duration::from_millis));
    let retention = retention.transpose().map_err(|_| damaged("#retention"))?;
    Ok(StoreSettings::new(retention, read_keep(keep).ok_or_else(|| damaged("#keep"))?))
}

pub(super) fn change_setting(backend: &RedisBackend, setting: Setting) -> Answered<()> {
    setting.check().map_err(StoreError::Store)?;
    let (operation, value) = match setting {
        Setting::Retention(time) => ("retention_set", time.map(|it| it.as_millis().to_string())),
        Setting::Journal(JournalKeep::Off) => ("journal_keep", None),
        Setting::Journal(keep) => {
            let (count, age_ms) = keep.limits();
            ("journal_keep", Some(format!("{count} {age_ms} {keep}")))
        }
        _ => return Err(StoreError::Store(not_implemented("setting"))),
    };
    let mut has_more = step(backend, &[operation, &value.unwrap_or_default()])?;
    while has_more {
        has_more = step(backend, &["journal_purge"])?;
    }
    Ok(())
}

pub(super) fn restore(
    backend: &RedisBackend,
    after: Cursor,
    entries: &[JournalEntry],
) -> Answered<()> {
    check_restored_entries(after, entries)?;
    let mut after = after;
    for part in entries.chunks(RESTORED_AT_ONCE).chain(entries.is_empty().then_some(entries)) {
        let text = part.iter().fold(String::new(), |mut text, entry| {
            let _infallible = writeln!(text, "{:08x} {}", entry.cursor.tag(), entry.to_line());
            text
        });
        while step(backend, &["journal_restore", &after.to_string(), &text])? {}
        after = part.last().map_or(after, |last| last.cursor);
    }
    Ok(())
}

/// Runs an operation of admin.lua on the settings, and says whether it wants another step.
fn step(backend: &RedisBackend, request: &[&str]) -> Answered<bool> {
    let answer = backend.with_caller(|caller| caller.admin(CallKind::Admin, request));
    let failure = match answer.map_err(StoreError::Store)?.as_str() {
        "+" => return Ok(false),
        "+more" => {
            thread::sleep(BACKLOG_PAUSE);
            return Ok(true);
        }
        "!on" => {
            let message = "entries can be copied into a journal only while it is off";
            Error::new(ErrorKind::Refused, message)
        }
        "!moved" => {
            let status = backend.with_caller(Caller::status);
            let resumed =
                || Error::new(ErrorKind::Unavailable, "the store was just resumed; try again");
            status.and_then(|status| status.check_open()).err().unwrap_or_else(resumed)
        }
        other => return Err(failure(backend, other)),
    };
    Err(StoreError::Store(failure))
}

pub(super) fn read(backend: &RedisBackend, query: &JournalQuery) -> Answered<JournalPage> {
    query.check()?;
    let [after, before] =
        [query.after, query.before].map(|it| it.map_or("-".into(), |it| it.position().to_string()));
    let direction = if query.takes_latest { "backwards" } else { "forwards" };
    let bounds = format!("{after} {before} {} {JOURNAL_PAGE_BYTES} {direction}", query.limit);
    let request = ["journal_read", query.name.as_deref().unwrap_or_default(), &bounds];
    let reply = page(backend, request, false).map_err(StoreError::Store)?;
    let fetched = reply.strip_prefix('=').and_then(|text| {
        let mut lines = text.split('\n');
        let (keep, span) = (read_keep(lines.next()?)?, read_span(lines.next()?)?);
        Some((keep, span, lines.map(read_entry).collect::<Option<Vec<_>>>()?))
    });
    let (keep, span, mut entries) = fetched.ok_or_else(|| failure(backend, &reply))?;
    entries.sort_by_key(|(cursor, _)| cursor.position());
    entries.dedup();
    // The script has fetched every entry that the page can ask for.
    let Ok(page) = read_journal_page(query, keep, span, &mut |positions, backwards, _, visit| {
        let index = |position| entries.partition_point(|it| it.0.position() < position);
        let mut entries = entries[index(positions.start)..index(positions.end)].iter();
        let visit = |&(cursor, line): &(Cursor, &str)| visit(cursor, line);
        let _ =
            if backwards { entries.rev().try_for_each(visit) } else { entries.try_for_each(visit) };
        Ok::<_, Infallible>(())
    });
    page
}

/// The refusal or the damage that an answer tells of.
fn failure(backend: &RedisBackend, answer: &str) -> StoreError<Error> {
    let index = backend.address.key("index");
    let message = format!(
        "{}: the journal in {index} is damaged; restore a backup, or turn it off and on again",
        backend.address
    );
    let told = wire::read_answer(&backend.address, answer).filter(|_| !answer.starts_with("?j"));
    told.and_then(Result::err)
        .unwrap_or_else(|| StoreError::Store(Error::new(ErrorKind::Damaged, message)))
}

/// `COUNT AGE KEEP`, or nothing.
fn read_keep(text: &str) -> Option<JournalKeep> {
    if text.is_empty() { Some(JournalKeep::Off) } else { text.splitn(3, ' ').nth(2)?.parse().ok() }
}

pub(super) fn read_span(text: &str) -> Option<(Cursor, Cursor)> {
    let (start, end) = text.split_once(' ')?;
    let (start, end): (Cursor, Cursor) = (start.parse().ok()?, end.parse().ok()?);
    (start.position() <= end.position()).then_some((start, end))
}

/// `jPOSITION TAG LINE`.
fn read_entry(member: &str) -> Option<(Cursor, &str)> {
    let (position, tag) = (member.get(1..17)?.parse().ok()?, member.get(18..26)?);
    Some((Cursor::new(position, u32::from_str_radix(tag, 16).ok()?), member.get(27..)?))
}
