//! Whose a request is.

use std::{
    hash::{BuildHasher, RandomState},
    net::IpAddr,
    sync::Arc,
};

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
    Certificate, Role, Settings,
    access::{Rights, Roster},
    response::ApiError,
    routes::Area,
};

/// All that a reload replaces.
pub(crate) struct Auth {
    secrets: Vec<Secret>,
    hasher: RandomState,
    allowed: Vec<IpNet>,
    /// For callers who are let in with no token.
    unrestricted: Arc<Rights>,
    /// It has no token, so only listening on loopback protects it. DNS rebinding can get round that.
    relies_on_loopback: bool,
    pub certificate: Option<Certificate>,
}

struct Secret {
    /// A comparison in constant time is slow. This hash has a random key, so its timing tells nothing.
    hash: u64,
    text: String,
    rights: Arc<Rights>,
}

impl Auth {
    pub fn new(settings: &Settings) -> Result<Self, Error> {
        let hasher = RandomState::new();
        let secrets = secrets(settings, &hasher)?;
        let allowed = settings.allow.iter().map(|text| network(text)).collect::<Result<_, _>>()?;
        let (address, relies_on_loopback) =
            (settings.listen.ip(), secrets.is_empty() && !settings.is_open);
        if relies_on_loopback && !address.to_canonical().is_loopback() {
            return Err(invalid(format!(
                "on {address} others can connect, so the server needs a token (TALLYMARK_TOKEN or \
                 TALLYMARK_READ_TOKEN), unless it is set to be open to everyone"
            )));
        } else if settings.is_open && !secrets.is_empty() {
            return Err(invalid("a server that is open to everyone cannot also have a token"));
        }
        let (unrestricted, certificate) =
            (Rights::unnamed(Role::Administer), settings.certificate.clone());
        Ok(Self { secrets, hasher, allowed, unrestricted, relies_on_loopback, certificate })
    }

    /// The tokens whose request keys may be in doubt, each once.
    pub fn unsettled(&self) -> impl Iterator<Item = &Arc<Rights>> {
        let tokens = self.secrets.chunk_by(|a, b| Arc::ptr_eq(&a.rights, &b.rights));
        tokens.map(|secrets| &secrets[0].rights).filter(|it| it.may_change() && !it.is_settled())
    }

    /// Refuses what an emptied or half-written file would do, and a rename that leaves request keys behind.
    pub fn check_successor(&self, new: &Self) -> Result<(), Error> {
        let was_confined = |name| {
            self.secrets.iter().any(|it| it.rights.name() == Some(name) && it.rights.has_prefixes())
        };
        let unconfined = new.secrets.iter().filter(|it| !it.rights.has_prefixes());
        let widened = unconfined.filter_map(|it| it.rights.name()).find(|&it| was_confined(it));
        let renamed = new
            .secrets
            .iter()
            .filter(|it| it.rights.may_change() && !it.rights.is_settled())
            .find_map(|it| {
                let old = &self.secrets.iter().find(|old| old.text == it.text)?.rights;
                // Stating the keys is how a doubt about them is ended.
                let former =
                    (old.is_settled() || !it.rights.has_stated_keys()).then(|| old.key_space())?;
                it.rights.name().zip((former != it.rights.key_space()).then_some(former))
            });
        if let Some((name, former)) = renamed {
            Err(invalid(format!(
                "a secret of the token {name} has had other request keys, so a retry would apply \
                 twice; keep them with request_keys = {former:?}"
            )))
        } else if let Some(name) = widened {
            Err(invalid(format!(
                "a reload cannot open every name to the token {name}, which has prefixes; if the \
                 file is whole, restart the server"
            )))
        } else if new.secrets.is_empty() && !self.secrets.is_empty() {
            Err(invalid(
                "a reload cannot remove the last token, since anyone could then do anything",
            ))
        } else if new.certificate.is_some() != self.certificate.is_some() {
            Err(invalid("a reload cannot turn TLS on or off; restart the server"))
        } else {
            Ok(())
        }
    }

