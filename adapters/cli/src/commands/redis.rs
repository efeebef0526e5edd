use clap::{Args, Subcommand};
use tallymark::redis::{Icicle, Pool, PoolInfo, PoolSettings};

use super::pool_init::{PoolOptions, PoolSummary};
use crate::{failure::Failure, output::Output, values::worker_id};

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
    pool: PoolOptions,
}

pub fn run(command: &Command, output: &mut Output) -> Result<(), Failure> {
    let Command::Init(init) = command else { return output.raw(Icicle::SCRIPT.as_bytes()) };
    let (pool, options) = (Pool::at(&init.url)?, &init.pool);
    let mut settings = PoolSettings::default();
    (settings.layout, settings.workers) = (options.ids.given(), options.workers.clone());
    (settings.shard, settings.lease_time, settings.is_first) =
        (init.shard, options.lease_time, options.first);
    settings.leave_out = options.left_out()?;

    let PoolInfo { layout, workers, left_out, leased, lease_time, not_before, now, .. } =
        pool.init(&settings)?;
    let lead_ms = not_before.since(now);
    PoolSummary { layout, workers, left_out, leased, lease_time, lead_ms }
        .print("Redis", options, output)
}
