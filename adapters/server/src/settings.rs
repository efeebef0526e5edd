use std::{
    fmt,
    net::{Ipv4Addr, SocketAddr},
    ops::RangeInclusive,
    time::Duration,
};

use tallymark::{Layout, UtcOffset};

use crate::{Certificate, NamedToken};

/// How a [`Server`](crate::Server) runs. A setting of the pool that is left out stays as the store has it.
#[derive(Clone)]
#[non_exhaustive]
pub struct Settings {
    /// Where to listen. Default: 127.0.0.1:18001. Anywhere but loopback needs a token, or `is_open`.
    pub listen: SocketAddr,
    /// Tokens that allow everything.
    pub tokens: Vec<String>,
    /// Tokens that allow only reading.
    pub read_tokens: Vec<String>,
    /// Tokens with a name, a role and prefixes.
    pub named_tokens: Vec<NamedToken>,
    /// With one, the server speaks only TLS.
    pub certificate: Option<Certificate>,
    /// Serves anyone who can connect, with no token.
    pub is_open: bool,
    /// Addresses and networks, like `10.0.0.0/8`, that may use idworker's routes with no token. Once
    /// there are any, others need a token for those.
    pub allow: Vec<String>,
    /// The layout of the ids. Default: `idworker`. It cannot change once the pool has been used.
    pub layout: Option<Layout>,
    /// Where permanent worker ids come from. Default: the lower half of the layout's.
    pub permanent_workers: Option<RangeInclusive<u32>>,
    /// Where leases come from. Default: the upper half.
    pub lease_workers: Option<RangeInclusive<u32>>,
    /// How long a lease lasts unless it is renewed. Default: 30 seconds.
    pub lease_time: Option<Duration>,
    /// Set it only if no earlier pool for these ids has live leases. Without it, the leases of a pool
    /// that the server creates begin one lease time ahead of the clock, above any that a lost pool granted.
    pub is_first: bool,
    /// How many worker ids one `ipu` may have of each range. Default: half of it.
    pub max_per_owner: Option<u32>,
    /// How many worker ids the server leases for the ids that it makes itself. Default: 1.
    pub lanes: u16,
    /// The offset of Sids. Default: the pool's, or else UTC.
    pub utc_offset: Option<UtcOffset>,
    /// How many connections may be open at once. Default: 2,048.
    pub max_connections: u32,
    /// How long a connection may be idle, rounded up to seconds. Default: 60 seconds.
    pub idle_timeout: Duration,
    /// How long it goes on serving at a shutdown, while `/readyz` sends load balancers elsewhere. Default: none.
    pub drain_time: Duration,
    /// The stocks whose levels `/metrics` shows.
    pub metric_stocks: Vec<String>,
    /// It also shows those whose names begin with one of these.
    pub metric_stock_prefixes: Vec<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 18001).into(),
            tokens: Vec::new(),
            read_tokens: Vec::new(),
            named_tokens: Vec::new(),
            certificate: None,
            is_open: false,
            allow: Vec::new(),
            layout: None,
            permanent_workers: None,
            lease_workers: None,
            lease_time: None,
            is_first: false,
            max_per_owner: None,
            lanes: 1,
            utc_offset: None,
            max_connections: 2048,
            idle_timeout: Duration::from_secs(60),
            drain_time: Duration::ZERO,
            metric_stocks: Vec::new(),
            metric_stock_prefixes: Vec::new(),
        }
    }
}

impl fmt::Debug for Settings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Settings").field("listen", &self.listen).finish_non_exhaustive()
    }
}
