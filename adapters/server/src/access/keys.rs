//! A named token's request keys are stored as `token:NAME:KEY`. No name has a colon, so those of two
//! tokens never meet. A key that would not fit is cut short, and ends in its SHA-256.

use std::{
    fmt::Write,
    ops::ControlFlow::Break,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use sha2::{Digest, Sha256};
use tallymark::{Error, Name, Request, Store};
use tallymark_core::table::OpView;
use tallymark_std::backend::{Backend, Span, Table};

use super::{Identity, NamedToken, Need, Rights, identity::BACKUP, token::is_a_name};
use crate::{response::ApiError, service::Service};

/// How the key space of a name begins.
pub(super) const NAMED: &str = "token:";
/// The key space of the tokens with no name, and of the store's direct clients.
pub(super) const SHARED: &str = "shared";
/// `#`, and the hex digits.
const DIGEST_LEN: usize = 1 + 64;

/// Where a named token keeps its request keys. That never depends on the request or on the time, since
/// two attempts at one change exclude each other only if they write the same key.
#[derive(Debug)]
pub(super) struct KeySpace {
    /// `token:NAME`.
    own: String,
    is_shared: bool,
    /// Whether its configuration says which keys are its.
    is_stated: bool,
    /// Whether it is known that its clients have sent no keys elsewhere. Another token's name may be
    /// mistyped, so stating that does not settle it.
    is_settled: AtomicBool,
}

impl KeySpace {
    pub fn of(token: &NamedToken) -> Self {
        let stated = token.request_keys.as_deref();
        Self {
            own: token.key_space(),
            is_shared: stated == Some(SHARED),
            is_stated: stated.is_some(),
            is_settled: stated
                .is_some_and(|it| it == SHARED || it.strip_prefix(NAMED) == Some(&token.name))
                .into(),
        }
    }
}

/// The texts that a request has in the store, where they differ from its own.
pub(crate) struct StoredKeys {
    name: Option<String>,
    pub key: Option<String>,
}

impl Rights {
    /// `None` if the key is stored as it is. A bad key stays as it is too, for the store to refuse.
    pub fn stored_key(&self, key: &str) -> Option<String> {
        // A shared key must not reach into a team's.
        if self.key_space() == SHARED && !self.roster.key_spaces.contains(space_of(key)) {
            return None;
        }
        let mut stored = self.key_prefix().filter(|_| Name::new(key).is_ok())?;
        let room = Name::MAX_LEN - stored.len();
        if key.len() <= room {
            return Some(stored + key);
        }
        stored += &key[..key.floor_char_boundary(room - DIGEST_LEN)];
        stored.push('#');
        Sha256::digest(key).iter().for_each(|byte| _ = write!(stored, "{byte:02x}"));
        Some(stored)
    }

    pub fn stored_keys(&self, request: &Request<'_>) -> StoredKeys {
        let names_own_key = matches!(OpView::of(request.op), OpView::Key) && !self.sees_every_key();
        StoredKeys {
            name: names_own_key.then(|| self.stored_key(request.name)).flatten(),
            key: request.key.and_then(|key| self.stored_key(key)),
        }
    }

    /// Makes it the request that the store gets.
    pub fn label<'a>(&'a self, request: &mut Request<'a>, keys: &'a StoredKeys) {
        request.name = keys.name.as_deref().unwrap_or(request.name);
        (request.key, request.token_name) = (keys.key.as_deref().or(request.key), self.name());
    }

    /// Whoever copies the store lists, reads and restores keys in their stored form.
    pub fn sees_every_key(&self) -> bool {
        self.has(Need::Grant(BACKUP))
    }

    pub(super) fn key_prefix(&self) -> Option<String> {
        self.keys.as_ref().map(|keys| format!("{}:", keys.own))
    }

    /// As `request_keys` names it.
    pub fn key_space(&self) -> &str {
        self.keys.as_ref().filter(|keys| !keys.is_shared).map_or(SHARED, |keys| &keys.own)
    }

    pub fn has_stated_keys(&self) -> bool {
        self.keys.as_ref().is_some_and(|keys| keys.is_stated)
    }

    pub fn is_settled(&self) -> bool {
        self.keys.as_ref().is_none_or(|keys| keys.is_settled.load(Relaxed))
    }

    /// A key space that its clients may have used before they had this token.
    fn possible_former_space(&self, store: &Store) -> Result<Option<String>, Error> {
        let space_after = |after: &str| {
            let mut found = None;
            let listed = store.list(Table::Keys, Span::After(after), &mut |entry| {
                found = Some(space_of(entry.name()).to_owned());
                Break(())
            });
            listed.map(|()| found).map_err(super::views::without_its_row)
        };
        let (own, is_stated) = (self.key_space(), self.has_stated_keys());
        if space_after(&format!("{own}:"))?.is_some_and(|space| space == own) {
            return Ok(None);
        } else if self.roster.has_unnamed_writer && !is_stated {
            return Ok(Some(SHARED.into()));
        }
        let mut found = space_after(if is_stated { NAMED } else { "" })?;
        while let Some(space) = found.take_if(|space| self.roster.key_spaces.contains(space)) {
            // `;` follows `:`, so this steps over all the keys of that space.
            found = space_after(&format!("{space};"))?;
        }
        Ok(found.filter(|space| !is_stated || space != SHARED))
    }

    /// A stored key as the caller knows it, unless it is another's.
    pub(super) fn visible_key(&self, stored: String) -> Option<String> {
        match self.sees_every_key() {
            true => Some(stored),
            false => stored.strip_prefix(&self.key_prefix()?).map(Into::into),
        }
    }
}

impl Service {
    /// Call it before a change with a key. It refuses a token that may be another one renamed, or
    /// may have taken over the clients of a token with no name.
    pub async fn settle_keys(&self, who: &Identity) -> Result<(), ApiError> {
        if who.is_settled() {
            return Ok(());
        } else if Box::pin(self.doubts_keys(&who.rights)).await? {
            let detail = "this token's clients may have sent request keys under another name, so a \
                          retry could apply twice; set its request_keys, as the server's log says";
            return Err(ApiError::new("forbidden", detail));
        }
        who.keys.iter().for_each(|keys| keys.is_settled.store(true, Relaxed));
        Ok(())
    }

    /// Logs the remedy if so.
    pub async fn doubts_keys(&self, who: &Arc<Rights>) -> Result<bool, ApiError> {
        let (Some(name), rights) = (who.name(), who.clone()) else { return Ok(false) };
        let former = self.read(&self.access_checks, move |it| rights.possible_former_space(it));
        let Some(former) = former.await? else { return Ok(false) };
        // Only the log names the other space, which may be another team's.
        let remedy = format!(
            "set request_keys = {former:?} if its clients have used those keys, and \
             \"{NAMED}{name}\" if not"
        );
        tracing::error!(token = name, remedy, "a token's request keys are in doubt");
        Ok(true)
    }
}

/// The key space of a key as it is stored.
fn space_of(stored: &str) -> &str {
    let name = stored.strip_prefix(NAMED).and_then(|rest| rest.split_once(':')).map(|it| it.0);
    name.filter(|name| is_a_name(name)).map_or(SHARED, |name| &stored[..NAMED.len() + name.len()])
}
