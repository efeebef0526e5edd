use std::{
    collections::BTreeMap,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use clap::Args;
use encoding_rs_io::DecodeReaderBytes;
use serde_json::json;
use tallymark::flash::{
    FlashError,
    image::{FoundRegion, Record, Value, find_region},
};

use crate::{
    commands::{counter, stock},
    failure::Failure,
    intel_hex::{self, Segment},
    output::Output,
};

const MAX_DUMP_BYTES: u64 = 256 << 20;

#[derive(Debug, Args)]
pub struct Arguments {
    /// A region or a whole chip, from the start of a page, as binary or Intel HEX
    dump: PathBuf,
}

pub fn run(arguments: &Arguments, output: &mut Output) -> Result<(), Failure> {
    let (segments, shown) = (read_dump(&arguments.dump)?, arguments.dump.display());
    let (mut regions, mut troubles) = (0, Vec::new());
    for segment in &segments {
        let mut from = 0;
        while let Some(region) = find_region(&segment.bytes, from) {
            (regions, from) = (regions + 1, region.range().end);
            match print_region(segment, &region, output) {
                Err(Failure::Refused(why)) => troubles.push(why),
                printed => printed?,
            }
        }
    }
    let is_blank = |segment: &Segment| segment.bytes.iter().all(|&byte| byte == 0xFF);
    match (regions, troubles.is_empty()) {
        (0, _) if segments.iter().all(is_blank) => {
            Err(Failure::Refused(format!("{shown} is blank: the device is not provisioned")))
        }
        (0, _) => Err(Failure::Failed(format!(
            "{shown} has no readable Tallymark region; check that the dump starts at a page"
        ))),
        (_, true) => Ok(()),
        (_, false) => Err(Failure::Failed(troubles.join("; "))),
    }
}

fn read_dump(path: &Path) -> Result<Vec<Segment>, Failure> {
    let unreadable =
        |why: String| Failure::BadInput(format!("cannot read {}: {why}", path.display()));
    let mut bytes = Vec::new();
    let read =
        File::open(path).and_then(|file| file.take(MAX_DUMP_BYTES + 1).read_to_end(&mut bytes));
    match read.map_err(|error| unreadable(error.to_string()))? as u64 {
        0 => return Err(unreadable("it is empty".into())),
        1..=MAX_DUMP_BYTES => {}
        _ => return Err(unreadable("it is larger than 256 MiB".into())),
    }
    let mut text = String::new();
    let is_text = DecodeReaderBytes::new(&bytes[..]).read_to_string(&mut text).is_ok();
    let text = text.trim_start_matches('\u{FEFF}');
    if is_text
        && text.lines().any(|line| line.trim_start().starts_with(':'))
        && !text.contains('\0')
    {
        return intel_hex::read(text).map_err(|why| unreadable(format!("as Intel HEX, {why}")));
    }
    Ok(vec![Segment { address: 0, bytes }])
}

/// A region that cannot be read is a refusal.
fn print_region(
    segment: &Segment,
    region: &FoundRegion,
    output: &mut Output,
) -> Result<(), Failure> {
    let address = format!("{:#x}", segment.address + region.range().start as u64);
    let trouble = |why: &dyn std::fmt::Display| Failure::Refused(format!("at {address}, {why}"));
    let (mut identity, mut entries) = (None, BTreeMap::new());
    let read = region.read(&segment.bytes, |record| match record {
        Record::Worker(found) => identity = Some(found),
        Record::Entry(name, value) => {
            entries.insert((matches!(value, Value::Stock(_)), name.to_owned()), value);
        }
        _ => {}
    });
    let erases = read.map_err(|error| match error {
        FlashError::Driver(_) => trouble(&"the dump has only a part of the region"),
        error => trouble(&error),
    })?;

    if !region.is_store() {
        let identity = identity.ok_or_else(|| trouble(&FlashError::<()>::NotProvisioned))?;
        let (worker, end) = (identity.worker, identity.window_end.to_string());
        return output.result(
            format_args!("worker address={address} erases={erases} worker={worker} window_end={end}"),
            || json!({ "kind": "worker", "address": address, "erases": erases, "worker": worker, "window_end": end }),
        );
    }
    output.result(
        format_args!("store address={address} erases={erases}"),
        || json!({ "kind": "store", "address": address, "erases": erases }),
    )?;
    entries.into_iter().try_for_each(|((_, name), value)| print_entry(&name, value, output))
}

fn print_entry(name: &str, value: Value, output: &mut Output) -> Result<(), Failure> {
    let (kind, plain, mut object) = match value {
        Value::Counter(Some(value)) => ("counter", value.to_string(), counter::json(name, value)),
        Value::Stock(Some(held)) => ("stock", stock::plain(held), stock::json(name, held)),
        Value::Counter(None) | Value::Stock(None) => return Ok(()),
    };
    object["kind"] = kind.into();
    output.result(format_args!("{kind}\t{name}\t{plain}"), || object)
}
