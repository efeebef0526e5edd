use std::{ops::ControlFlow, path::Path, sync::Mutex};

use tallymark_core::{Reply, Request, StoreError, UnixMillis, ledger::Moment};
use tallymark_std::{
    Answer, Error, Finding,
    adapter::{Backend, ProcessLocal, Span, Table, Visit, pool::PoolStorage, sees_holds},
};

use crate::{
    Sqlite,
    database::{Database, Intent},
    error::SqlError,
    inspect,
    page::{Page, page},
    pool::Rows,
    tables::Tables,
};

#[derive(Debug)]
pub(crate) struct SqliteBackend {
    pub database: Database,
    pub settings: Sqlite,
    /// As this handle last left them.
    pub pool_rows: ProcessLocal<Mutex<Option<Rows>>>,
}

impl Backend for SqliteBackend {
    fn run(&self, requests: &[Request<'_>]) -> Vec<Answer> {
        self.commit(requests, requests.iter().any(sees_holds))
            .unwrap_or_else(|error| vec![Err(StoreError::Store(error)); requests.len()])
    }

    fn list(&self, table: Table, span: Span<'_>, visit: Visit<'_>) -> Result<(), Error> {
        let mut damage = None;
        let read = |span: Span<'_>| {
            if table.sees_holds() {
                self.commit(&[], true)?;
            }
            self.database.transact(Intent::Read, |db| page(db, table, span, self.now()))
        };
        let _ = self.visit_pages(span, read, visit, &mut damage)?;
        damage.map_or(Ok(()), Err)
    }

    fn snapshot(&self, visit: Visit<'_>) -> Result<(), Error> {
        if !self.database.exists()? {
            return Ok(());
        }
        self.commit(&[], true)?;
        let mut damage = None;
        let (frozen, now) = (self.database.freeze()?, self.now());
        for table in Table::ALL {
            let read = |span: Span<'_>| frozen.read(|db| page(db, table, span, now));
            if self.visit_pages(Span::After(""), read, visit, &mut damage)?.is_break() {
                break;
            }
        }
        damage.map_or(Ok(()), Err)
    }

    fn folder(&self) -> Option<&Path> {
        self.database.path().parent()
    }

    fn pool(&self) -> Option<&dyn PoolStorage> {
        Some(self)
    }

    fn inspect(&self) -> Vec<Finding> {
        vec![inspect::file(&self.database)]
    }
}

impl SqliteBackend {
    pub fn now(&self) -> UnixMillis {
        (self.settings.clock)()
    }

    /// With `sweep`, every hold that is due expires first.
    fn commit(&self, requests: &[Request<'_>], sweep: bool) -> Result<Vec<Answer>, Error> {
        let intent =
            if requests.iter().all(Request::is_read) { Intent::Read } else { Intent::Write };
        loop {
            let answers = self.database.transact(intent, |db| {
                let (mut tables, now) = (Tables::new(db), self.now());
                let moment = Moment::new(now, self.settings.retention);
                let more_are_due = sweep && tables.sweep(moment, now)?;
                let answers =
                    requests.iter().map(|request| self.answer(moment.apply(&mut tables, request)));
                let answers =
                    (!more_are_due).then(|| answers.collect::<Result<_, _>>()).transpose()?;
                tables.finish(now).map(|()| answers)
            })?;
            if let Some(answers) = answers {
                return Ok(answers);
            }
        }
    }

    /// A damaged row fails only those who need it. Any other error ends the transaction.
    fn answer(&self, ruling: Result<Reply, StoreError<SqlError>>) -> Result<Answer, SqlError> {
        Ok(Err(match ruling {
            Ok(reply) => return Ok(Ok(reply)),
            Err(StoreError::Refused(refusal)) => refusal.into(),
            Err(StoreError::Store(damage @ SqlError::Damaged(_))) => {
                StoreError::Store(damage.at(self.database.path()))
            }
            Err(StoreError::Store(error)) => return Err(error),
        }))
    }

    fn visit_pages(
        &self,
        first: Span<'_>,
        mut read: impl FnMut(Span<'_>) -> Result<Page, Error>,
        visit: Visit<'_>,
        damage: &mut Option<Error>,
    ) -> Result<ControlFlow<()>, Error> {
        let mut page = read(first)?;
        loop {
            if damage.is_none() {
                *damage = page.damage.map(|error| error.at(self.database.path()));
            }
            let flow = page.entries.into_iter().try_for_each(&mut *visit);
            match page.more_after {
                Some(name) if flow.is_continue() => page = read(Span::After(&name))?,
                _ => return Ok(flow),
            }
        }
    }
}
