use std::{fmt, str::FromStr};

use tallymark::{Error, ErrorKind, Name};
use tallymark_wire::check_token;

use super::{
    identity::BACKUP,
    keys::{NAMED, SHARED},
    operations, routes,
};

const LONGEST_NAME: usize = 64;
const SHORTEST_SECRET: usize = 16;

/// What a [`NamedToken`] may do. Each role includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Role {
    /// It may read `/metrics`.
    Metrics,
    /// It may read counters, stock, holds, devices and the journal.
    Read,
    /// It may take ids and numbers, and sell, but not move a counter back or invent units.
    Use,
    /// It may do anything within its prefixes. With none, it may also administer the store and its pool.
    Administer,
}

/// The token of a team or a service. Its request keys belong to its name, and so outlast its secrets.
///
/// ```
/// use tallymark_server::{NamedToken, Role, Settings};
///
/// let mut shop = NamedToken::new("shop", Role::Use)?;
/// shop.add_secret("8f0c2e7d51a94b36")?;
/// shop.add_prefix("shop/")?;
/// shop.add_grant("stock_restock")?;
/// assert!(shop.add_grant("everything").is_err());
/// Settings::default().named_tokens.push(shop);
/// # Ok::<(), tallymark::Error>(())
/// ```
#[derive(Clone)]
pub struct NamedToken {
    pub(crate) name: String,
    pub(crate) secrets: Vec<String>,
    pub(super) role: Role,
    pub(super) prefixes: Vec<String>,
    pub(super) grants: Vec<&'static str>,
    pub(super) request_keys: Option<String>,
}

// No error repeats its argument, which may be a secret in the wrong place.
impl NamedToken {
    /// A token that has no secret yet, and may touch every name until it gets a prefix.
    pub fn new(name: &str, role: Role) -> Result<Self, Error> {
        require(
            is_a_name(name),
            format!(
                "a token's name must have 1 to {LONGEST_NAME} ASCII letters, digits, `-`, `_` or `.`"
            ),
        )?;
        let (secrets, prefixes, grants, request_keys) = Default::default();
        Ok(Self { name: name.into(), secrets, role, prefixes, grants, request_keys })
    }

    /// Accepts this bearer token too. With two, one can be replaced without an outage.
    pub fn add_secret(&mut self, secret: &str) -> Result<(), Error> {
        let secret = check_token(secret)?;
        require(
            secret.len() >= SHORTEST_SECRET,
            format!("a secret must have at least {SHORTEST_SECRET} characters"),
        )?;
        // RFC 6750's characters. A placeholder such as `${SHOP_SECRET}` would be easy to guess.
        let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-._~+/".contains(&byte);
        require(
            secret.trim_end_matches('=').bytes().all(is_plain),
            "a secret may have only ASCII letters, digits and `-._~+/`, and `=` at its end; give \
             the secret itself, with no variable, name or quotes",
        )?;
        self.secrets.push(secret.into());
        Ok(())
    }

    /// Confines it to the names that begin with one of its prefixes.
    pub fn add_prefix(&mut self, prefix: &str) -> Result<(), Error> {
        require(
            Name::new(prefix).is_ok(),
            "a prefix must have 1 to 200 bytes, and no control characters",
        )?;
        // Without braces, a pattern that has the prefix gives a counter and a text that have it.
        require(!prefix.contains(['{', '}']), "a prefix cannot contain braces")?;
        require(!prefix.ends_with('*'), "a prefix is plain text, so leave out the `*`")?;
        self.prefixes.push(prefix.into());
        self.check_backup()
    }

    /// Allows one thing that otherwise needs [`Role::Administer`], such as `stock_restock`.
    pub fn add_grant(&mut self, grant: &str) -> Result<(), Error> {
        let mut known: Vec<_> = operations::grants().chain(routes::grants()).collect();
        known.sort_unstable();
        known.dedup();
        let unknown = || invalid(format!("a grant must be one of {}", known.join(", ")));
        let grant = *known.iter().find(|&&known| known == grant).ok_or_else(unknown)?;
        let least = if grant == BACKUP { Role::Read } else { Role::Use };
        require(self.role >= least, format!("the grant {grant} needs the role {least}"))?;
        self.grants.push(grant);
        self.check_backup()
    }

    /// Says whose request keys it goes on with: `token:NAME` for those of that name, which may be its
    /// own, or `shared` for those of the tokens with no name.
    ///
    /// Without this it has those of its own name. Its first change with a key is then refused if its
    /// clients may have sent keys under another name, or under none, since a retry would apply again.
    pub fn set_request_keys(&mut self, whose: &str) -> Result<(), Error> {
        let whose = whose.trim();
        require(
            whose == SHARED || whose.strip_prefix(NAMED).is_some_and(is_a_name),
            "expected shared, or token: and a token's name, as in token:shop",
        )?;
        self.request_keys = Some(whose.into());
        Ok(())
    }

    /// Where it keeps the request keys that are not shared.
    pub(super) fn key_space(&self) -> String {
        let stated = self.request_keys.clone().filter(|it| it != SHARED);
        stated.unwrap_or_else(|| format!("{NAMED}{}", self.name))
    }

    fn check_backup(&self) -> Result<(), Error> {
        require(
            self.prefixes.is_empty() || !self.grants.contains(&BACKUP),
            "the grant backup reads the whole store, so it cannot be combined with prefixes",
        )
    }
}

impl fmt::Debug for NamedToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut token = f.debug_struct("NamedToken");
        token.field("name", &self.name).field("role", &self.role).finish_non_exhaustive()
    }
}

impl Role {
    const fn name(self) -> &'static str {
        match self {
            Self::Metrics => "metrics",
            Self::Read => "read",
            Self::Use => "use",
            Self::Administer => "administer",
        }
    }
}

impl fmt::Display for Role {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Role {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let mut roles = [Self::Metrics, Self::Read, Self::Use, Self::Administer].into_iter();
        let found = roles.find(|role| role.name().eq_ignore_ascii_case(text.trim()));
        found.ok_or_else(|| invalid("a role must be metrics, read, use or administer"))
    }
}

pub(super) fn is_a_name(text: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    (1..=LONGEST_NAME).contains(&text.len()) && text.bytes().all(is_plain)
}

fn require(condition: bool, message: impl ToString) -> Result<(), Error> {
    if condition { Ok(()) } else { Err(invalid(message)) }
}

fn invalid(message: impl ToString) -> Error {
    Error::new(ErrorKind::InvalidInput, message.to_string())
}
