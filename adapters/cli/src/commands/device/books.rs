//! A device's books, for people to read. The JSON is that of `/v1/devices`.

use tallymark::{UnixMillis, devices::Device};
use tallymark_wire::{self as wire, DeviceStock, IncarnationId};

use crate::{
    failure::{Failure, warn},
    output::{Output, field_text},
};

/// Prints a line for each device, and says at the end whether any needs an operator.
#[derive(Default)]
pub struct Listing {
    with_a_remedy: u64,
    first: Option<String>,
}

impl Listing {
    pub fn add(&mut self, device: &Device, output: &mut Output) -> Result<(), Failure> {
        let device = wire::Device::from(device);
        if device.remedy.is_some() {
            self.with_a_remedy += 1;
            self.first.get_or_insert_with(|| device.serial.clone());
        }
        let head = [device.serial.clone(), state(&device)];
        let columns = Vec::from_iter(head.into_iter().chain(device.stocks.iter().map(stock)));
        output.result(columns.join("\t"), || &device)
    }

    pub fn finish(self, output: &mut Output) -> Result<(), Failure> {
        output.flush()?;
        let Some(first) = self.first else { return Ok(()) };
        let who = match self.with_a_remedy - 1 {
            0 => format!("{first:?} needs"),
            others => format!("{first:?} and {others} more need"),
        };
        warn(format_args!("{who} attention; `tallymark device show SERIAL` says what to do"));
        Ok(())
    }
}

pub fn show(device: &Device, output: &mut Output) -> Result<(), Failure> {
    let shown = wire::Device::from(device);
    let mut lines = vec![state(&shown)];
    lines.extend(shown.stocks.iter().map(stock));
    for incarnation in &device.incarnations {
        let mut line = format!(
            "incarnation={} last_report={}{}",
            IncarnationId(incarnation.id),
            incarnation.last_report,
            if incarnation.is_written_off { " written_off" } else { "" }
        );
        for (name, loan) in &incarnation.loans {
            let mut sums = DeviceStock::default();
            sums.add(loan);
            line += &format!("\tstock={} {}", field_text(name), figures(&sums));
        }
        lines.push(line);
    }
    lines.extend(shown.remedy.iter().map(|remedy| format!("remedy: {remedy}")));
    output.result(lines.join("\n"), || &shown)
}

/// Like other changes it prints only JSON, but it warns if more is left to do.
pub fn after_change(device: &Device, output: &mut Output) -> Result<(), Failure> {
    let device = wire::Device::from(device);
    device.remedy.iter().for_each(warn);
    output.json_only(|| &device)
}

fn state(device: &wire::Device) -> String {
    let state = match device {
        wire::Device { revoked: true, .. } => "revoked",
        wire::Device { stopped: true, .. } => "stopped",
        _ => "active",
    };
    let books = if device.books_differ { "differ" } else { "agree" };
    let last = device.last_report_ms.map_or("never".into(), |time| UnixMillis(time).to_string());
    format!("state={state} books={books} last_report={last}")
}

fn stock(stock: &DeviceStock) -> String {
    format!("stock={} level={} {}", field_text(&stock.name), stock.level, figures(stock))
}

fn figures(stock: &DeviceStock) -> String {
    let DeviceStock { out, sold, returned, shortfall, surplus, .. } = *stock;
    let differences = [("shortfall", shortfall), ("surplus", surplus)];
    let differences = differences.iter().filter(|(_, units)| *units > 0);
    let differences: String = differences.map(|(name, units)| format!(" {name}={units}")).collect();
    format!("out={out} sold={sold} returned={returned}{differences}")
}
