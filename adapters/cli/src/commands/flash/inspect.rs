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
    FlashError, Identity,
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
    /// A region or a whole chip, as binary or Intel HEX
    dump: PathBuf,
}

pub fn run(arguments: &Arguments, output: &mut Output) -> Result<(), Failure> {
    let (segments, shown) = (read_dump(&arguments.dump)?, arguments.dump.display());
    let (mut regions, mut problems) = (0, Vec::new());
    for segment in &segments {
        let mut from = 0;
        while let Some(region) = find_region(&segment.bytes, from) {
            (regions, from) = (regions + 1, region.range().end);
            match print_region(segment, &region, output) {
                Err(Failure::Refused(why)) => problems.push(why),
                printed => printed?,
            }
        }
    }
    let is_blank = |segment: &Segment| segment.bytes.iter().all(|&byte| byte == 0xFF);
    match (regions, problems.is_empty()) {
        (0, _) if segments.iter().all(is_blank) => {
            Err(Failure::Refused(format!("{shown} is blank: the device is not provisioned")))
        }
        (0, _) => Err(Failure::Failed(format!(
            "{shown} has no readable Tallymark region: it holds other data, or its headers are damaged"
        ))),
        (_, true) => Ok(()),
        (_, false) => Err(Failure::Failed(problems.join("; "))),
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
    let problem = |why: &dyn std::fmt::Display| Failure::Refused(format!("at {address}, {why}"));
    let (mut identity, mut entries) = (None, BTreeMap::new());
    let read = region.read(&segment.bytes, |record| match record {
        Record::Worker(found) => identity = Some(found),
        Record::Entry(name, value) => {
            entries.insert((matches!(value, Value::Stock(_)), name.to_owned()), value);
        }
        _ => {}
    });
    let erases = match read {
        Ok(wear) => Some(wear.erases),
        Err(FlashError::Damaged) => None,
        Err(FlashError::Driver(_)) => {
            return Err(problem(&"the dump has only a part of the region"));
        }
        Err(error) => return Err(problem(&error)),
    };

    let kind = if region.is_store() { "store" } else { "worker" };
    let state = erases.map_or("damaged".into(), |erases| format!("erases={erases}"));
    let mut plain = format!("{kind} address={address} {state}");
    let mut object =
        json!({ "kind": kind, "address": address, "damaged": erases.is_none(), "erases": erases });
    if let Some(Identity { worker, window_end, .. }) = identity {
        plain += &format!(" worker={worker} window_end={window_end}");
        (object["worker"], object["window_end"]) = (worker.into(), window_end.to_string().into());
    } else if !region.is_store() && erases.is_some() {
        return Err(problem(&FlashError::<()>::NotProvisioned));
    }
    output.result(plain, || object)?;
    entries.into_iter().try_for_each(|((_, name), value)| print_entry(&name, value, output))?;
    erases.map(drop).ok_or_else(|| {
        problem(&"the region is damaged, and the true figures may be later than those shown")
    })
}

fn print_entry(name: &str, value: Value, output: &mut Output) -> Result<(), Failure> {
    let (kind, plain, mut object) = match value {
        Value::Counter(Some(value)) => ("counter", value.to_string(), counter::json(name, value)),
        Value::Stock(Some(held)) => ("stock", stock::plain(held), stock::json(name, held)),
        _ => return Ok(()),
    };
    object["kind"] = kind.into();
    output.result(format_args!("{kind}\t{name}\t{plain}"), || object)
}
