use std::{fs, path::PathBuf};

use clap::Args;
use serde_json::json;
use tallymark::{Layout, SystemClock, UnixMillis, UtcOffset, Warning, flash::image::WorkerImage};

use crate::{
    args::{Global, LayoutOption},
    failure::{Failure, warn},
    intel_hex,
    output::Output,
    times::TimeArgument,
    values::worker_id,
};

const DAY_MS: u64 = 86_400_000;
/// Extensions of formats that this command does not write, so it refuses such file names.
const OTHER_FORMATS: [&str; 7] = ["elf", "srec", "s19", "s28", "s37", "mot", "uf2"];

/// No option has a variable, since this host's own worker id must never end up on every device.
#[derive(Debug, Args)]
pub struct Arguments {
    /// The device's worker id, which no other device or host may have
    #[arg(long, value_name = "N", value_parser = worker_id, allow_negative_numbers = true)]
    #[arg(required_unless_present_any = ["server", "serial"], conflicts_with_all = ["server", "serial"])]
    worker: Option<u32>,
    /// Enrol the device at this server, which gives its worker id and not-before time
    #[arg(long, value_name = "URL", requires = "serial")]
    server: Option<String>,
    /// The device's serial number; the same one always gets the same worker id
    #[arg(long, value_name = "S", requires = "server")]
    serial: Option<String>,
    /// The file to write: Intel HEX if it ends in .hex or .ihex, else binary
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Where the region starts, as the flash programmer sees it; Intel HEX needs it
    #[arg(long, value_parser = size)]
    address: Option<u32>,
    /// The size of an erase page: the driver's ERASE_SIZE
    #[arg(long, value_name = "BYTES", default_value_t = 4096, value_parser = size)]
    page_size: u32,
    /// How many pages the region has
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = size)]
    pages: u32,
    /// The driver's WRITE_SIZE, or its READ_SIZE if that is larger
    #[arg(long, value_name = "BYTES", default_value_t = 4, value_parser = size)]
    write_size: u32,
    /// No id will carry an earlier time (UTC). It must be later than every id made with this worker id
    /// [default: one default window from now]
    #[arg(long, value_name = "TIME")]
    not_before: Option<TimeArgument>,
    #[command(flatten)]
    ids: LayoutOption,
}

pub fn run(arguments: &Arguments, global: &Global, output: &mut Output) -> Result<(), Failure> {
    let Arguments { page_size, pages, write_size, .. } = *arguments;
    let image = WorkerImage::new(page_size, write_size, pages).map_err(Failure::bad_input)?;
    let hex_address = hex_address(arguments, image.size())?;
    let (worker, layout, not_before) = identity(arguments, global, image.default_window_ms())?;
    layout.check_worker(worker).and(layout.check_time(not_before)).map_err(Failure::bad_input)?;
    if not_before.since(SystemClock::read()) > DAY_MS + u64::from(image.default_window_ms()) {
        warn(format_args!("until {not_before}, the device's ids will be ahead of the clock"));
    }
    if worker == 0 && layout == Layout::IDWORKER {
        warn(Warning::WorkerZero);
    }

    let mut bytes = vec![0; image.size() as usize];
    image.write(&mut bytes, worker, not_before).map_err(Failure::bad_input)?;
    if let Some(address) = hex_address {
        bytes = intel_hex::write(address, &bytes).into_bytes();
    }
    let path = &arguments.output;
    let failed = |error| Failure::Failed(format!("cannot write {}: {error}", path.display()));
    fs::write(path, bytes).map_err(failed)?;
    let (size, not_before) = (image.size(), not_before.to_string());
    let mut plain = format!("worker={worker} not_before={not_before} size={size}");
    let mut object = json!({ "worker": worker, "not_before": not_before, "size": size });
    // The image does not record it, and the firmware's must be the same.
    if arguments.server.is_some() {
        plain += &format!(" layout={layout}");
        object["layout"] = layout.to_string().into();
    }
    output.result(plain, || object)
}

fn identity(
    arguments: &Arguments,
    global: &Global,
    window_ms: u32,
) -> Result<(u32, Layout, UnixMillis), Failure> {
    let given = arguments.not_before.map(|time| time.start(UtcOffset::UTC));
    match (arguments.worker, &arguments.server, &arguments.serial) {
        (None, Some(url), Some(serial)) => {
            let enrolled = global.client(url)?.enrol(serial, arguments.ids.given(), window_ms)?;
            Ok((
                enrolled.worker,
                enrolled.layout,
                enrolled.not_before.max(given.unwrap_or_default()),
            ))
        }
        (Some(worker), ..) => {
            let not_before = given.unwrap_or(SystemClock::read().plus(window_ms.into()));
            Ok((worker, arguments.ids.layout(), not_before))
        }
        _ => Err(Failure::bad_input("give --worker, or --server and --serial")),
    }
}

/// The region's address, if the file is to be Intel HEX.
fn hex_address(arguments: &Arguments, size: u32) -> Result<Option<u32>, Failure> {
    let extension = arguments.output.extension().unwrap_or_default();
    let is_hex = ["hex", "ihex"].iter().any(|hex| extension.eq_ignore_ascii_case(hex));
    let is_other = OTHER_FORMATS.iter().any(|other| extension.eq_ignore_ascii_case(other));
    match arguments.address {
        _ if is_other || arguments.output.as_os_str() == "-" => {
            Err(Failure::bad_input("name a .hex or a .bin file to write"))
        }
        None if is_hex => Err(Failure::bad_input("Intel HEX needs the region's --address")),
        Some(address) if !address.is_multiple_of(arguments.page_size) => {
            Err(Failure::bad_input("--address must be at the start of a page"))
        }
        Some(address) if address.checked_add(size - 1).is_none() => {
            Err(Failure::bad_input("the region would end past the 32-bit address space"))
        }
        address => Ok(address.filter(|_| is_hex)),
    }
}

/// Reads `4096`, `0x1000` or `4K`.
fn size(text: &str) -> Result<u32, String> {
    let text = text.trim().to_ascii_lowercase().replace('_', "");
    let read = match (text.strip_prefix("0x"), text.strip_suffix('k').or(text.strip_suffix("kib")))
    {
        (Some(hex), _) => u32::from_str_radix(hex, 16).ok(),
        (_, Some(kibibytes)) => {
            kibibytes.parse::<u32>().ok().and_then(|count| count.checked_mul(1024))
        }
        _ => text.parse().ok(),
    };
    read.ok_or("expected a 32-bit number like 4096, 0x1000 or 4K".into())
}