    /// The caller's rights, or `None` if the route needs no token.
    pub fn identify<B>(
        &self,
        request: &Request<B>,
        area: Area,
        needs_token: bool,
        peer: IpAddr,
    ) -> Result<Option<&Arc<Rights>>, ApiError> {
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
        } else if !needs_token {
            return Ok(None);
        }
        let is_listed = |network: &IpNet| network.contains(&peer.to_canonical());
        let rights = match area {
            Area::Idworker if self.allowed.iter().any(is_listed) => Some(&self.unrestricted),
            Area::Idworker if !self.allowed.is_empty() => self.rights_of(headers),
            _ if self.secrets.is_empty() => Some(&self.unrestricted),
            _ => self.rights_of(headers),
        };
        match rights {
            Some(rights) => Ok(Some(rights)),
            None if area == Area::Idworker && !headers.contains_key(AUTHORIZATION) => {
                Err(ApiError::new(
                    "forbidden",
                    format!("{peer} is not in the server's list of allowed addresses"),
                ))
            }
            None => Err(ApiError::new(
                "unauthorized",
                "the token is missing or wrong; set TALLYMARK_TOKEN",
            )),
        }
    }

    fn rights_of(&self, headers: &HeaderMap) -> Option<&Arc<Rights>> {
        let (scheme, given) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
        let given = scheme.eq_ignore_ascii_case("bearer").then_some(given.trim())?;
        let hash = self.hasher.hash_one(given);
        let is_it =
            |it: &&Secret| it.hash == hash && it.text.as_bytes().ct_eq(given.as_bytes()).into();
        self.secrets.iter().find(is_it).map(|secret| &secret.rights)
    }
}

fn secrets(settings: &Settings, hasher: &RandomState) -> Result<Vec<Secret>, Error> {
    let mut groups = vec![
        (&settings.tokens, Rights::unnamed(Role::Administer)),
        (&settings.read_tokens, Rights::unnamed(Role::Read)),
    ];
    let roster = Arc::new(Roster::of(settings));
    for token in &settings.named_tokens {
        let name = &token.name;
        if groups.iter().any(|(_, rights)| rights.name() == Some(name)) {
            return Err(invalid(format!("two tokens are named {name}")));
        } else if token.secrets.is_empty() {
            return Err(invalid(format!("the token {name} has no secret")));
        }
        groups.push((&token.secrets, Rights::of(token, roster.clone())));
    }
    let mut secrets = Vec::<Secret>::new();
    for (texts, rights) in groups {
        let earlier = secrets.len();
        for text in texts {
            let text = check_token(text)?;
            if let Some(other) = secrets[..earlier].iter().find(|other| other.text == text) {
                let other = other.rights.name().unwrap_or("that has no name");
                return Err(invalid(match rights.name() {
                    Some(name) => {
                        format!("the token {name} has the same secret as the token {other}")
                    }
                    None => "the same token cannot be both read-only and read-write".into(),
                }));
            }
            let (hash, rights) = (hasher.hash_one(text), rights.clone());
            secrets.push(Secret { hash, text: text.into(), rights });
        }
    }
    Ok(secrets)
}

/// Reads an address or a network of [`Settings::allow`].
#[doc(hidden)]
pub fn network(text: &str) -> Result<IpNet, Error> {
    let one = || text.trim().parse::<IpAddr>().map(|address| address.to_canonical().into());
    let wrong = |_| invalid(format!("{text:?} is not an address or a network, such as 10.0.0.0/8"));
    text.trim().parse().or_else(|_| one()).map_err(wrong)
}

fn invalid(message: impl ToString) -> Error {
    Error::new(ErrorKind::InvalidInput, message.to_string())
}

/// A browser adds one of these headers to every request of a web page, except some GETs.
fn is_sent_by_a_page(headers: &HeaderMap) -> bool {
    headers.contains_key(ORIGIN) || headers.contains_key("sec-fetch-site")
}

/// An image on plain HTTP has neither of those. A page may set the language and, in some browsers,
/// the agent, but cannot remove them, nor touch `Connection`.
fn looks_like_a_browser(headers: &HeaderMap) -> bool {
    let text = |name| headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()));
    let is_a_tool = |agent: &str| ["PowerShell/", "WinHttp"].iter().any(|it| agent.contains(it));
    let keeps_alive = text("connection").is_some_and(|it| it.eq_ignore_ascii_case("keep-alive"));
    // A runtime's `fetch` has the language `*`: Node's with a mode, and Deno's with no `Connection`.
    let has_language = text(ACCEPT_LANGUAGE.as_str()).is_some_and(|it| it != "*" || keeps_alive);
    headers.contains_key(REFERER)
        || text(USER_AGENT.as_str()).is_some_and(|it| it.starts_with("Mozilla/") && !is_a_tool(&it))
        || has_language && !headers.contains_key("sec-fetch-mode")
}

fn names_this_machine(headers: &HeaderMap) -> bool {
    let authority = headers.get(HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    authority.is_some_and(|authority| {
        let host = authority.host();
        host.eq_ignore_ascii_case("localhost")
            || host.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
    })
}
