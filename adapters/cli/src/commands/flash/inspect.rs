use std::{
    collections::BTreeMap,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use clap::Args;
use serde_json::json;
use tallymark::{
    Hold, Stock,
    flash::{
        FlashError, Identity, Wear,
        image::{FoundRegion, Record, Value, find_region},
    },
};
use tallymark_transfer::as_utf8;
use tallymark_wire::IncarnationId;

use crate::{
    commands::{counter, stock},
    failure::Failure,
    intel_hex,
    output::Output,
    segments::{Segment, invert, join},
    uf2,
};

const MAX_DUMP_BYTES: u64 = 256 << 20;

#[derive(Debug, Args)]
pub struct Arguments {
    /// A region or a whole chip, as binary, Intel HEX or UF2
    dump: PathBuf,
    /// The flash erases to 0x00, and the firmware reaches it through drivers::Inverted
    #[arg(long)]
    inverted: bool,
}

pub fn run(arguments: &Arguments, output: &mut Output) -> Result<(), Failure> {
    let (segments, shown) =
        (read_dump(&arguments.dump, arguments.inverted)?, arguments.dump.display());
    let (mut regions, mut moved, mut problems) = (0, 0, Vec::new());
    for segment in &segments {
        let mut from = 0;
        while let Some(region) = find_region(&segment.bytes, from) {
            (regions, from) = (regions + 1, region.range().end);
            match print_region(segment, &region, output) {
                Err(Failure::Refused(why)) => problems.push(why),
                printed => moved += usize::from(printed? == Shown::Moved),
            }
        }
    }
    let is_blank = |segment: &Segment| segment.bytes.iter().all(|&byte| byte == 0xFF);
    match (regions, problems.is_empty()) {
        (0, _) if segments.iter().all(is_blank) => {
            Err(Failure::Refused(format!("{shown} is blank: the device is not provisioned")))
        }
        (0, _) => Err(Failure::Failed(format!(
            "{shown} has no readable Tallymark region: it holds other data, its headers are damaged, or --inverted is missing or wrong"
        ))),
        _ if moved == regions => Err(Failure::Failed(format!(
            "{shown} has only regions that were moved, or are being moved: dump the new ones too"
        ))),
        (_, true) => Ok(()),
        (_, false) => Err(Failure::Failed(problems.join("; "))),
    }
}

fn read_dump(path: &Path, is_inverted: bool) -> Result<Vec<Segment>, Failure> {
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
    let as_firmware_sees = |mut piece: Segment| {
        if is_inverted {
            invert(&mut piece.bytes);
        }
        piece
    };
    let (format, pieces) = if uf2::is_uf2(&bytes) {
        ("UF2", uf2::read(&bytes))
    } else if let Some(text) = hex_text(&bytes) {
        ("Intel HEX", intel_hex::read(&text))
    } else {
        return Ok(vec![as_firmware_sees(Segment { address: 0, bytes })]);
    };
    (pieces.and_then(|pieces| join(pieces.into_iter().map(as_firmware_sees).collect())))
        .map_err(|why| unreadable(format!("as {format}, {why}")))
}

/// The file as text, if it looks like Intel HEX.
fn hex_text(bytes: &[u8]) -> Option<String> {
    let mut text = String::new();
    as_utf8(bytes).read_to_string(&mut text).ok()?;
    let has_record = text.lines().any(|line| line.trim_start().starts_with(':'));
    (has_record && !text.contains('\0')).then_some(text)
}

#[derive(PartialEq)]
enum Shown {
    Contents,
    /// What it holds may be out of date, so that is left out.
    Moved,
}

/// The latest record of each thing in a region.
#[derive(Default)]
struct Contents {
    identity: Option<Identity>,
    entries: BTreeMap<(bool, String), Value>,
    device: Option<u32>,
    incarnation: Option<IncarnationId>,
    lent_stocks: BTreeMap<String, Stock>,
    /// The units granted and returned, and the level.
    loans: BTreeMap<String, [u64; 3]>,
    holds: BTreeMap<String, Hold>,
    /// From oldest to newest.
    keys: Vec<String>,
}

impl Contents {
    fn add(&mut self, record: Record<'_>) {
        match record {
            Record::Worker(identity) => self.identity = Some(identity),
            Record::Credential(device) => self.device = Some(device),
            Record::Incarnation(id) => self.incarnation = Some(IncarnationId(id)),
            Record::Entry(name, Value::LentStock(stock)) => {
                self.lent_stocks.insert(name.into(), stock);
            }
            Record::Loan { name, granted, returned, level, .. } => {
                self.loans.insert(name.into(), [granted, returned, level]);
            }
            Record::Entry(name, value) => {
                self.entries.insert((matches!(value, Value::Stock(_)), name.into()), value);
            }
            Record::Hold(key, hold) => drop(self.holds.insert(key.into(), hold)),
            Record::Key(key) => self.keys.push(key.into()),
            _ => {}
        }
    }

    fn print(self, output: &mut Output) -> Result<(), Failure> {
        for ((_, name), value) in self.entries {
            print_entry(&name, value, output)?;
        }
        for (name, stock) in self.lent_stocks {
            let (mut plain, mut object) = (stock::plain(stock), stock::json(&name, stock));
            // A damaged region may have lost the loan.
            let figures = self.loans.get(&name).into_iter().flatten();
            for (what, &units) in ["granted", "returned", "level"].into_iter().zip(figures) {
                plain += &format!(" {what}={units}");
                object[what] = units.into();
            }
            object["kind"] = "lent".into();
            output.result(format_args!("lent\t{name}\t{plain}"), || object)?;
        }
        for (key, hold) in self.holds {
            let state = hold.state().name();
            let expires = hold.expires().map(|time| time.to_string());
            let until = expires.as_ref().map_or(String::new(), |time| format!(" expires={time}"));
            let object =
                || json!({ "kind": "hold", "key": key, "state": state, "expires": expires });
            output.result(format_args!("hold\t{key}\t{state}{until}"), object)?;
        }
        self.keys.iter().try_for_each(|key| {
            output.result(format_args!("key\t{key}"), || json!({ "kind": "key", "key": key }))
        })
    }
}

/// A region that cannot be read is a refusal.
fn print_region(
    segment: &Segment,
    region: &FoundRegion,
    output: &mut Output,
) -> Result<Shown, Failure> {
    let address = format!("{:#x}", segment.address + region.range().start as u64);
    let problem = |why: &dyn std::fmt::Display| Failure::Refused(format!("at {address}, {why}"));
    let mut contents = Contents::default();
    let read = region.read(&segment.bytes, |record| contents.add(record));
    let state = match read {
        Ok(Wear { erases, worn_pages: 0, .. }) => format!("erases={erases}"),
        Ok(Wear { erases, worn_pages, .. }) => format!("erases={erases} worn_pages={worn_pages}"),
        Err(FlashError::Damaged) => "damaged".into(),
        Err(FlashError::Moved) => "moved".into(),
        Err(FlashError::Driver(_)) => {
            return Err(problem(&"the dump has only a part of the region"));
        }
        Err(error) => return Err(problem(&error)),
    };

    let (kind, format) = (if region.is_store() { "store" } else { "worker" }, region.version());
    let (is_damaged, is_moved) = (read == Err(FlashError::Damaged), read == Err(FlashError::Moved));
    let mut plain = format!("{kind} address={address} {state}");
    let mut object = json!({
        "kind": kind, "address": address, "format": format, "damaged": is_damaged, "moved": is_moved,
        "erases": read.ok().map(|wear| wear.erases),
        "worn_pages": read.ok().map(|wear| wear.worn_pages),
    });
    if is_moved {
        return output.result(plain, || object).map(|()| Shown::Moved);
    }
    if let Some(Identity { worker, window_end, .. }) = contents.identity {
        plain += &format!(" worker={worker} window_end={window_end}");
        (object["worker"], object["window_end"]) = (worker.into(), window_end.to_string().into());
    } else if !region.is_store() && !is_damaged {
        return Err(problem(&FlashError::<()>::NotProvisioned));
    }
    if let Some(device) = contents.device {
        plain += &format!(" device={device}");
        object["device"] = device.into();
    }
    if let Some(incarnation) = contents.incarnation {
        plain += &format!(" incarnation={incarnation}");
        object["incarnation"] = incarnation.to_string().into();
    }
    // The line of a region of format 1 is as the first release printed it.
    if format > 1 {
        plain += &format!(" format={format}");
    }
    output.result(plain, || object)?;
    contents.print(output)?;
    if is_damaged {
        return Err(problem(
            &"the region is damaged, and the true figures may be later than those shown",
        ));
    }
    Ok(Shown::Contents)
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
