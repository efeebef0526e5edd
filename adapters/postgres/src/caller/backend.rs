//! The caller's transaction behind a `Store`, for the bindings.

use std::{fmt, sync::Mutex};

use tallymark_core::{Request, StoreError};
use tallymark_std::{
    Answer, Cursor, Error, ErrorKind, JournalPage, JournalQuery, MAX_BATCH, Setting, StoreSettings,
    StoreStatus,
    backend::{Backend, Call, CallAnswer, Span, Table, Visit, run_as_call},
    os::locked,
};

use super::{
    Sql,
    sql::{Blocking, finish},
    steps::Steps,
};
use crate::step::Scan;

const NO_DEVICES: &str = "devices cannot be read or changed";

pub(super) struct CallersBackend<S>(pub Mutex<Steps<Blocking<S>>>);

impl<S> Backend for CallersBackend<S>
where
    S: Sql<Error: std::error::Error + Send + Sync + 'static> + Send,
{
    fn run(&self, requests: &[Request<'_>]) -> Vec<Answer> {
        run_as_call(self, requests)
    }

    fn run_calls(&self, calls: &[Call<'_>]) -> Vec<CallAnswer> {
        let mut steps = locked(&self.0);
        let answer = |call: &Call<'_>| match call {
            // A device would keep the units of an answer that is then rolled back.
            Call::Devices(_) => call.failed(unsupported(NO_DEVICES)),
            _ => finish(steps.call(*call)).unwrap_or_else(|error| call.failed(error.into())),
        };
        calls.iter().map(answer).collect()
    }

    /// A page at a time, since `visit` may call the store.
    fn list(&self, table: Table, span: Span<'_>, visit: Visit<'_>) -> Result<(), Error> {
        if table == Table::Devices {
            return Err(unsupported(NO_DEVICES));
        }
        let mut scan = Scan::new(&locked(&self.0).schema, table, span)?;
        while scan.from.is_some() {
            let rows = finish(locked(&self.0).page(&mut scan))?;
            scan.visit(rows, visit);
        }
        scan.damage.map_or(Ok(()), Err)
    }

    fn snapshot(&self, _: Visit<'_>) -> Result<Option<Cursor>, Error> {
        Err(unsupported("a snapshot cannot be taken"))
    }

    fn shares_commits(&self) -> bool {
        false
    }

    fn atomic_batch_len(&self) -> usize {
        MAX_BATCH
    }

    fn status(&self) -> Result<StoreStatus, Error> {
        Ok(finish(locked(&self.0).head())?.status)
    }

    fn settings(&self) -> Result<StoreSettings, Error> {
        Ok(finish(locked(&self.0).head())?.settings)
    }

    fn replace_status(&self, _: &StoreStatus, _: &StoreStatus) -> Result<bool, Error> {
        Err(unsupported("a store cannot be suspended or resumed"))
    }

    fn change_setting(&self, _: Setting) -> Result<(), StoreError<Error>> {
        Err(StoreError::Store(unsupported("a setting cannot be changed")))
    }

    fn read_journal(&self, _: &JournalQuery) -> Result<JournalPage, StoreError<Error>> {
        Err(StoreError::Store(unsupported("the journal cannot be read")))
    }
}

fn unsupported(what: &str) -> Error {
    let message = format!("{what} inside your own transaction; open the store by its URL");
    Error::new(ErrorKind::Unsupported, message)
}

impl<S> fmt::Debug for CallersBackend<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CallersBackend").finish_non_exhaustive()
    }
}
