//! Who may do what.

use std::net::IpAddr;

use axum::http::{
    HeaderMap, Method, Request,
    header::{ACCEPT_LANGUAGE, AUTHORIZATION, HOST, ORIGIN, REFERER, USER_AGENT},
    uri::Authority,
};
use ipnet::IpNet;
use subtle::ConstantTimeEq;
use tallymark::{Error, ErrorKind};
use tallymark_wire::check_token;

use crate::{
    Settings,
    response::ApiError,
    routes::{Area, devices::authenticates_itself},
};

/// What a request may do. A batch or a transaction finds it in its extensions, since a read-only token may send reads.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub(crate) enum Access {
    Nothing,
    Read,
    Write,
}

pub(crate) struct Auth {
    tokens: Vec<(String, Access)>,
    allowed: Vec<IpNet>,
    /// It has no token, so only listening on loopback protects it. DNS rebinding can get round that.
    relies_on_loopback: bool,
}

impl Auth {
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        let invalid = |message: String| Error::new(ErrorKind::InvalidInput, message);
        let writing = settings.tokens.iter().map(|token| (token, Access::Write));
        let tokens = writing.chain(settings.read_tokens.iter().map(|token| (token, Access::Read)));
        let tokens = tokens.map(|(token, access)| Ok((check_token(token)?.to_owned(), access)));
        let tokens: Vec<_> = tokens.collect::<Result<_, Error>>()?;
        let network = |text: &String| {
            let one = || text.trim().parse::<IpAddr>().map(|address| address.to_canonical().into());
            let wrong =
                |_| invalid(format!("{text:?} is not an address or a network, such as 10.0.0.0/8"));
            text.trim().parse().or_else(|_| one()).map_err(wrong)
        };
        let allowed = settings.allow.iter().map(network).collect::<Result<_, _>>()?;
        let (address, relies_on_loopback) =
            (settings.listen.ip(), tokens.is_empty() && !settings.is_open);
        if relies_on_loopback && !address.to_canonical().is_loopback() {
            return Err(invalid(format!(
                "on {address} others can connect, so the server needs a token (TALLYMARK_TOKEN or \
                 TALLYMARK_READ_TOKEN), unless it is set to be open to everyone"
            )));
        } else if settings.is_open && !tokens.is_empty() {
            return Err(invalid(
                "a server that is open to everyone cannot also have a token".into(),
            ));
        } else if settings.read_tokens.iter().any(|token| settings.tokens.contains(token)) {
            return Err(invalid("the same token cannot be both read-only and read-write".into()));
        }
        Ok(Self { tokens, allowed, relies_on_loopback })
    }

    pub fn admit<B>(
        &self,
        request: &Request<B>,
        area: Area,
        peer: IpAddr,
    ) -> Result<Access, ApiError> {
        let (method, headers) = (request.method(), request.headers());
        let is_allocation =
            area == Area::Idworker && matches!(request.uri().path(), "/inc" | "/sync");
        let may_change = is_allocation || !matches!(*method, Method::GET | Method::HEAD);
        let is_browser = is_sent_by_a_page(headers)
            || (is_allocation || !may_change) && looks_like_a_browser(headers);
        if is_browser && may_change {
            return Err(ApiError::new("forbidden", "a browser may only read"));
        } else if is_browser && self.relies_on_loopback && !names_this_machine(headers) {
            let detail = "in a browser, use localhost or the address; or give the server a token";
            return Err(ApiError::new("forbidden", detail));
        } else if is_allocation && method != Method::GET {
            return Err(ApiError::new("method_not_allowed", "this route takes GET"));
        }
        let needed = match area {
            Area::Page | Area::Health => Access::Nothing,
            _ if authenticates_itself(request) => Access::Nothing,
            _ if area.takes_reads_by_post() => Access::Read,
            _ if may_change => Access::Write,
            _ => Access::Read,
        };
        let is_listed = |network: &IpNet| network.contains(&peer.to_canonical());
        let granted = match area {
            Area::Idworker if self.allowed.iter().any(is_listed) => Access::Write,
            Area::Idworker if !self.allowed.is_empty() => self.access_of(headers),
            _ if self.tokens.is_empty() => Access::Write,
            _ => self.access_of(headers),
        };
        match granted {
            _ if granted >= needed => Ok(granted),
            Access::Read => Err(read_only()),
            _ if area == Area::Idworker && !headers.contains_key(AUTHORIZATION) => {
                Err(ApiError::new(
                    "forbidden",
                    format!("{peer} is not in the server's list of allowed addresses"),
                ))
            }
            _ => Err(ApiError::new(
                "unauthorized",
                "the token is missing or wrong; set TALLYMARK_TOKEN",
            )),
        }
    }

    fn access_of(&self, headers: &HeaderMap) -> Access {
        let value = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok());
        let given = value.and_then(|value| value.split_once(' '));
        let given = given.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
        let given = given.map_or("", |(_, token)| token.trim()).as_bytes();
        let found = self.tokens.iter().find(|(token, _)| token.as_bytes().ct_eq(given).into());
        found.map_or(Access::Nothing, |&(_, access)| access)
    }
}

pub(crate) fn read_only() -> ApiError {
    ApiError::new("forbidden", "this token may only read")
}

/// A browser adds one of these headers to every request of a web page, except some GETs.
fn is_sent_by_a_page(headers: &HeaderMap) -> bool {
    headers.contains_key(ORIGIN) || headers.contains_key("sec-fetch-site")
}

/// An image on plain HTTP has neither of those. A page may set the language and, in some browsers,
/// the agent, but cannot remove them. Node's `fetch` has a language too, but always with a mode.
fn looks_like_a_browser(headers: &HeaderMap) -> bool {
    headers.contains_key(REFERER)
        || headers.get(USER_AGENT).is_some_and(|agent| agent.as_bytes().starts_with(b"Mozilla/"))
        || headers.contains_key(ACCEPT_LANGUAGE) && !headers.contains_key("sec-fetch-mode")
}

fn names_this_machine(headers: &HeaderMap) -> bool {
    let authority = headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    authority.is_some_and(|authority| {
        let host = authority.host();
        host.eq_ignore_ascii_case("localhost")
            || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
    })
}
