//! What `postgres init` and `redis init` share.

use std::{ops::RangeInclusive, time::Duration};

use clap::Args;
use serde_json::json;
use tallymark::{Layout, parse_duration, redis::Icicle};

use crate::{
    args::LayoutOption,
    failure::{Failure, warn},
    output::Output,
    times::roughly,
    values::{worker_id, worker_range},
};

#[derive(Debug, Args)]
pub struct PoolOptions {
    #[command(flatten)]
    pub ids: LayoutOption,
    /// The worker ids to lease [default: the upper half of the layout's]
    #[arg(long, value_name = "FIRST-LAST", value_parser = worker_range)]
    pub workers: Option<RangeInclusive<u32>>,
    /// Never lease these worker ids
    #[arg(long, value_name = "N,...", value_delimiter = ',', value_parser = worker_id)]
    leave_out: Vec<u32>,
    /// Never lease this Icicle node's shard id; can be repeated
    #[arg(long, value_name = "URL")]
    icicle: Vec<String>,
    /// How long a lease lasts unless it is renewed [default: 30s]
    #[arg(long, value_name = "T", value_parser = parse_duration)]
    pub lease_time: Option<Duration>,
    /// Declare that no earlier pool has live leases, so ids need not start ahead of the clock
    #[arg(long)]
    pub first: bool,
}

pub struct PoolSummary {
    pub layout: Layout,
    pub workers: RangeInclusive<u32>,
    pub left_out: Vec<u32>,
    pub leased: u32,
    pub lease_time: Duration,
    /// How far ahead of the pool's clock new leases begin.
    pub lead_ms: u64,
}

impl PoolOptions {
    pub fn left_out(&self) -> Result<Vec<u32>, Failure> {
        Ok([self.leave_out.clone(), shards(&self.icicle)?].concat())
    }
}

impl PoolSummary {
    pub fn print(
        self,
        database: &str,
        options: &PoolOptions,
        output: &mut Output,
    ) -> Result<(), Failure> {
        options.ids.warn_of_its_epoch();
        let Self { layout, workers, left_out, leased, lease_time, lead_ms } = self;
        if lead_ms > 0 {
            warn(format_args!(
                "for {}, leased ids will lead the clock, to stay above the ids of any earlier pool \
                 with the same or a shorter lease time",
                roughly(lead_ms)
            ));
        } else if options.first {
            warn(format_args!(
                "keep --first out of scripts: if it runs again after {database} has lost its data, ids repeat"
            ));
        }
        let (first, last, lease_ms) =
            (workers.start(), workers.end(), lease_time.as_millis() as u64);
        let listed = left_out.iter().map(u32::to_string).collect::<Vec<_>>().join(",");
        output.result(
            format_args!("layout={layout} workers={first}-{last} left_out={listed} leased={leased} lease_ms={lease_ms}"),
            || {
                let layout = layout.to_string();
                json!({ "layout": layout, "first": first, "last": last, "left_out": left_out, "leased": leased, "lease_ms": lease_ms })
            },
        )
    }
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
