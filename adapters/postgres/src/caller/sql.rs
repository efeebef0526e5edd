//! What a client of PostgreSQL implements, and the clients that already do.

use std::{
    fmt,
    future::ready,
    pin::pin,
    task::{Context, Poll, Waker},
};

use tallymark_std::{Error, ErrorKind};
use tokio_postgres::{
    Row,
    types::{ToSql, Type},
};

/// A connection with an open transaction.
pub trait Sql {
    /// The client's own error.
    type Error;

    /// Runs one statement, and gives the first column of its first row, which is text. That is `None`
    /// if it is null or there is no row.
    ///
    /// The parameters are text too. The statement has `$1`, `$2` and so on once each, in that order.
    fn query(
        &mut self,
        statement: &str,
        parameters: &[&str],
    ) -> Result<Option<String>, Self::Error>;

    /// True if the connection is certainly not in autocommit mode. That saves `next` a round trip.
    fn is_in_transaction(&self) -> bool {
        false
    }
}

/// The same as [`Sql`], for an async client.
pub trait AsyncSql {
    /// The client's own error.
    type Error;

    /// As [`Sql::query`].
    fn query(
        &mut self,
        statement: &str,
        parameters: &[&str],
    ) -> impl Future<Output = Result<Option<String>, Self::Error>> + Send;

    /// As [`Sql::is_in_transaction`].
    fn is_in_transaction(&self) -> bool {
        false
    }
}

/// Why a call inside a transaction failed, other than by a refusal.
#[derive(Clone, Debug)]
pub enum SqlError<E> {
    /// The client's own error, such as a deadlock. Roll back, as after any other statement.
    Database(E),
    /// Tallymark's error, such as a suspended store. The transaction is still usable.
    Store(Error),
}

impl<E> From<Error> for SqlError<E> {
    fn from(error: Error) -> Self {
        Self::Store(error)
    }
}

impl<E: fmt::Display> fmt::Display for SqlError<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Database(error) => error.fmt(f),
            Self::Store(error) => error.fmt(f),
        }
    }
}

impl<E: std::error::Error + 'static> std::error::Error for SqlError<E> {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(match self {
            Self::Database(error) => error,
            Self::Store(error) => error,
        })
    }
}

impl<E: std::error::Error + Send + Sync + 'static> From<SqlError<E>> for Error {
    fn from(error: SqlError<E>) -> Self {
        match error {
            SqlError::Database(error) => {
                Self::with_source(ErrorKind::Other, error.to_string(), error)
            }
            SqlError::Store(error) => error,
        }
    }
}

impl<S: Sql + ?Sized> Sql for &mut S {
    type Error = S::Error;

    fn query(&mut self, statement: &str, parameters: &[&str]) -> Result<Option<String>, S::Error> {
        S::query(self, statement, parameters)
    }

    fn is_in_transaction(&self) -> bool {
        S::is_in_transaction(self)
    }
}

impl<S: AsyncSql + ?Sized> AsyncSql for &mut S {
    type Error = S::Error;

    fn query(
        &mut self,
        statement: &str,
        parameters: &[&str],
    ) -> impl Future<Output = Result<Option<String>, S::Error>> + Send {
        S::query(self, statement, parameters)
    }

    fn is_in_transaction(&self) -> bool {
        S::is_in_transaction(self)
    }
}

impl Sql for postgres::Transaction<'_> {
    type Error = postgres::Error;

    fn query(
        &mut self,
        statement: &str,
        parameters: &[&str],
    ) -> Result<Option<String>, Self::Error> {
        first_text(&self.query_typed(statement, &as_texts(parameters))?)
    }

    fn is_in_transaction(&self) -> bool {
        true
    }
}

impl AsyncSql for tokio_postgres::Transaction<'_> {
    type Error = tokio_postgres::Error;

    async fn query(
        &mut self,
        statement: &str,
        parameters: &[&str],
    ) -> Result<Option<String>, Self::Error> {
        first_text(&self.query_typed(statement, &as_texts(parameters)).await?)
    }

    fn is_in_transaction(&self) -> bool {
        true
    }
}

/// A statement with typed parameters has no name, and so passes through a pooler.
fn as_texts<'a>(parameters: &'a [&str]) -> Vec<(&'a (dyn ToSql + Sync), Type)> {
    parameters.iter().map(|text| (text as _, Type::TEXT)).collect()
}

fn first_text(rows: &[Row]) -> Result<Option<String>, tokio_postgres::Error> {
    rows.first().map_or(Ok(None), |row| row.try_get(0))
}

/// Lets a blocking client run the steps, which are written once, as futures.
pub(super) struct Blocking<S>(pub S);

impl<S: Sql<Error: Send>> AsyncSql for Blocking<S> {
    type Error = S::Error;

    fn query(
        &mut self,
        statement: &str,
        parameters: &[&str],
    ) -> impl Future<Output = Result<Option<String>, S::Error>> + Send {
        ready(self.0.query(statement, parameters))
    }

    fn is_in_transaction(&self) -> bool {
        self.0.is_in_transaction()
    }
}

/// Runs steps on a [`Blocking`] client, which never leaves them pending.
pub(super) fn finish<T>(steps: impl Future<Output = T>) -> T {
    let mut steps = pin!(steps);
    loop {
        if let Poll::Ready(done) = steps.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
            return done;
        }
    }
}
