//! A server's store. Every change goes as a batch or a transaction, where a name is only ever text.

use std::{ops::ControlFlow, sync::atomic::AtomicBool};

use tallymark_core::{Request, StoreError};
use tallymark_std::{
    Answer, Cursor, Error, ErrorKind, Finding, JournalEntry, JournalPage, JournalQuery, Setting,
    Severity, Store, StoreSettings, StoreStatus,
    backend::{Backend, Call, CallAnswer, LeaseProvider, Span, Table, Visit, run_as_call},
    devices::DeviceRegistry,
};
use tallymark_wire as wire;

use crate::{
    client::{Client, escaped},
    session::Sessions,
};

/// Opens the store of a server. It connects at the first call.
pub fn open_store(client: Client) -> Store {
    Store::new(HttpBackend { client, sessions: Sessions::new(), may_not_expire: false.into() })
}

#[derive(Debug)]
pub(crate) struct HttpBackend {
    pub client: Client,
    pub sessions: Sessions,
    /// The token may only read, or the server is older.
    pub may_not_expire: AtomicBool,
}

impl Backend for HttpBackend {
    fn run(&self, requests: &[Request<'_>]) -> Vec<Answer> {
        run_as_call(self, requests)
    }

    fn run_calls(&self, calls: &[Call<'_>]) -> Vec<CallAnswer> {
        self.send_calls(calls)
    }

    fn list(&self, table: Table, span: Span<'_>, visit: Visit<'_>) -> Result<(), Error> {
        if table == Table::Devices {
            return Ok(());
        }
        let route = table.name();
        let mut after = None;
        loop {
            let span = after.as_deref().map_or(span, Span::After);
            let query = match span {
                Span::After(name) => format!("after={}", escaped(name)),
                Span::Only(key) => format!("key={}", escaped(key)),
            };
            let page = self.client.get::<wire::Page>(&format!("/v1/{route}?limit=1000&{query}"));
            if let (Err(error), Span::After(name)) = (&page, span)
                && error.kind() == ErrorKind::Damaged
            {
                self.visit_sound_entries(table, name, visit);
            }
            let page = page?;
            for entry in page.entries {
                if self.visit(entry, visit)?.is_break() {
                    return Ok(());
                }
            }
            after = page.next;
            if after.is_none() {
                return Ok(());
            }
        }
    }

    fn snapshot(&self, visit: Visit<'_>) -> Result<Option<Cursor>, Error> {
        let (client, url) =
            (&self.client, format!("{}/v1/snapshot?cursor=true", self.client.url()));
        let opened = client.transport().open(client.timeout(), |it| it.get(url));
        let opened = opened.map_err(|failure| failure.error)?;
        let (mut response, mut text) =
            (opened.map_err(|reply| client.refusal(&reply).error)?, Vec::new());
        while let Some((part, rest)) =
            client.transport().next_part(response).map_err(|it| it.error)?
        {
            text.extend(part);
            let whole = text.iter().rposition(|&byte| byte == b'\n').map_or(0, |at| at + 1);
            for line in text[..whole].split_inclusive(|&byte| byte == b'\n') {
                let flow = match client.parse(line)? {
                    wire::SnapshotLine::Entry(entry) => self.visit(entry, visit)?,
                    wire::SnapshotLine::End { cursor, .. } => {
                        return cursor
                            .map(|it| it.parse().map_err(|_| client.garbled()))
                            .transpose();
                    }
                    wire::SnapshotLine::Failed { error } => {
                        return Err(error.to_error(client.url()));
                    }
                };
                if flow.is_break() {
                    return Ok(None);
                }
            }
            text.drain(..whole);
            response = rest;
        }
        Err(Error::new(
            ErrorKind::Unavailable,
            format!("{}: the snapshot was cut off", client.url()),
        ))
    }

    fn remote_pool(&self) -> Result<Option<String>, Error> {
        let reply = self.client.get::<wire::PoolBackup>("/v1/workers/backup");
        let lacks = "cannot give all of its pool of worker ids; name the server's own store";
        Ok(reply.map_err(|error| self.client.if_older_release(error, lacks))?.text)
    }

    fn remote_devices(&self) -> Option<&dyn DeviceRegistry> {
        Some(&self.client)
    }

    fn lease_provider(&self) -> Option<Box<dyn LeaseProvider>> {
        Some(Box::new(self.client.clone()))
    }

    fn inspect(&self) -> Vec<Finding> {
        let url = self.client.url();
        vec![match self.client.get::<wire::Page>("/v1/counters?limit=1") {
            Ok(_) => Finding::new(Severity::Ok, "server", format!("{url} and its store answer")),
            Err(error) => Finding::new(Severity::Fail, "server", error),
        }]
    }

    fn status(&self) -> Result<StoreStatus, Error> {
        self.client.status()
    }

    fn replace_status(&self, old: &StoreStatus, new: &StoreStatus) -> Result<bool, Error> {
        self.client.replace_status(old, new)
    }

    fn upgrade(&self) -> Result<bool, Error> {
        self.client.upgrade()
    }

    fn expire_some(&self) -> Result<bool, Error> {
        self.post_expire()
    }

    fn settings(&self) -> Result<StoreSettings, Error> {
        self.get_settings()
    }

    fn change_setting(&self, setting: Setting) -> Result<(), StoreError<Error>> {
        self.patch_settings(setting)
    }

    fn read_journal(&self, query: &JournalQuery) -> Result<JournalPage, StoreError<Error>> {
        self.get_journal(query)
    }

    fn restore_journal(
        &self,
        after: Cursor,
        entries: &[JournalEntry],
    ) -> Result<(), StoreError<Error>> {
        self.post_journal(after, entries)
    }
}

impl HttpBackend {
    /// A page with a damaged entry fails as a whole, but a snapshot sends the sound entries first.
    fn visit_sound_entries(&self, table: Table, after: &str, visit: Visit<'_>) {
        // The caller reports the page's damage, which says that the listing is incomplete.
        let _ =
            self.snapshot(&mut |entry| match Table::of(&entry) == table && entry.name() > after {
                true => visit(entry),
                false => ControlFlow::Continue(()),
            });
    }

    fn visit(&self, entry: wire::Entry, visit: Visit<'_>) -> Result<ControlFlow<()>, Error> {
        Ok(visit(entry.into_entry().ok_or_else(|| self.client.garbled())?))
    }
}
