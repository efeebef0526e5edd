use clap::Args;
use serde_json::json;
use tallymark::{Date, Day, HoldStore, Request};

use crate::{
    args::{Global, Labels},
    failure::Failure,
    output::Output,
};

#[derive(Debug, Args)]
#[command(
    after_help = "The number comes from the counter whose name is the pattern with its date \
    filled in, such as INV-2026-{N}. Numbers are free of gaps only if each is taken in the \
    transaction of its sale."
)]
pub struct Arguments {
    /// Text with one {N} or {N:WIDTH}, and any of {YYYY}, {YY}, {MM} and {DD}, like 'INV-{YYYY}-{N:6}'
    pattern: String,
    /// Fill in this date, like 2026-11-30 [default: today's]
    #[arg(long, conflicts_with = "time_zone")]
    date: Option<Date>,
    /// Fill in today's date in this zone, like Europe/Berlin [default: UTC]
    #[arg(long, value_name = "ZONE")]
    time_zone: Option<String>,
    #[command(flatten)]
    labels: Labels,
}

pub fn run(arguments: &Arguments, global: &Global, output: &mut Output) -> Result<(), Failure> {
    let Arguments { pattern, date, time_zone, labels } = arguments;
    let day = date.map(Day::On).or(time_zone.as_deref().map(Day::TodayIn)).unwrap_or(Day::Today);
    let reply = global.open_store()?.apply_request(labels.attach(Request::number(pattern, day)));
    let text = reply.and_then(|reply| Ok(reply.number(pattern)?));
    let text = text.map_err(|error| Failure::about(pattern, error))?;
    let (value, date) = (text.number().value.to_string(), text.number().date.to_string());
    output.result(text, || json!({ "text": text.to_string(), "value": value, "date": date }))
}
