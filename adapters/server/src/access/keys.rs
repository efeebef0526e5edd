//! A named token's request keys are stored as `token:NAME:KEY`. No name has a colon, so those of two
//! tokens never meet. A key that would not fit is cut short, and ends in its SHA-256.

use std::fmt::Write;

use sha2::{Digest, Sha256};
use tallymark::{Name, Request};
use tallymark_core::table::OpView;

use super::{Need, Rights, identity::BACKUP};

/// `#`, and the hex digits.
const DIGEST_LEN: usize = 1 + 64;

/// The texts that a request has in the store, where they differ from its own.
pub(crate) struct StoredKeys {
    name: Option<String>,
    key: Option<String>,
}

impl Rights {
    /// `None` if the key is stored as it is. A bad key stays as it is too, for the store to refuse.
    pub fn stored_key(&self, key: &str) -> Option<String> {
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

    /// The request as the store gets it.
    pub fn label<'a>(&'a self, mut request: Request<'a>, keys: &'a StoredKeys) -> Request<'a> {
        request.name = keys.name.as_deref().unwrap_or(request.name);
        (request.key, request.token_name) = (keys.key.as_deref().or(request.key), self.name());
        request
    }

    /// Whoever copies the store lists, reads and restores keys in their stored form.
    pub(super) fn sees_every_key(&self) -> bool {
        self.has(Need::Grant(BACKUP))
    }

    pub(super) fn key_prefix(&self) -> Option<String> {
        self.name().map(|name| format!("token:{name}:"))
    }

    /// A stored key as the caller knows it, unless it is another's.
    pub(super) fn visible_key(&self, stored: String) -> Option<String> {
        match self.sees_every_key() {
            true => Some(stored),
            false => stored.strip_prefix(&self.key_prefix()?).map(Into::into),
        }
    }
}
