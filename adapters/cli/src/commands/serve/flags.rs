//! The options of `serve`, and the server's settings that they make.

use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr},
    ops::RangeInclusive,
    path::PathBuf,
    time::Duration,
};

use clap::{Args, builder::BoolishValueParser, value_parser};
use tallymark::{Layout, UtcOffset, parse_duration};
use tallymark_server::Settings;
use tracing::level_filters::LevelFilter;

use crate::{
    args::{Global, LayoutOption},
    failure::Failure,
    values::{lanes, worker_range},
};

const LONGEST_TIMEOUT: Duration = Duration::from_hours(24);

#[derive(Clone, Debug, Default, Args)]
#[command(
    after_help = "On any address but loopback, the server needs TALLYMARK_TOKEN, TALLYMARK_READ_TOKEN, a token in --config, or --no-auth. \
                        Separate several tokens with spaces. The pool keeps its settings from run to run."
)]
pub struct Arguments {
    /// A TOML file with named tokens, and any of these options; SIGHUP reloads its tokens
    #[arg(long, env = "TALLYMARK_CONFIG", value_name = "FILE")]
    pub(super) config: Option<PathBuf>,
    /// The address to listen on, with or without a port [default: 127.0.0.1]
    #[arg(long, env = "TALLYMARK_LISTEN", value_name = "ADDR", value_parser = listen)]
    pub(super) listen: Option<(IpAddr, Option<u16>)>,
    /// The port to listen on; 0 takes any free one [default: 18001]
    #[arg(long, env = "TALLYMARK_PORT", value_parser = port, allow_negative_numbers = true)]
    pub(super) port: Option<Port>,
    /// A token that may only read
    #[arg(long, env = "TALLYMARK_READ_TOKEN", hide_env_values = true, value_name = "TOKEN")]
    pub(super) read_token: Option<String>,
    /// Serve anyone who can connect, with no token
    #[arg(long, env = "TALLYMARK_NO_AUTH", value_parser = BoolishValueParser::new())]
    pub(super) no_auth: bool,
    /// Who may use idworker's four routes with no token, like 10.0.0.0/8
    #[arg(long, env = "TALLYMARK_ALLOW", value_name = "NETWORK,...", value_delimiter = ',')]
    pub(super) allow: Vec<String>,
    /// Speak TLS, with this chain of certificates in PEM; SIGHUP reloads it
    #[arg(long, env = "TALLYMARK_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    pub(super) tls_cert: Option<PathBuf>,
    /// The private key of --tls-cert, in PEM
    #[arg(
        long,
        env = "TALLYMARK_TLS_KEY",
        value_name = "FILE",
        requires = "tls_cert",
        hide_env_values = true
    )]
    pub(super) tls_key: Option<PathBuf>,
    #[command(flatten)]
    pub(super) ids: LayoutOption,
    /// Give out only these worker ids: the lower half permanently, the upper on lease [default: all]
    #[arg(long, env = "TALLYMARK_WORKERS", value_name = "FIRST-LAST", value_parser = two_or_more)]
    #[arg(conflicts_with_all = ["permanent_workers", "lease_workers"])]
    pub(super) workers: Option<RangeInclusive<u32>>,
    /// The worker ids to give out permanently
    #[arg(long, env = "TALLYMARK_PERMANENT_WORKERS", value_name = "FIRST-LAST", value_parser = worker_range)]
    pub(super) permanent_workers: Option<RangeInclusive<u32>>,
    /// The worker ids to lease
    #[arg(long, env = "TALLYMARK_LEASE_WORKERS", value_name = "FIRST-LAST", value_parser = worker_range)]
    pub(super) lease_workers: Option<RangeInclusive<u32>>,
    /// How long a lease lasts unless it is renewed [default: 30s]
    #[arg(long, env = "TALLYMARK_LEASE_TIME", value_name = "T", value_parser = parse_duration)]
    pub(super) lease_time: Option<Duration>,
    // No variable: if it were left set, a restart on an empty store would repeat ids.
    /// Declare that no earlier pool has live leases, so a new pool's ids need not start ahead of the clock
    #[arg(long)]
    pub(super) first: bool,
    /// How many worker ids of each range one owner (an address and user) may have [default: half of the range]
    #[arg(long, env = "TALLYMARK_MAX_PER_OWNER", value_name = "N", value_parser = value_parser!(u32).range(1..))]
    pub(super) max_per_owner: Option<u32>,
    /// Lease this many worker ids for the server's own ids, which multiplies their rate [default: 1]
    #[arg(long, env = "TALLYMARK_LANES", value_name = "K", value_parser = lanes, allow_negative_numbers = true)]
    pub(super) lanes: Option<u16>,
    /// The UTC offset of Sids [default: the pool's, or +00:00]
    #[arg(long, env = "TALLYMARK_UTC_OFFSET", allow_hyphen_values = true, value_name = "+HH:MM")]
    pub(super) utc_offset: Option<UtcOffset>,
    /// Refuse connections beyond this many [default: 2048]
    #[arg(long, env = "TALLYMARK_MAX_CONNECTIONS", value_name = "N", value_parser = value_parser!(u32).range(1..))]
    pub(super) max_connections: Option<u32>,
    /// Close a connection that is idle for this long; keep it above a load balancer's own [default: 60s]
    #[arg(long, env = "TALLYMARK_IDLE_TIMEOUT", value_name = "T", value_parser = idle_timeout)]
    pub(super) idle_timeout: Option<Duration>,
    /// After SIGTERM, go on serving for this long while /readyz is 503 [default: 0s]
    #[arg(long, env = "TALLYMARK_DRAIN_TIME", value_name = "T", value_parser = drain_time)]
    pub(super) drain_time: Option<Duration>,
    /// error, warn, info, or debug, which logs each request [default: info]
    #[arg(long, env = "TALLYMARK_LOG_LEVEL", value_name = "LEVEL")]
    pub(super) log_level: Option<LevelFilter>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Port(pub Option<u16>);

