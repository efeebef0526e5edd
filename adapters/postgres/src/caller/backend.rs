//! The caller's transaction behind a `Store`, for the bindings.

use std::{fmt, sync::Mutex};

use tallymark_core::Request;
use tallymark_std::{
    Answer, Cursor, Error, ErrorKind, MAX_BATCH, StoreSettings, StoreStatus,
    backend::{Backend, Call, CallAnswer, Span, Table, Visit, run_as_call},
    os::locked,
};

use super::{
    Sql,
    sql::{Blocking, finish},
    steps::Steps,
};
use crate::step::Scan;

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
        let answer = |call: &Call<'_>| {
            finish(steps.call(*call)).unwrap_or_else(|error| call.failed(error.into()))
        };
        calls.iter().map(answer).collect()
    }

    /// A page at a time, since `visit` may call the store.
    fn list(&self, table: Table, span: Span<'_>, visit: Visit<'_>) -> Result<(), Error> {
        let mut scan = Scan::new(&locked(&self.0).schema, table, span);
        while scan.from.is_some() {
            let rows = finish(locked(&self.0).page(&mut scan))?;
            scan.visit(rows, visit);
        }
        scan.damage.map_or(Ok(()), Err)
    }

    fn snapshot(&self, _: Visit<'_>) -> Result<Option<Cursor>, Error> {
        let message = "a snapshot cannot be taken inside a transaction; open the store by its URL";
        Err(Error::new(ErrorKind::Unsupported, message))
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
}

impl<S> fmt::Debug for CallersBackend<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CallersBackend").finish_non_exhaustive()
    }
}
