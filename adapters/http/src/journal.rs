//! The journal and the settings of a server's store.

use std::{sync::atomic::Ordering::Relaxed, time::Duration};

use reqwest::Method;
use tallymark_core::StoreError;
use tallymark_std::{
    Cursor, Error, JournalEntry, JournalPage, JournalQuery, Setting, StoreSettings,
    backend::check_restored_entries,
};
use tallymark_wire::{self as wire, LONGEST_WAIT, NoSuchRoute, to_json};

use crate::{
    calls::fill_body,
    client::{CallError, escaped, with_json},
    session::{Effect, Post},
    store::HttpBackend,
};

const LACKS: &str = "has no journal or settings";

impl HttpBackend {
    /// The server waits, so that a follower asks only now and then.
    pub(crate) fn get_journal(
        &self,
        query: &JournalQuery,
    ) -> Result<JournalPage, StoreError<Error>> {
        query.check()?;
        let text = |cursor: Option<Cursor>| cursor.map(|it| it.to_string()).unwrap_or_default();
        let wait =
            if query.before.is_some() { Duration::ZERO } else { query.wait.min(LONGEST_WAIT) };
        let path = format!(
            "/v1/journal?after={}&before={}&name={}&limit={}&latest={}&wait_ms={}",
            text(query.after),
            text(query.before),
            escaped(query.name.as_deref().unwrap_or_default()),
            query.limit,
            query.takes_latest,
            wait.as_millis(),
        );
        let time_limit = (!wait.is_zero()).then(|| wait + self.client.timeout());
        let page = self.client.try_repeating(Method::GET, &path, time_limit, |request| request);
        let page: wire::JournalPage = page.map_err(|it| self.client.cause_of(it, LACKS))?;
        page.into_page().ok_or_else(|| StoreError::Store(self.client.garbled()))
    }

    pub(crate) fn post_journal(
        &self,
        mut after: Cursor,
        mut entries: &[JournalEntry],
    ) -> Result<(), StoreError<Error>> {
        check_restored_entries(after, entries)?;
        loop {
            let head = format!(r#"{{"after":"{after}","entries":["#);
            let (body, count) =
                fill_body(&head, entries.iter().cloned().map(wire::JournalEntry::from));
            // A repeat would find the journal ending elsewhere, and so would empty it.
            let effect = Effect::AppliesAgain;
            let post = Post { path: "/v1/journal/restore", body: &body, key: None, effect };
            let sent = self.sessions.post::<wire::Changed>(&self.client, &post);
            sent.map_err(|failure| self.client.cause_of(failure, LACKS))?;
            if count == entries.len() {
                return Ok(());
            }
            (after, entries) = (entries[count - 1].cursor, &entries[count..]);
        }
    }

    /// A server that refuses is not asked again. It expires holds by itself, or has no journal to show them in.
    pub(crate) fn post_expire(&self) -> Result<bool, Error> {
        if self.may_not_expire.load(Relaxed) {
            return Ok(false);
        }
        let is_refused = |failure: &CallError| {
            failure
                .problem
                .as_ref()
                .is_some_and(|it| matches!(&*it.code, "forbidden" | "not_found"))
        };
        match self.client.try_repeating(Method::POST, "/v1/expire", None, |request| request) {
            Ok(wire::Expired { more }) => Ok(more),
            Err(failure) if is_refused(&failure) => {
                self.may_not_expire.store(true, Relaxed);
                Ok(false)
            }
            Err(failure) => Err(failure.error),
        }
    }

    /// The store of a server from before settings has none.
    pub(crate) fn get_settings(&self) -> Result<StoreSettings, Error> {
        match self.client.get::<wire::Settings>("/v1/settings") {
            Err(error) if error.cause_as::<NoSuchRoute>().is_some() => Ok(StoreSettings::NONE),
            settings => settings?.to_settings().ok_or_else(|| self.client.garbled()),
        }
    }

    pub(crate) fn patch_settings(&self, setting: Setting) -> Result<(), StoreError<Error>> {
        let change = setting.check().and_then(|()| wire::ChangeSettings::try_from(setting));
        let body = to_json(&change.map_err(StoreError::Store)?);
        let finish = |request| with_json(request, Some(&body));
        let sent = self.client.try_repeating::<wire::Settings>(
            Method::PATCH,
            "/v1/settings",
            None,
            finish,
        );
        sent.map(drop).map_err(|failure| self.client.cause_of(failure, LACKS))
    }
}
