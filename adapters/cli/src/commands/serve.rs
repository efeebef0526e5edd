use std::{
    io,
    net::{IpAddr, Ipv4Addr, SocketAddr},
    ops::RangeInclusive,
    time::Duration,
};

use clap::{Args, builder::BoolishValueParser, value_parser};
use serde_json::json;
use tallymark::{ErrorKind, Layout, UtcOffset, parse_duration};
use tallymark_server::{Server, Settings};
use tracing::level_filters::LevelFilter;

use crate::{
    args::{Global, LayoutOption},
    failure::Failure,
    output::Output,
    values::{lanes, worker_range},
};

/// File descriptors kept for the store, and for connections that are being refused.
const SPARE_FILES: u64 = 128;
const SHORTEST_GOOD_TOKEN: usize = 16;

#[derive(Debug, Args)]
#[command(
    after_help = "On any address but loopback, the server needs TALLYMARK_TOKEN, TALLYMARK_READ_TOKEN or --no-auth. \
                        Separate several tokens with spaces. The pool keeps its settings from run to run."
)]
pub struct Arguments {
    /// The address to listen on, with or without a port [default: 127.0.0.1]
    #[arg(long, env = "TALLYMARK_LISTEN", value_name = "ADDR", value_parser = listen)]
    listen: Option<(IpAddr, Option<u16>)>,
    /// The port to listen on; 0 takes any free one [default: 18001]
    #[arg(long, env = "TALLYMARK_PORT", value_parser = port, allow_negative_numbers = true)]
    port: Option<Port>,
    /// A token that may only read
    #[arg(long, env = "TALLYMARK_READ_TOKEN", hide_env_values = true, value_name = "TOKEN")]
    read_token: Option<String>,
    /// Serve anyone who can connect, with no token
    #[arg(long, env = "TALLYMARK_NO_AUTH", value_parser = BoolishValueParser::new())]
    no_auth: bool,
    /// Who may use idworker's four routes with no token, like 10.0.0.0/8
    #[arg(long, env = "TALLYMARK_ALLOW", value_name = "NETWORK,...", value_delimiter = ',')]
    allow: Vec<String>,
    #[command(flatten)]
    ids: LayoutOption,
    /// Give out only these worker ids: the lower half permanently, the upper on lease [default: all]
    #[arg(long, env = "TALLYMARK_WORKERS", value_name = "FIRST-LAST", value_parser = two_or_more)]
    #[arg(conflicts_with_all = ["permanent_workers", "lease_workers"])]
    workers: Option<RangeInclusive<u32>>,
    /// The worker ids to give out permanently
    #[arg(long, env = "TALLYMARK_PERMANENT_WORKERS", value_name = "FIRST-LAST", value_parser = worker_range)]
    permanent_workers: Option<RangeInclusive<u32>>,
    /// The worker ids to lease
    #[arg(long, env = "TALLYMARK_LEASE_WORKERS", value_name = "FIRST-LAST", value_parser = worker_range)]
    lease_workers: Option<RangeInclusive<u32>>,
    /// How long a lease lasts unless it is renewed [default: 30s]
    #[arg(long, env = "TALLYMARK_LEASE_TIME", value_name = "T", value_parser = parse_duration)]
    lease_time: Option<Duration>,
    // No variable: if it were left set, a restart on an empty store would repeat ids.
    /// Declare that no earlier pool has live leases, so a new pool's ids need not start ahead of the clock
    #[arg(long)]
    first: bool,
    /// How many worker ids of each range one owner (an address and user) may have [default: half of the range]
    #[arg(long, env = "TALLYMARK_MAX_PER_OWNER", value_name = "N", value_parser = value_parser!(u32).range(1..))]
    max_per_owner: Option<u32>,
    /// Lease this many worker ids for the server's own ids, which multiplies their rate [default: 1]
    #[arg(long, env = "TALLYMARK_LANES", value_name = "K", value_parser = lanes, allow_negative_numbers = true)]
    lanes: Option<u16>,
    /// The UTC offset of Sids [default: the pool's, or +00:00]
    #[arg(long, env = "TALLYMARK_UTC_OFFSET", allow_hyphen_values = true, value_name = "+HH:MM")]
    utc_offset: Option<UtcOffset>,
    /// Refuse connections beyond this many [default: 2048]
    #[arg(long, env = "TALLYMARK_MAX_CONNECTIONS", value_name = "N", value_parser = value_parser!(u32).range(1..))]
    max_connections: Option<u32>,
    /// error, warn, info, or debug, which logs each request
    #[arg(long, env = "TALLYMARK_LOG_LEVEL", value_name = "LEVEL", default_value = "info")]
    log_level: LevelFilter,
}

#[derive(Clone, Copy, Debug)]
struct Port(Option<u16>);

