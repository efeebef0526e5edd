use clap::Args;
use serde_json::json;

use crate::{args::TextOptions, failure::Failure, output::Output, times::TimeArgument};

#[derive(Debug, Args)]
pub struct Arguments {
    /// The first day or moment: 2026-12-01, 2026-12-01T08:30:00Z, or now
    from: TimeArgument,
    /// The last day or moment, which is included whole
    to: TimeArgument,
    #[command(flatten)]
    text: TextOptions,
}

pub fn run(arguments: &Arguments, output: &mut Output) -> Result<(), Failure> {
    let options = &arguments.text;
    options.ids.warn_of_its_epoch();
    let (codec, offset) = (options.codec()?, options.utc_offset.unwrap_or_default());
    let ids = options.layout().id_range(arguments.from.start(offset), arguments.to.end(offset));
    let (lowest, highest) = ids.map_err(Failure::bad_input)?.into_inner();
    let text =
        |id| codec.encode(id, options.format.unwrap_or_default()).map_err(Failure::bad_input);
    let (lowest, highest) = (text(lowest)?, text(highest)?);
    let json = || json!({ "lowest": lowest.as_str(), "highest": highest.as_str() });
    output.result(format_args!("{lowest}\n{highest}"), json)
}
