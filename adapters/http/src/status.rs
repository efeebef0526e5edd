//! The status and the format of a server's store.

use reqwest::Method;
use tallymark_std::{Error, StoreStatus};
use tallymark_wire::{self as wire, NoSuchRoute, to_json};

use crate::Client;

impl Client {
    /// A server from before suspension has an open store, or refuses every call.
    pub(crate) fn status(&self) -> Result<StoreStatus, Error> {
        match self.get::<wire::Status>("/v1/status") {
            Err(error) if error.cause_as::<NoSuchRoute>().is_some() => Ok(StoreStatus::default()),
            status => status?.text.parse(),
        }
    }

    pub(crate) fn replace_status(
        &self,
        old: &StoreStatus,
        new: &StoreStatus,
    ) -> Result<bool, Error> {
        let body = to_json(&wire::ReplaceStatus { old: old.to_string(), new: new.to_string() });
        self.administer(Method::PUT, "/v1/status", Some(&body))
    }

    pub(crate) fn upgrade(&self) -> Result<bool, Error> {
        self.administer(Method::POST, "/v1/upgrade", None)
    }

    fn administer(&self, method: Method, path: &str, body: Option<&[u8]>) -> Result<bool, Error> {
        let reply = self.repeatable::<wire::Changed>(method, path, body, None);
        let lacks = "cannot suspend, resume or upgrade its store";
        Ok(reply.map_err(|error| self.if_older_release(error, lacks))?.changed)
    }
}
