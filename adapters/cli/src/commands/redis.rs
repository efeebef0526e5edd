use std::{ops::RangeInclusive, time::Duration};

use clap::{Args, Subcommand};
use serde_json::json;
use tallymark::{
    parse_duration,
    redis::{Icicle, Pool, PoolInfo, PoolSettings},
};

use crate::{
    args::LayoutOption,
    failure::{Failure, warn},
    output::Output,
    times::roughly,
    values::{worker_id, worker_range},
};

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Create the pool of worker ids, and print it; with --shard, also set up Icicle ids
    Init(Box<Init>),
    /// Print the Lua script that issues Icicle ids, for other languages
    Script,
}

/// Only the URL and the layout have variables. One for the shard id could give it to every node.
#[derive(Debug, Args)]
pub struct Init {
    /// The node, as redis://HOST:PORT
    #[arg(env = "TALLYMARK_LEASE", hide_env_values = true)]
    url: String,
    /// The node's Icicle shard id, from 0 to 1023, which no other node may have
    #[arg(long, value_name = "N", value_parser = worker_id, allow_negative_numbers = true)]
    shard: Option<u32>,
    #[command(flatten)]
    ids: LayoutOption,
    /// The worker ids to lease [default: the upper half of the layout's]
    #[arg(long, value_name = "FIRST-LAST", value_parser = worker_range)]
    workers: Option<RangeInclusive<u32>>,
    /// Never lease these worker ids
    #[arg(long, value_name = "N,...", value_delimiter = ',', value_parser = worker_id)]
    leave_out: Vec<u32>,
    /// Never lease this other Icicle node's shard id; can be repeated
    #[arg(long, value_name = "URL")]
    icicle: Vec<String>,
    /// How long a lease lasts unless it is renewed [default: 30s]
    #[arg(long, value_name = "T", value_parser = parse_duration)]
    lease_time: Option<Duration>,
    /// Declare that no earlier pool has live leases, so ids need not start ahead of the clock
    #[arg(long)]
    first: bool,
}

pub fn run(command: &Command, output: &mut Output) -> Result<(), Failure> {
    let Command::Init(init) = command else { return output.raw(Icicle::SCRIPT.as_bytes()) };
    let pool = Pool::at(&init.url)?;
    let mut settings = PoolSettings::default();
    (settings.layout, settings.workers) = (init.ids.given(), init.workers.clone());
    (settings.shard, settings.lease_time, settings.is_first) =
        (init.shard, init.lease_time, init.first);
    settings.leave_out = [init.leave_out.clone(), shards(&init.icicle)?].concat();

    let PoolInfo { layout, workers, left_out, leased, lease_time, not_before, now, .. } =
        pool.init(&settings)?;
    if not_before > now {
        let lead = roughly(not_before.since(now));
        warn(format_args!(
            "for {lead}, leased ids will lead the clock, to stay above the ids of any earlier pool \
             with the same or a shorter lease time"
        ));
    } else if init.first {
        warn(
            "keep --first out of scripts: if it runs again after Redis has lost its data, ids repeat",
        );
    }
    let (first, last, lease_ms) = (workers.start(), workers.end(), lease_time.as_millis() as u64);
    let listed = left_out.iter().map(u32::to_string).collect::<Vec<_>>().join(",");
    output.result(
        format_args!("layout={layout} workers={first}-{last} left_out={listed} leased={leased} lease_ms={lease_ms}"),
        || {
            let layout = layout.to_string();
            json!({ "layout": layout, "first": first, "last": last, "left_out": left_out, "leased": leased, "lease_ms": lease_ms })
        },
    )
}

fn shards(urls: &[String]) -> Result<Vec<u32>, Failure> {
    if urls.is_empty() {
        return Ok(Vec::new());
    }
    let known = |(name, shard): (String, Option<u32>)| {
        shard.ok_or_else(|| {
            Failure::Failed(format!("{name} does not answer; give its shard id with --leave-out"))
        })
    };
    Icicle::connect(urls)?.nodes().into_iter().map(known).collect()
}
