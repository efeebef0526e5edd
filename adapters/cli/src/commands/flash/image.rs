use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use clap::{ArgGroup, Args};
use serde_json::json;
use tallymark::{
    Layout, SystemClock, UnixMillis, UtcOffset, Warning, devices::DeviceCredential,
    flash::image::WorkerImage,
};

use crate::{
    args::{Global, LayoutOption},
    credential_file,
    failure::{Failure, warn},
    intel_hex,
    output::Output,
    segments::invert,
    times::TimeArgument,
    uf2,
    values::worker_id,
};

const DAY_MS: u64 = 86_400_000;
/// Extensions of formats that this command does not write, so it refuses such file names.
const OTHER_FORMATS: [&str; 6] = ["elf", "srec", "s19", "s28", "s37", "mot"];

/// No option has a variable, since this host's own worker id must never end up on every device.
#[derive(Debug, Args)]
#[command(group(ArgGroup::new("device").args(["serial", "credential"]).multiple(true)))]
pub struct Arguments {
    /// The device's worker id, which no other device or host may have
    #[arg(long, value_name = "N", value_parser = worker_id, allow_negative_numbers = true)]
    #[arg(required_unless_present_any = ["server", "serial"], conflicts_with_all = ["server", "serial"])]
    worker: Option<u32>,
    /// Enrol the device at this server, which gives its worker id and not-before time
    #[arg(long, value_name = "URL", requires = "device")]
    server: Option<String>,
    /// The device's serial number; the same one always gets the same worker id
    #[arg(long, value_name = "S", requires = "server")]
    serial: Option<String>,
    /// The file to write: Intel HEX if it ends in .hex or .ihex, UF2 if in .uf2, else binary
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Where the region starts, as the flash programmer sees it; Intel HEX and UF2 need it
    #[arg(long, value_parser = size)]
    address: Option<u32>,
    /// The chip that a UF2 file is for: rp2040, nrf52840, or a family id like 0xe48bff57
    #[arg(long, value_parser = family)]
    family: Option<u32>,
    /// Make a region for a SharedRegion, with an empty store beside the worker id
    #[arg(long)]
    shared: bool,
    /// Put the credential that `device add` wrote in that store. With --server it enrols the device, with no token
    #[arg(long, value_name = "FILE", requires = "shared")]
    credential: Option<PathBuf>,
    /// For flash that erases to 0x00, which the firmware reaches through drivers::Inverted
    #[arg(long)]
    inverted: bool,
    /// The size of an erase page: the driver's ERASE_SIZE
    #[arg(long, value_name = "BYTES", default_value_t = 4096, value_parser = size)]
    page_size: u32,
    /// How many pages the region has
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = size)]
    pages: u32,
    /// The driver's WRITE_SIZE; for firmware on the first release, its READ_SIZE if that is larger
    #[arg(long, value_name = "BYTES", default_value_t = 4, value_parser = size)]
    write_size: u32,
    /// No id will carry an earlier time (UTC). It must be later than every id made with this worker id
    /// [default: one default window from now]
    #[arg(long, value_name = "TIME")]
    not_before: Option<TimeArgument>,
    #[command(flatten)]
    ids: LayoutOption,
}

enum Format {
    Binary,
    IntelHex { address: u32 },
    Uf2 { family: u32, address: u32 },
}

