use std::ops::Range;

use clap::Args;
use serde_json::json;
use tallymark::{Builder, FieldOrder, Format, Id, IdGenerator, Scope};

use crate::{
    args::{Global, TextOptions, lanes, positive, worker_id},
    failure::{Failure, warn},
    output::Output,
    progress::Progress,
};

#[derive(Debug, Args)]
pub struct Arguments {
    /// How many ids to print
    #[arg(short = 'n', long, env = "TALLYMARK_COUNT", default_value_t = 1, value_name = "N")]
    #[arg(value_parser = positive, allow_negative_numbers = true)]
    count: u64,
    #[command(flatten)]
    text: TextOptions,
    /// Hold this many worker ids, which multiplies the ids per tick [default: 1]
    #[arg(long, env = "TALLYMARK_LANES", value_name = "K", allow_negative_numbers = true)]
    #[arg(value_parser = lanes)]
    lanes: Option<u16>,
    /// Use exactly this worker id, which you keep unique among hosts
    #[arg(long, env = "TALLYMARK_WORKER", value_name = "N", allow_negative_numbers = true)]
    #[arg(value_parser = worker_id)]
    worker: Option<u32>,
    /// Refuse a worker id that is not unique this far: host, subnet or global
    #[arg(long, env = "TALLYMARK_REQUIRE_SCOPE", value_name = "SCOPE")]
    require_scope: Option<Scope>,
}

pub fn run(arguments: &Arguments, global: &Global, output: &mut Output) -> Result<(), Failure> {
    let (layout, format) = (arguments.text.layout(), arguments.text.format.unwrap_or_default());
    let mut generator = global
        .builder(layout)
        .require_format(format)
        .with_some(arguments.text.utc_offset, Builder::utc_offset)
        .with_some(arguments.lanes, Builder::lanes)
        .with_some(arguments.worker, Builder::worker)
        .with_some(arguments.require_scope, Builder::require_scope)
        .on_warning(|warning| warn(warning))
        .build()?;

    let mut progress = Progress::of_output("ids", Some(arguments.count));
    let mut left = arguments.count;
    while left > 0 {
        let ids = if layout.spec().order == FieldOrder::WorkerThenSequence {
            generator.next_batch(left)?.as_range()
        } else {
            let id = generator.next_id()?.get();
            id..id + 1
        };
        let count = ids.end - ids.start;
        print(ids, &generator, format, output)?;
        left -= count;
        progress.add(count);
    }
    Ok(())
}

fn print(
    ids: Range<u64>,
    generator: &IdGenerator,
    format: Format,
    output: &mut Output,
) -> Result<(), Failure> {
    if format == Format::Decimal && !output.is_json() {
        return output.numbers(ids);
    }
    let codec = generator.codec(format)?;
    let scope = output.is_json().then(|| generator.scope()).flatten();
    for id in ids.map(Id::new) {
        let text = codec.encode(id, format).map_err(|error| Failure::Failed(error.to_string()))?;
        if output.is_json() {
            let parts = generator.config().layout.decode(id).map_err(Failure::bad_input)?;
            let mut object = super::decode::json(&text, parts);
            object["scope"] = json!(scope.map(Scope::name));
            output.json_only(|| object)?;
        } else {
            output.line(text.as_bytes())?;
        }
    }
    Ok(())
}
