use std::ops::Range;

use clap::{Args, builder::BoolishValueParser};
use serde_json::json;
use tallymark::{
    Builder, Codec, Error, FieldOrder, Format, Id, IdGenerator, Layout, Scope, redis::Icicle,
};

use crate::{
    args::{Global, SourceOptions, TextOptions},
    failure::{Failure, warn},
    output::Output,
    progress::Progress,
    values::{lanes, positive, spread, worker_id},
};

#[derive(Debug, Args)]
pub struct Arguments {
    /// How many ids to print
    #[arg(short = 'n', long, env = "TALLYMARK_COUNT", default_value_t = 1, value_name = "N")]
    #[arg(value_parser = positive, allow_negative_numbers = true)]
    count: u64,
    #[command(flatten)]
    text: TextOptions,
    /// Use this many worker ids, which multiplies the ids per tick [default: 1]
    #[arg(long, env = "TALLYMARK_LANES", value_name = "K", allow_negative_numbers = true)]
    #[arg(value_parser = lanes)]
    lanes: Option<u16>,
    /// Start ticks at the sequence numbers below this power of two in turn, so that id % N is even
    #[arg(long, env = "TALLYMARK_SPREAD", value_name = "N", allow_negative_numbers = true)]
    #[arg(value_parser = spread)]
    spread: Option<u16>,
    /// Use exactly this worker id; you must keep it unique among hosts
    #[arg(long, env = "TALLYMARK_WORKER", value_name = "N", allow_negative_numbers = true)]
    #[arg(value_parser = worker_id)]
    worker: Option<u32>,
    /// Refuse a worker id that is not unique within this scope: host, subnet or global
    #[arg(long, env = "TALLYMARK_REQUIRE_SCOPE", value_name = "SCOPE")]
    require_scope: Option<Scope>,
    /// When the clock is behind the last id: lead it, or wait for it with never-lead, for 5s or as in
    /// never-lead:30s [default: lead; never-lead in a folder that Java uses]
    #[arg(long, env = "TALLYMARK_CLOCK_POLICY", value_name = "POLICY")]
    clock_policy: Option<String>,
    #[command(flatten)]
    source: SourceOptions,
    /// Use the worker ids that the server has for this address and user, as Java does. Ids repeat if
    /// another host has the same address and user
    #[arg(long, env = "TALLYMARK_TAKE_OVER", value_parser = BoolishValueParser::new())]
    take_over: bool,
}

enum Issuer {
    Generator(IdGenerator),
    Icicle(Icicle),
}

pub fn run(arguments: &Arguments, global: &Global, output: &mut Output) -> Result<(), Failure> {
    let format = arguments.text.format.unwrap_or_default();
    let mut issuer = match arguments.source.icicle[..] {
        [] => Issuer::Generator(generator(arguments, format, global)?),
        _ => Issuer::Icicle(icicle(arguments, format)?),
    };
    let mut progress = Progress::of_output("ids", Some(arguments.count));
    let mut left = arguments.count;
    while left > 0 {
        let ids = issuer.take(left)?;
        let count = ids.end - ids.start;
        print(ids, &issuer, format, output)?;
        left -= count;
        progress.add(count);
    }
    Ok(())
}

fn generator(arguments: &Arguments, format: Format, global: &Global) -> Result<IdGenerator, Error> {
    let mut builder = global.builder(arguments.text.ids.given());
    if let Some(policy) = &arguments.clock_policy {
        builder = builder.with_setting("clock_policy", policy)?;
    }
    builder
        .require_format(format)
        .with_some(arguments.text.utc_offset, Builder::utc_offset)
        .with_some(arguments.lanes, Builder::lanes)
        .with_some(arguments.spread, Builder::spread)
        .with_some(arguments.worker, Builder::worker)
        .with_some(arguments.source.lease.as_ref(), Builder::lease)
        .with_some(arguments.source.server.as_ref(), Builder::server)
        .take_over(arguments.take_over)
        .with_some(arguments.require_scope, Builder::require_scope)
        .on_warning(|warning| warn(warning))
        .build()
}

fn icicle(arguments: &Arguments, format: Format) -> Result<Icicle, Failure> {
    let is_for_a_generator =
        arguments.lanes.or(arguments.spread).is_some() || arguments.worker.is_some();
    if is_for_a_generator || arguments.source.lease.is_some() {
        return Err(Failure::bad_input(
            "--icicle cannot be combined with --lanes, --spread, --worker or --lease, or with their variables",
        ));
    }
    arguments.text.ids.warn_of_its_epoch();
    let layout = arguments.text.ids.given().unwrap_or(Layout::ICICLE);
    Codec::new(layout, Default::default()).check_format(format).map_err(Failure::bad_input)?;
    let icicle = Icicle::connect(&arguments.source.icicle)?.with_layout(layout)?;
    let nodes = icicle.nodes();
    if nodes.iter().any(|(_, shard)| shard.is_some()) {
        for (name, _) in nodes.iter().filter(|(_, shard)| shard.is_none()) {
            warn(format_args!("{name} does not answer, and is passed over"));
        }
    }
    Ok(icicle)
}

impl Issuer {
    fn take(&mut self, max: u64) -> Result<Range<u64>, Error> {
        Ok(match self {
            Self::Icicle(icicle) => icicle.next_batch(max)?.as_range(),
            Self::Generator(generator) => match generator.config().layout.spec().order {
                FieldOrder::WorkerThenSequence => generator.next_batch(max)?.as_range(),
                _ => generator.next_id().map(|id| id.get()..id.get() + 1)?,
            },
        })
    }
}

fn print(
    ids: Range<u64>,
    issuer: &Issuer,
    format: Format,
    output: &mut Output,
) -> Result<(), Failure> {
    if format == Format::Decimal && !output.is_json() {
        return output.numbers(ids);
    }
    let (layout, codec, scope) = match issuer {
        Issuer::Generator(ids) => (ids.config().layout, ids.codec(format)?, ids.scope()),
        Issuer::Icicle(ids) => {
            (ids.layout(), Codec::new(ids.layout(), Default::default()), Some(Scope::Global))
        }
    };
    for id in ids.map(Id::new) {
        let text = codec.encode(id, format).map_err(|error| Failure::Failed(error.to_string()))?;
        if output.is_json() {
            let parts = layout.decode(id).map_err(Failure::bad_input)?;
            let mut object = super::decode::json(&text, parts);
            object["scope"] = json!(scope.map(Scope::name));
            output.json_only(|| object)?;
        } else {
            output.line(text.as_bytes())?;
        }
    }
    Ok(())
}
