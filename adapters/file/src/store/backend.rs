//! The file store behind a [`Store`].

use std::path::Path;

use tallymark_core::{CounterStore, Name, Outcome, Reply, Request, StoreError, table::OpView};
use tallymark_std::{
    Answer, Entry, Error, ErrorKind, IoContext, Store, StoreStatus,
    backend::{Backend, Span, Table, Visit},
};

use super::status;
use crate::FileStore;

#[derive(Debug)]
struct Files(FileStore);

impl From<FileStore> for Store {
    fn from(files: FileStore) -> Self {
        Store::new(Files(files))
    }
}

impl Files {
    fn apply(&self, request: &Request<'_>) -> Answer {
        request.check()?;
        let (mut files, name) = (self.0.clone(), Name::new(request.name)?);
        match OpView::of(request.op) {
            _ if request.key.is_some() && !request.is_read() => Err(StoreError::Store(no_holds())),
            _ if request.note().is_some() && !request.is_read() => {
                Err(StoreError::Store(no_holds()))
            }
            OpView::Number(day) => Ok(Reply::new(
                Outcome::Number(files.next_number(request.name, day)?.number()),
                true,
            )),
            OpView::Counter(op) => Ok(Reply::to_counter_op(op, files.apply_counter(name, op)?)),
            OpView::Stock(op) => Ok(Reply::to_stock_op(op, files.apply_stock(name, op)?)),
            OpView::Hold(_) | OpView::Key => Err(StoreError::Store(no_holds())),
        }
    }
}

impl Backend for Files {
    fn run(&self, requests: &[Request<'_>]) -> Vec<Answer> {
        requests.iter().map(|request| self.apply(request)).collect()
    }

    fn list(&self, table: Table, span: Span<'_>, visit: Visit<'_>) -> Result<(), Error> {
        let mut files = self.0.clone();
        match (table, span) {
            (Table::Counters, Span::After(after)) => files
                .list_counters(after, &mut |name, value| {
                    visit(Entry::Counter { name: name.into(), value })
                }),
            (Table::Stocks, Span::After(after)) => files.list_stocks(after, &mut |name, stock| {
                visit(Entry::Stock { name: name.into(), stock })
            }),
            _ => Err(no_holds()),
        }
    }

    /// The file store joins its callers itself, with a queue for each name.
    fn shares_commits(&self) -> bool {
        false
    }

    fn require_holds(&self) -> Result<(), Error> {
        Err(no_holds())
    }

    fn folder(&self) -> Option<&Path> {
        Some(self.0.folder())
    }

    fn exists(&self) -> Result<bool, Error> {
        self.0.folder().try_exists().doing("find", self.0.folder())
    }

    fn status(&self) -> Result<StoreStatus, Error> {
        self.0.shared.folder.check_still_there()?;
        status::read(self.0.folder())
    }

    fn replace_status(&self, old: &StoreStatus, new: &StoreStatus) -> Result<bool, Error> {
        status::replace(self.0.folder(), old, new)
    }
}

fn no_holds() -> Error {
    let message = "the file store keeps no holds or request keys, and no notes; SQLite (sqlite:FILE), PostgreSQL (postgres://HOST) and Redis (redis://HOST) do";
    Error::new(ErrorKind::Unsupported, message)
}