impl Arguments {
    /// Takes from the file what neither a flag nor a variable gives.
    pub(super) fn or(mut self, mut file: Self) -> Self {
        let ports = (self.port.and_then(|it| it.0), self.listen.and_then(|it| it.1));
        if ports != (None, None) {
            file.listen = file.listen.map(|(address, _)| (address, None));
        } else {
            self.port = file.port;
        }
        if [&self.workers, &self.permanent_workers, &self.lease_workers] == [&None; 3] {
            (self.workers, self.permanent_workers, self.lease_workers) =
                (file.workers, file.permanent_workers, file.lease_workers);
        }
        Self {
            listen: self.listen.or(file.listen),
            no_auth: self.no_auth || file.no_auth,
            allow: if self.allow.is_empty() { file.allow } else { self.allow },
            ids: LayoutOption { layout: self.ids.layout.or(file.ids.layout) },
            lease_time: self.lease_time.or(file.lease_time),
            max_per_owner: self.max_per_owner.or(file.max_per_owner),
            lanes: self.lanes.or(file.lanes),
            utc_offset: self.utc_offset.or(file.utc_offset),
            max_connections: self.max_connections.or(file.max_connections),
            idle_timeout: self.idle_timeout.or(file.idle_timeout),
            drain_time: self.drain_time.or(file.drain_time),
            log_level: self.log_level.or(file.log_level),
            ..self
        }
    }
}

/// Adds the options to what only a file can give.
pub(super) fn settings(
    mut settings: Settings,
    arguments: &Arguments,
    global: &Global,
) -> Result<Settings, Failure> {
    let (address, port_in_address) = arguments.listen.unwrap_or((settings.listen.ip(), None));
    let port = arguments.port.and_then(|port| port.0);
    if port.zip(port_in_address).is_some_and(|(one, other)| one != other) {
        return Err(Failure::bad_input("--listen and --port give different ports"));
    }
    settings.listen = (address, port.or(port_in_address).unwrap_or(settings.listen.port())).into();

    [settings.tokens, settings.read_tokens] = [&global.token, &arguments.read_token].map(tokens);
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
    (settings.lanes, settings.utc_offset) =
        (arguments.lanes.unwrap_or(settings.lanes), arguments.utc_offset);
    settings.max_connections = arguments.max_connections.unwrap_or(settings.max_connections);
    settings.idle_timeout = arguments.idle_timeout.unwrap_or(settings.idle_timeout);
    settings.drain_time = arguments.drain_time.unwrap_or(settings.drain_time);
    Ok(settings)
}

/// Text that is all spaces stays one token, to be refused: it must not turn the check off.
fn tokens(text: &Option<String>) -> Vec<String> {
    let split: Vec<String> =
        text.iter().flat_map(|text| text.split_whitespace()).map(Into::into).collect();
    if split.is_empty() { text.iter().cloned().collect() } else { split }
}

pub(super) fn listen(text: &str) -> Result<(IpAddr, Option<u16>), String> {
    let text = text.trim().replace("localhost", &Ipv4Addr::LOCALHOST.to_string());
    let with_port = text.parse::<SocketAddr>().map(|address| (address.ip(), Some(address.port())));
    let without = |_| text.trim_matches(['[', ']']).parse().map(|address| (address, None));
    with_port
        .or_else(without)
        .map_err(|_| "expected an address like 0.0.0.0, 10.0.0.7:18001 or [::]".into())
}

pub(super) fn port(text: &str) -> Result<Port, String> {
    // Kubernetes sets TALLYMARK_PORT to such a URL if a service is called tallymark.
    if text.starts_with("tcp://") {
        return Ok(Port(None));
    }
    text.trim()
        .parse()
        .map(|port| Port(Some(port)))
        .map_err(|_| "expected a port from 0 to 65535".into())
}

pub(super) fn two_or_more(text: &str) -> Result<RangeInclusive<u32>, String> {
    let range = worker_range(text)?;
    let has_both_halves = range.start() < range.end();
    has_both_halves.then_some(range).ok_or("expected a range of at least two, like 100-199".into())
}

pub(super) fn idle_timeout(text: &str) -> Result<Duration, String> {
    time_from(Duration::from_secs(1), text)
}

pub(super) fn drain_time(text: &str) -> Result<Duration, String> {
    time_from(Duration::ZERO, text)
}

fn time_from(least: Duration, text: &str) -> Result<Duration, String> {
    let time = parse_duration(text).map_err(|why| why.to_string())?;
    let fits = (least..=LONGEST_TIMEOUT).contains(&time);
    fits.then_some(time).ok_or(format!("expected a time from {}s to 24h", least.as_secs()))
}
