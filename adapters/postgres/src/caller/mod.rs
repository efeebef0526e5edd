//! Steps inside the caller's own transaction, on the caller's connection.

mod backend;
mod sql;
mod steps;
mod stores;

use tallymark_std::Store;

use self::{sql::Blocking, steps::Steps};
pub use self::{
    sql::{AsyncSql, Sql, SqlError},
    stores::{AsyncInTransaction, InTransaction},
};
use crate::Schema;

impl Schema {
    /// The store as a part of an open transaction. Its changes are committed or rolled back with that,
    /// and the rows that it touches stay locked until then.
    ///
    /// ```no_run
    /// # use tallymark_core::CounterStore;
    /// # use tallymark_postgres::Schema;
    /// # let mut client = postgres::Client::connect("postgres://shop@db/shop", postgres::NoTls)?;
    /// let mut transaction = client.transaction()?;
    /// let number = Schema::default().within(&mut transaction).next("invoice")?;
    /// transaction.execute("INSERT INTO invoices VALUES ($1)", &[&number])?;
    /// transaction.commit()?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn within<S: Sql<Error: Send>>(&self, sql: S) -> InTransaction<S> {
        InTransaction(Steps { schema: self.clone(), sql: Blocking(sql) })
    }

    /// Like [`within`](Self::within), for an async client.
    pub fn within_async<S: AsyncSql>(&self, sql: S) -> AsyncInTransaction<S> {
        AsyncInTransaction(Steps { schema: self.clone(), sql })
    }

    /// Like [`within`](Self::within), as a `Store`. It runs its calls on the calling thread, and has no
    /// journal, snapshot or pool. The client's own error is the [cause](tallymark_std::Error::cause_as) of the store's.
    #[doc(hidden)]
    pub fn store_within<S>(&self, sql: S) -> Store
    where
        S: Sql<Error: std::error::Error + Send + Sync + 'static> + Send + 'static,
    {
        Store::new(backend::CallersBackend(self.within(sql).0.into()))
    }
}
