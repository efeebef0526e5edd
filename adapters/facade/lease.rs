//! Joins a generator to the pool that a URL names.

use tallymark_std::Setup;

use crate::{Config, Error, Layout, UtcOffset};

/// Each kind of pool that this build has.
#[derive(Clone)]
pub(crate) enum Pool {
    #[cfg(feature = "redis")]
    Redis(tallymark_redis::Pool),
    #[cfg(feature = "http")]
    Server(tallymark_http::Client),
}

#[cfg_attr(
    not(all(feature = "redis", feature = "http")),
    allow(unused_variables, unreachable_code)
)]
impl Pool {
    pub fn at(url: &str, token: Option<&str>) -> Result<Self, Error> {
        if is_server(url) {
            #[cfg(feature = "http")]
            return tallymark_http::Client::new(url, token).map(Self::Server);
            #[cfg(not(feature = "http"))]
            return Err(no_feature("HTTP client", "http"));
        }
        #[cfg(feature = "redis")]
        return tallymark_redis::Pool::at(url).map(Self::Redis);
        #[cfg(not(feature = "redis"))]
        return Err(no_feature("Redis", "redis"));
    }

    /// The pool's, which must be the `given` one.
    pub fn layout(&self, given: Option<Layout>) -> Result<Layout, Error> {
        let layout: Layout = match *self {
            #[cfg(feature = "redis")]
            Self::Redis(ref pool) => pool.layout()?,
            #[cfg(feature = "http")]
            Self::Server(ref client) => client.layout()?,
        };
        tallymark_std::adapter::pool::check_layout(layout, given)
    }

    pub fn setup(self, config: Config, offset: UtcOffset) -> Setup {
        let mut setup: Setup = match self.clone() {
            #[cfg(feature = "redis")]
            Self::Redis(pool) => Setup::new(config, move || pool.lease()),
            #[cfg(feature = "http")]
            Self::Server(client) => Setup::new(config, move || {
                tallymark_std::adapter::Leases::new(Box::new(client.clone()))
            }),
        };
        setup.check_sids = Some(std::sync::Arc::new(move || match self {
            #[cfg(feature = "redis")]
            Self::Redis(ref pool) => pool.admit_sids(offset),
            #[cfg(feature = "http")]
            Self::Server(ref client) => client.admit_sids(offset),
        }));
        setup
    }
}

pub(crate) fn is_server(url: &str) -> bool {
    url.trim_start().get(..4).is_some_and(|start| start.eq_ignore_ascii_case("http"))
}

#[cfg(not(all(feature = "redis", feature = "http")))]
pub(crate) fn no_feature(what: &str, feature: &str) -> Error {
    let message = format!("this build has no {what}; turn on tallymark's {feature} feature");
    Error::new(crate::ErrorKind::InvalidInput, message)
}