pub fn run(arguments: &Arguments, global: &Global, output: &mut Output) -> Result<(), Failure> {
    let Arguments { page_size, pages, write_size, .. } = *arguments;
    let image = WorkerImage::new(page_size, write_size, pages)
        .and_then(|image| if arguments.shared { image.shared() } else { Ok(image) })
        .map_err(Failure::bad_input)?;
    let format = format(arguments, image.size())?;
    let device = arguments.credential.as_deref().map(|path| device(path, arguments)).transpose()?;
    let (worker, layout, not_before) =
        identity(arguments, device.as_ref(), global, image.default_window_ms())?;
    layout.check_worker(worker).and(layout.check_time(not_before)).map_err(Failure::bad_input)?;
    if not_before.since(SystemClock::read()) > DAY_MS + u64::from(image.default_window_ms()) {
        warn(format_args!("until {not_before}, the device's ids will be ahead of the clock"));
    }
    if worker == 0 && layout == Layout::IDWORKER {
        warn(Warning::WorkerZero);
    }

    let mut bytes = vec![0; image.size() as usize];
    let written = match &device {
        Some(device) => {
            image.write_with_credential(&mut bytes, worker, not_before, &device.credential)
        }
        None => image.write(&mut bytes, worker, not_before),
    };
    written.map_err(Failure::bad_input)?;
    if arguments.inverted {
        invert(&mut bytes);
    }
    let bytes = match format {
        Format::Binary => bytes,
        Format::IntelHex { address } => intel_hex::write(address, &bytes).into_bytes(),
        Format::Uf2 { family, address } => uf2::write(family, address, &bytes),
    };
    let path = &arguments.output;
    let failed = |error| Failure::Failed(format!("cannot write {}: {error}", path.display()));
    let file = if device.is_some() { create_private(path) } else { File::create(path) };
    file.and_then(|mut file| file.write_all(&bytes)).map_err(failed)?;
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

fn device(path: &Path, arguments: &Arguments) -> Result<DeviceCredential, Failure> {
    let device = credential_file::read(path)?;
    if arguments.serial.as_ref().is_some_and(|serial| *serial != device.serial) {
        let serial = &device.serial;
        return Err(Failure::bad_input(format!(
            "the credential is for {serial:?}, and --serial names another device"
        )));
    } else if fs::canonicalize(path)
        .is_ok_and(|it| fs::canonicalize(&arguments.output).is_ok_and(|output| it == output))
    {
        return Err(Failure::bad_input(
            "the image would replace the credential; name another file to write",
        ));
    }
    Ok(device)
}

/// An empty file that only its owner can read, since it will have a secret.
fn create_private(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let file = options.write(true).create(true).truncate(true).open(path)?;
    // One that existed has kept its mode.
    #[cfg(unix)]
    if file.metadata()?.is_file() {
        file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
    }
    Ok(file)
}

fn identity(
    arguments: &Arguments,
    device: Option<&DeviceCredential>,
    global: &Global,
    window_ms: u32,
) -> Result<(u32, Layout, UnixMillis), Failure> {
    let given = arguments.not_before.map(|time| time.start(UtcOffset::UTC));
    let serial = device.map(|device| &device.serial).or(arguments.serial.as_ref());
    match (arguments.worker, &arguments.server, serial) {
        (None, Some(url), Some(serial)) => {
            let client = match device {
                Some(device) => credential_file::client(url, device)?,
                None => global.client(url)?,
            };
            let enrolled = client.enrol(serial, arguments.ids.given(), window_ms)?;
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

/// The format that the file's name asks for, if the region's place suits it.
fn format(arguments: &Arguments, size: u32) -> Result<Format, Failure> {
    let extension = arguments.output.extension().unwrap_or_default().to_ascii_lowercase();
    let extension = extension.to_str().unwrap_or_default();
    let format = match (extension, arguments.address, arguments.family) {
        _ if OTHER_FORMATS.contains(&extension) || arguments.output.as_os_str() == "-" => {
            Err("name a .hex, a .uf2 or a .bin file to write")
        }
        (_, Some(address), _) if !address.is_multiple_of(arguments.page_size) => {
            Err("--address must be at the start of a page")
        }
        (_, Some(address), _) if address.checked_add(size - 1).is_none() => {
            Err("the region would end past the 32-bit address space")
        }
        ("uf2", Some(address), Some(family)) => {
            uf2::check_region(family, address, size).map(|()| Format::Uf2 { family, address })
        }
        ("uf2", ..) => Err("UF2 needs the region's --address and the chip's --family"),
        (.., Some(_)) => Err("--family is only for a .uf2 file"),
        ("hex" | "ihex", Some(address), _) => Ok(Format::IntelHex { address }),
        ("hex" | "ihex", None, _) => Err("Intel HEX needs the region's --address"),
        _ => Ok(Format::Binary),
    };
    format.map_err(Failure::bad_input)
}

fn family(text: &str) -> Result<u32, String> {
    let named = uf2::FAMILIES.iter().find(|(name, _)| text.trim().eq_ignore_ascii_case(name));
    let id = named.map(|&(_, id)| id).or(size(text).ok());
    id.ok_or("expected rp2040, nrf52840, or a family id like 0xe48bff57".into())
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
