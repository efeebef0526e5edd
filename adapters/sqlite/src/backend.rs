use std::{ops::ControlFlow, path::Path};

use tallymark_core::{Op, Request, StoreError, UnixMillis, ledger::Moment};
use tallymark_std::{
    Answer, Error, ErrorKind, Finding,
    adapter::{Backend, Span, Table, Visit},
};

use crate::{
    Sqlite,
    database::{Database, Intent},
    fault::Fault,
    inspect,
    page::{Page, page},
    tables::Tables,
};

#[derive(Debug)]
pub(crate) struct SqliteBackend {
    pub database: Database,
    pub settings: Sqlite,
}

impl Backend for SqliteBackend {
    fn run(&self, requests: &[Request<'_>]) -> Vec<Answer> {
        self.commit(requests)
            .unwrap_or_else(|error| vec![Err(StoreError::Store(error)); requests.len()])
    }

    fn list(&self, table: Table, span: Span<'_>, visit: Visit<'_>) -> Result<(), Error> {
        let mut damage = None;
        let read = |span: Span<'_>| {
            let swept =
                if matches!(table, Table::Stocks | Table::Holds) { self.sweep()? } else { None };
            let page =
                self.database.transact(Intent::Read, |db| page(db, table, span, self.now()))?;
            Ok(Page { damage: page.damage.or(swept.map(Fault::Named)), ..page })
        };
        let _ = self.visit_pages(span, read, visit, &mut damage)?;
        damage.map_or(Ok(()), Err)
    }

    fn snapshot(&self, visit: Visit<'_>) -> Result<(), Error> {
        if !self.database.exists()? {
            return Ok(());
        }
        let mut damage = self.sweep()?;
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

    fn inspect(&self) -> Vec<Finding> {
        vec![inspect::file(&self.database)]
    }
}

impl SqliteBackend {
    fn now(&self) -> UnixMillis {
        (self.settings.clock)()
    }

    fn commit(&self, requests: &[Request<'_>]) -> Result<Vec<Answer>, Error> {
        let sweep = requests.iter().any(sees_holds);
        let intent =
            if requests.iter().all(Request::is_read) { Intent::Read } else { Intent::Write };
        loop {
            let answers = self.database.transact(intent, |db| {
                let (mut tables, now) = (Tables::new(db), self.now());
                let moment = Moment::new(now, self.settings.retention);
                let swept =
                    self.apart(if sweep { tables.sweep(moment, now) } else { Ok(false) })?;
                let mut answer = |request: &Request<'_>| match &swept {
                    Err(damage) if sees_holds(request) => {
                        Ok(Err(StoreError::Store(damage.clone())))
                    }
                    _ => match moment.apply(&mut tables, request) {
                        Ok(reply) => Ok(Ok(reply)),
                        Err(StoreError::Refused(refusal)) => Ok(Err(refusal.into())),
                        Err(StoreError::Store(fault)) => {
                            Ok(self.apart(Err(fault))?.map_err(StoreError::Store))
                        }
                    },
                };
                let answers = match swept {
                    Ok(true) => None,
                    _ => Some(requests.iter().map(&mut answer).collect::<Result<_, Fault>>()?),
                };
                tables.finish(now).map(|()| answers)
            })?;
            if let Some(answers) = answers {
                return Ok(answers);
            }
        }
    }

    /// Sets a damaged row, which fails only those who need it, apart from what ends a transaction.
    fn apart<T>(&self, outcome: Result<T, Fault>) -> Result<Result<T, Error>, Fault> {
        match outcome {
            Err(damage @ Fault::Damaged(_)) => Ok(Err(damage.at(self.database.path()))),
            outcome => outcome.map(Ok),
        }
    }

    /// Expires what is due. Damage in the way is returned, so that a listing can still go on.
    fn sweep(&self) -> Result<Option<Error>, Error> {
        loop {
            let swept = self.database.transact(Intent::Read, |db| {
                let (mut tables, now) = (Tables::new(db), self.now());
                let more = tables.sweep(Moment::new(now, self.settings.retention), now)?;
                tables.finish(now).map(|()| more)
            });
            match swept {
                Ok(true) => {}
                Err(error) if error.kind() == ErrorKind::Damaged => return Ok(Some(error)),
                done => return done.map(|_| None),
            }
        }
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
                *damage = page.damage.map(|fault| fault.at(self.database.path()));
            }
            let flow = page.entries.into_iter().try_for_each(&mut *visit);
            match page.more_after {
                Some(name) if flow.is_continue() => page = read(Span::After(&name))?,
                _ => return Ok(flow),
            }
        }
    }
}

/// Whether its answer depends on holds having expired.
fn sees_holds(request: &Request<'_>) -> bool {
    matches!(request.op, Op::Stock(_) | Op::Hold(_))
}