pub fn run(arguments: &Arguments, global: &Global, output: &mut Output) -> Result<(), Failure> {
    let logs = tracing_subscriber::fmt().json().flatten_event(true).with_target(false);
    logs.with_max_level(arguments.log_level)
        .with_writer(io::stderr)
        .log_internal_errors(false)
        .init();
    let (settings, store) = (settings(arguments, global)?, global.open_store()?);
    store.folder().inspect(|folder| super::doctor::log_store_folder(folder));
    let has_token = !settings.tokens.is_empty() || !settings.read_tokens.is_empty();
    let is_unprotected =
        !has_token && !settings.is_open && !settings.listen.ip().to_canonical().is_loopback();
    let failed = |why: io::Error| Failure::Failed(format!("cannot start: {why}"));
    let runtime = tokio::runtime::Runtime::new().map_err(failed)?;
    let served = runtime.block_on(async {
        // Set up first, so that any signal after the address is printed shuts down cleanly.
        let shutdown = shutdown_signal().map_err(failed)?;
        let server = Server::bind(store, settings).await.map_err(|error| match error.kind() {
            ErrorKind::InvalidInput if is_unprotected => {
                Failure::bad_input(format!("{error}; --no-auth opens it to everyone"))
            }
            _ => error.into(),
        })?;
        let url = format!("http://{}", server.address());
        // The server runs even if standard output is closed.
        let _ = output.result(&url, || json!({ "url": url })).and_then(|()| output.flush());
        server.run(shutdown).await;
        Ok(())
    });
    // Do not wait for calls to a store that is down.
    runtime.shutdown_timeout(Duration::from_secs(1));
    served
}

fn settings(arguments: &Arguments, global: &Global) -> Result<Settings, Failure> {
    let mut settings = Settings::default();
    let (address, port_in_address) = arguments.listen.unwrap_or((settings.listen.ip(), None));
    let port = arguments.port.and_then(|port| port.0);
    if port.zip(port_in_address).is_some_and(|(one, other)| one != other) {
        return Err(Failure::bad_input("--listen and --port give different ports"));
    }
    settings.listen = (address, port.or(port_in_address).unwrap_or(settings.listen.port())).into();

    [settings.tokens, settings.read_tokens] = [&global.token, &arguments.read_token].map(tokens);
    if settings.tokens.iter().chain(&settings.read_tokens).any(|it| it.len() < SHORTEST_GOOD_TOKEN)
    {
        tracing::warn!("a token of under {SHORTEST_GOOD_TOKEN} characters can be guessed");
    }
    if arguments.no_auth && (global.token.is_some() || arguments.read_token.is_some()) {
        return Err(Failure::bad_input(
            "--no-auth cannot be combined with --token, --read-token or their variables",
        ));
    }
    (settings.is_open, settings.allow) = (arguments.no_auth, arguments.allow.clone());

    settings.layout = arguments.ids.given();
    settings.permanent_workers = arguments.permanent_workers.clone();
    settings.lease_workers = arguments.lease_workers.clone();
    if let Some((first, last)) = arguments.workers.clone().map(RangeInclusive::into_inner) {
        // idworker's Java client can use worker id 0 without asking for it.
        let skips_zero =
            settings.layout.is_none_or(|layout| layout == Layout::IDWORKER) && last > 1;
        let (lowest, half) = (first.max(skips_zero.into()), first + (last - first).div_ceil(2));
        let half = half.max(lowest + 1);
        (settings.permanent_workers, settings.lease_workers) =
            (Some(lowest..=half - 1), Some(half..=last));
    }
    (settings.lease_time, settings.max_per_owner) = (arguments.lease_time, arguments.max_per_owner);
    settings.is_first = arguments.first;
    if arguments.first {
        tracing::warn!(
            "keep --first out of scripts: if it runs again on an empty store, ids repeat"
        );
    }
    (settings.lanes, settings.utc_offset) =
        (arguments.lanes.unwrap_or(settings.lanes), arguments.utc_offset);
    settings.max_connections =
        connections_that_fit(arguments.max_connections.unwrap_or(settings.max_connections));
    Ok(settings)
}

/// Text that is all spaces stays one token, to be refused: it must not turn the check off.
fn tokens(text: &Option<String>) -> Vec<String> {
    let split: Vec<String> =
        text.iter().flat_map(|text| text.split_whitespace()).map(Into::into).collect();
    if split.is_empty() { text.iter().cloned().collect() } else { split }
}

/// Clients must never take the last file descriptors, which the store needs.
fn connections_that_fit(wanted: u32) -> u32 {
    let needed = u64::from(wanted) + SPARE_FILES;
    let files = rlimit::increase_nofile_limit(needed).unwrap_or(needed).min(needed);
    let most = files.saturating_sub(SPARE_FILES).max(1) as u32;
    if most < wanted {
        tracing::warn!(
            files,
            connections = most,
            "the limit on open files lowers the limit on connections"
        );
    }
    most
}

#[cfg(unix)]
fn shutdown_signal() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

#[cfg(not(unix))]
fn shutdown_signal() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { _ = interrupt.recv().await })
}

fn listen(text: &str) -> Result<(IpAddr, Option<u16>), String> {
    let text = text.trim().replace("localhost", &Ipv4Addr::LOCALHOST.to_string());
    let with_port = text.parse::<SocketAddr>().map(|address| (address.ip(), Some(address.port())));
    let without = |_| text.trim_matches(['[', ']']).parse().map(|address| (address, None));
    with_port
        .or_else(without)
        .map_err(|_| "expected an address like 0.0.0.0, 10.0.0.7:18001 or [::]".into())
}

fn port(text: &str) -> Result<Port, String> {
    // Kubernetes sets TALLYMARK_PORT to such a URL if a service is called tallymark.
    if text.starts_with("tcp://") {
        return Ok(Port(None));
    }
    text.trim()
        .parse()
        .map(|port| Port(Some(port)))
        .map_err(|_| "expected a port from 0 to 65535".into())
}

fn two_or_more(text: &str) -> Result<RangeInclusive<u32>, String> {
    let range = worker_range(text)?;
    let has_both_halves = range.start() < range.end();
    has_both_halves.then_some(range).ok_or("expected a range of at least two, like 100-199".into())
}
