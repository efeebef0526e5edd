//! The URL of a server. No part of a bad one is echoed, as it may have its token anywhere.

use std::{fmt, path::PathBuf, time::Duration};

use percent_encoding::percent_decode_str;
use reqwest::{Url, header::HeaderValue};
use tallymark_std::{Error, ErrorKind, parse_duration};

#[derive(Debug)]
pub(crate) struct Address {
    /// With no token, query or final slash.
    pub base: String,
    pub authorization: Option<HeaderValue>,
    pub timeout: Duration,
    /// A PEM file of the authority.
    #[cfg_attr(not(feature = "tls"), expect(dead_code))]
    pub ca: Option<PathBuf>,
}

/// Whether a URL names a server, rather than another kind of store or pool.
pub fn is_http_url(url: &str) -> bool {
    let scheme = url.trim_start().split(':').next().unwrap_or_default();
    ["http", "https"].iter().any(|known| scheme.eq_ignore_ascii_case(known))
}

impl Address {
    /// A token in the URL wins over `token`.
    pub fn parse(url: &str, token: Option<&str>) -> Result<Self, Error> {
        if !is_http_url(url) || !url.contains("://") {
            return Err(invalid("it must begin with http:// or https://"));
        }
        let mut url = Url::parse(url.trim()).map_err(invalid)?;
        if url.path().contains('@') || url.fragment().is_some() {
            return Err(invalid("write / ? # in a token as %2F %3F %23"));
        }
        let own = url.password().or(Some(url.username()).filter(|user| !user.is_empty()));
        let own = own.map(|own| percent_decode_str(own).decode_utf8_lossy());
        let authorization = own.as_deref().or(token).map(bearer).transpose()?;
        let (mut timeout, mut ca) = (Duration::from_secs(5), None);
        for (name, value) in url.query_pairs() {
            match &*name {
                "timeout" => {
                    let sensible = Duration::from_millis(10)..=Duration::from_secs(600);
                    let given = parse_duration(&value).ok().filter(|it| sensible.contains(it));
                    timeout =
                        given.ok_or_else(|| invalid("its timeout must be from 10ms to 10m"))?;
                }
                "ca" if url.scheme() == "https" => ca = Some(PathBuf::from(&*value)),
                _ => return Err(invalid("its only options are timeout and, with https, ca")),
            }
        }
        if url.scheme() == "https" && !cfg!(feature = "tls") {
            return Err(invalid("this build has no TLS; turn on tallymark's tls feature"));
        }
        url.set_query(None);
        // These fail only for a URL without a host.
        let _ = (url.set_username(""), url.set_password(None));
        Ok(Self { base: url.as_str().trim_end_matches('/').into(), authorization, timeout, ca })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.base)
    }
}

fn bearer(token: &str) -> Result<HeaderValue, Error> {
    let token = tallymark_wire::check_token(token)?;
    let mut value = HeaderValue::try_from(format!("Bearer {token}")).map_err(invalid)?;
    value.set_sensitive(true);
    Ok(value)
}

fn invalid(why: impl fmt::Display) -> Error {
    Error::new(ErrorKind::InvalidInput, format!("bad server URL: {why}"))
}
