use std::{net::IpAddr, ops::Deref, sync::Arc};

use axum::{
    extract::FromRequestParts,
    http::{Extensions, request::Parts},
};

use super::{NamedToken, Role, Roster, keys::KeySpace};
use crate::response::ApiError;

/// Reads the whole store as it is, with every team's request keys.
pub(super) const BACKUP: &str = "backup";
/// Takes and claims worker ids under any owner's name, and so can put another's in conflict.
pub(super) const PERMANENT_WORKERS: &str = "permanent_workers";

/// What a route or an operation asks of its caller.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Need {
    /// Not even a token.
    Nothing,
    Role(Role),
    /// This grant, or the role `administer`.
    Grant(&'static str),
    /// The role `administer`, with no prefixes.
    WholeStore,
}

/// What one token may do.
#[derive(Debug)]
pub(crate) struct Rights {
    name: Option<String>,
    role: Role,
    /// In rising order, and none begins with another. With none, it may touch every name.
    prefixes: Vec<String>,
    grants: Vec<&'static str>,
    /// `None` for a token with no name.
    pub(super) keys: Option<KeySpace>,
    pub(super) roster: Arc<Roster>,
}

/// Who sent a request. A handler extracts it, unless its route needs no token.
#[derive(Clone, Debug)]
pub(crate) struct Identity {
    pub rights: Arc<Rights>,
    pub peer: IpAddr,
}

impl Need {
    pub fn is_administration(self) -> bool {
        matches!(self, Self::Grant(_) | Self::WholeStore)
    }

    pub(super) fn grant(self) -> Option<&'static str> {
        if let Self::Grant(grant) = self { Some(grant) } else { None }
    }
}

impl Rights {
    /// Those of a token with no name, and of anyone where no token is asked for.
    pub fn unnamed(role: Role) -> Arc<Self> {
        let (prefixes, roster) = Default::default();
        Arc::new(Self { name: None, role, prefixes, grants: vec![BACKUP], keys: None, roster })
    }

    pub fn of(token: &NamedToken, roster: Arc<Roster>) -> Arc<Self> {
        let NamedToken { name, role, mut prefixes, grants, .. } = token.clone();
        prefixes.sort_unstable();
        prefixes.dedup_by(|later, earlier| later.starts_with(earlier.as_str()));
        let keys = Some(KeySpace::of(token));
        Arc::new(Self { name: Some(name), role, prefixes, grants, keys, roster })
    }

    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    pub fn prefixes(&self) -> &[String] {
        &self.prefixes
    }

    pub fn has_prefixes(&self) -> bool {
        !self.prefixes.is_empty()
    }

    pub fn may_change(&self) -> bool {
        self.role >= Role::Use
    }

    /// Whether it may touch this name, key, pattern or serial number.
    pub fn covers(&self, name: &str) -> bool {
        !self.has_prefixes() || self.prefixes.iter().any(|prefix| name.starts_with(prefix))
    }

    /// Call it before reading the store, so that the refusal does not tell whether the name exists.
    pub fn require(&self, name: &str) -> Result<(), ApiError> {
        if self.covers(name) { Ok(()) } else { Err(self.outside(&format!("{name:?}"))) }
    }

    pub(super) fn outside(&self, what: &str) -> ApiError {
        let detail = format!("{what} is outside this token's prefixes, {:?}", self.prefixes);
        ApiError::new("forbidden", detail)
    }

    pub(super) fn has(&self, need: Need) -> bool {
        match need {
            Need::Nothing => true,
            Need::Role(role) => self.role >= role,
            Need::Grant(grant) if self.grants.contains(&grant) => true,
            Need::Grant(BACKUP | PERMANENT_WORKERS) | Need::WholeStore => {
                self.role == Role::Administer && !self.has_prefixes()
            }
            Need::Grant(_) => self.role == Role::Administer,
        }
    }

    pub fn check(&self, need: Need) -> Result<(), ApiError> {
        let detail = match (need, self.role) {
            _ if self.has(need) => return Ok(()),
            (_, Role::Metrics) => "this token may only read /metrics".into(),
            (Need::Grant(grant @ BACKUP), _)
            | (Need::Grant(grant @ PERMANENT_WORKERS), Role::Use | Role::Administer) => {
                format!("this needs the grant {grant}, or the role administer with no prefixes")
            }
            (_, Role::Read) => "this token may only read".into(),
            (Need::Grant(grant), _) => {
                format!("this needs the grant {grant}, or the role administer")
            }
            _ => "this needs the role administer, with no prefixes".into(),
        };
        Err(ApiError::new("forbidden", detail))
    }
}

impl Identity {
    pub fn of(extensions: &Extensions) -> Result<Self, ApiError> {
        let missing = || ApiError::new("unauthorized", "this request needs a token");
        extensions.get().cloned().ok_or_else(missing)
    }
}

impl Deref for Identity {
    type Target = Rights;

    fn deref(&self) -> &Rights {
        &self.rights
    }
}

impl<S: Send + Sync> FromRequestParts<S> for Identity {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, ApiError> {
        Self::of(&parts.extensions)
    }
}
