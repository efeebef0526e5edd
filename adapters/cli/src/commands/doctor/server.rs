use tallymark::{Store, WorkerFolder};
use tallymark_http::choose_server;

use super::{Report, Status};
use crate::{args::Global, commands::pool::Pool, failure::Failure};

impl Report {
    pub(super) fn server(
        &mut self,
        url: Option<&str>,
        folder: &WorkerFolder,
        global: &Global,
    ) -> Result<(), Failure> {
        let client = match choose_server(url, global.token.as_deref(), folder) {
            Err(error) if url.is_some() => return Err(error.into()),
            chosen => chosen.unwrap_or_else(|error| {
                self.add(Status::Fail, "server", error);
                None
            }),
        };
        let Some(client) = client else { return Ok(()) };
        match client.is_original(folder.layout()) {
            Ok(is_original) => {
                let whose =
                    if is_original { "idworker's original server" } else { "a Tallymark server" };
                self.add(Status::Ok, "server", format!("{} answers, as {whose}", client.url()));
                // A token that may not read the status is no fault of the server's.
                if !is_original
                    && let Ok(status) = tallymark_http::open_store(client).status()
                    && status.is_suspended()
                {
                    self.findings("server's ", vec![status.finding()]);
                }
            }
            Err(error) => self.add(Status::Fail, "server", error),
        }
        Ok(())
    }

    /// The pool that a store keeps, if it has one.
    pub(super) fn pool_of(&mut self, store: &Store, global: &Global) {
        // The store's own checks report one that is damaged or out of reach.
        let snapshot = Pool::of(store, global).ok().and_then(|pool| pool.snapshot().ok());
        self.findings("", Vec::from_iter(snapshot.and_then(|snapshot| snapshot.clock_finding())));
    }
}
