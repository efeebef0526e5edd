//! A named token's request keys are stored as `token:NAME:KEY`. No name has a colon, so those of two
//! tokens never meet. A key that would not fit is cut short, and ends in its SHA-256.

use std::{fmt::Write, iter::zip};

use sha2::{Digest, Sha256};
use tallymark::{Name, Op, Refusal, Request, StoreError};
use tallymark_core::table::OpView;

use super::{Need, RequestKeys, Rights, identity::BACKUP};
use crate::{caller::Caller, response::ApiError, service::Service};

/// `#`, and the hex digits.
const DIGEST_LEN: usize = 1 + 64;

/// The texts that a request has in the store, where they differ from its own.
pub(crate) struct StoredKeys {
    name: Option<String>,
    pub key: Option<String>,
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

impl Service {
    /// For a token whose keys are not simply its own. Each pair is a key and its stored form, which
    /// is taken away if the key belongs among the shared ones.
    pub async fn place_keys(
        &self,
        mut keys: Vec<(Option<&str>, &mut Option<String>)>,
        caller: &Caller,
    ) -> Result<(), ApiError> {
        keys.retain(|(_, own)| own.is_some());
        let own = keys.iter().filter_map(|(_, own)| own.as_deref()).collect();
        let is_own = self.has_keys(own, caller).await?;
        let is_shared = match caller.identity.request_keys {
            RequestKeys::Shared => vec![true; keys.len()],
            _ => self.has_keys(keys.iter().filter_map(|it| it.0).collect(), caller).await?,
        };
        for ((_, stored), (is_own, is_shared)) in keys.into_iter().zip(zip(is_own, is_shared)) {
            stored.take_if(|_| is_shared && !is_own);
        }
        Ok(())
    }

    async fn has_keys(&self, keys: Vec<&str>, caller: &Caller) -> Result<Vec<bool>, ApiError> {
        if keys.is_empty() {
            return Ok(Vec::new());
        }
        let reads = Vec::from_iter(keys.into_iter().map(|key| Request::new(key, Op::GetKey)));
        let is_found = |answer| match answer {
            Ok(_) => Ok(true),
            Err(StoreError::Refused(Refusal::NoKey)) => Ok(false),
            Err(error) => Err(ApiError::from(error)),
        };
        self.call_batch(&reads, caller).await?.into_iter().map(is_found).collect()
    }
}
