//! Every entry as of one moment, in the cheapest of three ways that gives that.
//!
//! A small store is read in one call. A large one is read in pages, which is enough if it does not
//! change meanwhile. If it does, one `HGETALL` reads it, which is atomic beside writers of any
//! release. Redis pauses while it builds that reply, and keeps it in memory until we have read it.

use redis::cmd;
use tallymark_core::UnixMillis;
use tallymark_std::{
    Cursor, Error, ErrorKind, SnapshotSpool,
    backend::{Span, Table, Visit, continue_if},
};

use super::{
    RedisBackend,
    journal::read_span,
    listing::{KINDS, Listing, page},
    wire::{self, reply_text},
};
use crate::{
    link::{Call, Link},
    script::{self, Script},
};

/// How many entries are read between two looks at whether the store has changed.
const CHECK_EVERY: u32 = 5000;

pub(super) fn visit(backend: &RedisBackend, visit: Visit<'_>) -> Result<Option<Cursor>, Error> {
    let (reply, mut listing) = (page(backend, ["list_all", "", ""], true)?, Listing::new(backend));
    let mut lines = reply.split('\n');
    let mut span = lines.next().and_then(|first| first.get(1..)).unwrap_or_default().to_owned();
    let mut lines: Vec<_> = lines.collect();
    // A tab sorts before anything in a name.
    lines.sort_unstable_by_key(|line| (KINDS.iter().position(|it| line.starts_with(it)), *line));
    let _ = listing.visit_lines(lines.into_iter(), visit);
    if !reply.starts_with('=') {
        let before = version(backend)?;
        let spool;
        (spool, span) = match read_if_unchanged(backend, &before, &mut listing)? {
            Some(spool) => (spool, before.split_once('\n').unwrap_or_default().1.into()),
            None => read_at_once(backend, &before, &mut listing)?,
        };
        spool.replay(visit)?;
    }
    listing.finish()?;
    let end = || read_span(&span).ok_or_else(|| wire::damaged(&backend.address, "#journal"));
    (!span.is_empty()).then(|| end().map(|(_, end)| end)).transpose()
}

/// The store's version, a space and its term; and on a second line the span of its journal.
fn version(backend: &RedisBackend) -> Result<String, Error> {
    let reply = page(backend, ["list_version", "", ""], false)?;
    Ok(reply.trim_start_matches('=').into())
}

fn read_if_unchanged(
    backend: &RedisBackend,
    before: &str,
    listing: &mut Listing<'_>,
) -> Result<Option<SnapshotSpool>, Error> {
    let (mut spool, mut count, mut is_same) = (SnapshotSpool::new(None), 0u32, Ok(true));
    for &table in Table::ALL {
        let _ = listing.visit_pages(table, Span::After(""), false, &mut |entry| {
            count = (count + 1) % CHECK_EVERY;
            is_same = spool.push(entry).and_then(|()| Ok(count > 0 || version(backend)? == before));
            continue_if(matches!(is_same, Ok(true)))
        })?;
        if !is_same.clone()? {
            return Ok(None);
        }
    }
    Ok((version(backend)? == before).then_some(spool))
}

/// Reads the hash with one command, on a connection of its own so that this handle's callers go on.
/// Also gives the span of the journal, which is empty if that is off.
fn read_at_once(
    backend: &RedisBackend,
    before: &str,
    listing: &mut Listing<'_>,
) -> Result<(SnapshotSpool, String), Error> {
    let (address, key) = (&backend.address, backend.address.key("store"));
    let unavailable = |why: &str| Error::new(ErrorKind::Unavailable, format!("{address}: {why}"));
    let (mut link, script) = (Link::new(address.clone()), &Script::new(script::BEFORE_SNAPSHOT));
    let call =
        Call { script, keys: &[&key], waits_for_replicas: false, retry_for: address.timeout };
    let (now, lacking): (u64, u64) = link.call(&call, &mut false, |_, _| {})?;
    if lacking > 0 {
        return Err(unavailable(&format!(
            "the store is large and in use, and reading it at once could make Redis evict it; set \
             maxmemory-policy to noeviction, raise maxmemory by {} MB, or stop its users first",
            lacking.div_ceil(1 << 20)
        )));
    }

    let (mut spool, mut reached) = (SnapshotSpool::new(None), None);
    let (mut span, mut has_journal) = (String::new(), false);
    link.stream_pairs(cmd("HGETALL").arg(&key), |field, value| {
        let (field, value) = (reply_text(field), reply_text(value));
        match field.as_str() {
            "#version" => reached = value.parse::<u64>().ok(),
            "#journal" => span.clone_from(&value),
            "#keep" => has_journal = !value.is_empty(),
            _ => {}
        }
        if value.is_empty() || !KINDS.iter().any(|kind| field.starts_with(kind)) {
            return Ok(());
        }
        // As in listings.lua, a line feed in a value is damage.
        let line = format!("{field}\t{}", if value.contains('\n') { "" } else { &value });
        let entry = listing.sound_entry(&line).filter(|it| it.is_retained(UnixMillis(now)));
        entry.map_or(Ok(()), |entry| spool.push(entry))
    })?;
    // No script has checked what was read. This call finds a newer format or an eviction.
    version(backend)?;
    match reached >= before.split(' ').next().and_then(|version| version.parse().ok()) {
        true => Ok((spool, if has_journal { span } else { String::new() })),
        false => Err(unavailable("the store lost changes while it was read; start again")),
    }
}
