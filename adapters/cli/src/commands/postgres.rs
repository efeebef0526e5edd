use std::env;

use clap::{Args, Subcommand};
use tallymark::postgres::Schema;
use tallymark_pool::{PoolConfig, PoolConfigUpdate, PoolSnapshot, WorkerPool, WorkerUse};

use super::pool_init::{PoolOptions, PoolSummary};
use crate::{args::Global, failure::Failure, output::Output};

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Create the tables and the pool of worker ids, and print the pool
    Init(Box<Init>),
    /// Print the SQL that creates the tables, for your own migrations
    Sql {
        /// The schema to create them in [default: that of --store, or else tallymark]
        #[arg(long, value_name = "NAME")]
        schema: Option<String>,
    },
}

#[derive(Debug, Args)]
pub struct Init {
    /// The database, as postgres://USER@HOST/DATABASE [default: --store, or else TALLYMARK_LEASE]
    url: Option<String>,
    #[command(flatten)]
    pool: PoolOptions,
}

pub fn run(command: &Command, global: &Global, output: &mut Output) -> Result<(), Failure> {
    match command {
        Command::Init(arguments) => init(arguments, global, output),
        Command::Sql { schema } => {
            let url = global
                .store_url()
                .filter(|url| url.trim_start().to_lowercase().starts_with("postgres"));
            let schema = schema.as_deref().map(Schema::new).or_else(|| url.map(Schema::of_url));
            output.raw(schema.transpose()?.unwrap_or_default().sql().as_bytes())
        }
    }
}

fn init(
    Init { url, pool: options }: &Init,
    global: &Global,
    output: &mut Output,
) -> Result<(), Failure> {
    let lease = env::var("TALLYMARK_LEASE").ok().filter(|url| !url.is_empty());
    let url = url.as_deref().or(global.store_url()).or(lease.as_deref()).ok_or_else(|| {
        Failure::bad_input("give the database's URL, or set TALLYMARK_STORE or TALLYMARK_LEASE")
    })?;
    // Refuses the URL of any other kind of store.
    Schema::of_url(url)?;
    let update = PoolConfigUpdate {
        layout: options.ids.given(),
        leases: options.workers.clone(),
        lease_time: options.lease_time,
        // Meant for another database, it could move this pool onto that one's worker ids.
        only_if_unused: true,
        is_first: options.first,
        ..PoolConfigUpdate::default()
    };
    let pool = WorkerPool::of(&global.open_store_at(Some(url))?)?;
    summary(pool.init(&update, &options.left_out()?)?).print("the database", options, output)
}

fn summary(pool: PoolSnapshot) -> PoolSummary {
    let with = |state| pool.workers.iter().filter(move |it| it.state == state).map(|it| it.worker);
    let PoolConfig { layout, leases, lease_time, .. } = pool.config;
    PoolSummary {
        layout,
        workers: leases,
        left_out: with(WorkerUse::LeftOut).collect(),
        leased: with(WorkerUse::Leased).count() as u32,
        lease_time,
        lead_ms: pool.not_before.since(pool.now),
    }
}
