use std::{
    fmt::Debug,
    sync::{Arc, Mutex},
    thread::{self, JoinHandle},
    time::Duration,
};

use postgres::{Client, error::SqlState, types::Type};
use tallymark::{
    CounterStore, Cursor, Error, ErrorKind, HoldStore, JournalEntry, JournalQuery, Store,
    StoreError, SuspendReason,
    postgres::{InTransaction, Schema, Sql, SqlError},
};
use tallymark_postgres_rig::{Server, wait_until};

pub const MINUTE: Duration = Duration::from_secs(60);

/// For a handle that waits for longer than a test takes.
pub const PATIENT: &str = "lock_timeout=30s&timeout=30s";

pub type CallerError = StoreError<SqlError<postgres::Error>>;

/// A handle that has been used, so that the tables exist and it has a connection.
#[track_caller]
pub fn open(url: &str, options: &str) -> Store {
    let mut store = tallymark::open(format!("{url}?{options}").trim_end_matches('?')).unwrap();
    store.next("warm-up").unwrap();
    store
}

pub fn started() -> (Server, Store) {
    let server = Server::start("");
    let store = open(&server.url(), PATIENT);
    (server, store)
}

/// An application's connection, which runs its own transactions.
pub struct Caller {
    pub client: Client,
    pub schema: Schema,
}

impl Caller {
    pub fn in_autocommit(server: &Server) -> Self {
        Self { client: server.client(), schema: Schema::default() }
    }

    pub fn begin(server: &Server) -> Self {
        Self::begin_at(server, "READ COMMITTED")
    }

    /// It has taken its snapshot.
    pub fn begin_at(server: &Server, isolation: &str) -> Self {
        let mut caller = Self::in_autocommit(server);
        caller.run(&format!("BEGIN ISOLATION LEVEL {isolation}; SELECT 1"));
        caller
    }

    pub fn store(&mut self) -> InTransaction<&mut Self> {
        self.schema.clone().within(self)
    }

    pub fn next_in_sql(&mut self, name: &str) -> Result<i64, postgres::Error> {
        let rows = self.client.query_typed("SELECT tallymark.next($1)", &[(&name, Type::TEXT)])?;
        Ok(rows[0].get(0))
    }

    /// Takes a number in one of the two ways. Only the database may fail.
    #[track_caller]
    pub fn next(&mut self, way: Way, name: &str) -> Result<i64, postgres::Error> {
        match way {
            Way::Library => self.store().next(name).map_err(database_error),
            Way::Function => self.next_in_sql(name),
        }
    }

    #[track_caller]
    pub fn run(&mut self, sql: &str) {
        self.client.batch_execute(sql).unwrap();
    }

    /// A bare COMMIT would succeed in a transaction that has failed.
    #[track_caller]
    pub fn commit(&mut self) {
        self.run("SELECT 1; COMMIT");
    }
}

impl Sql for Caller {
    type Error = postgres::Error;

    fn query(&mut self, sql: &str, parameters: &[&str]) -> Result<Option<String>, Self::Error> {
        let typed = Vec::from_iter(parameters.iter().map(|text| (text as _, Type::TEXT)));
        self.client.query_typed(sql, &typed)?.first().map_or(Ok(None), |row| row.try_get(0))
    }
}

/// How a caller takes a number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Way {
    Library,
    Function,
}

pub const WAYS: [Way; 2] = [Way::Library, Way::Function];

#[track_caller]
pub fn database_error(error: CallerError) -> postgres::Error {
    match error {
        StoreError::Store(SqlError::Database(error)) => error,
        other => panic!("expected the database's error, got {other:?}"),
    }
}

#[track_caller]
pub fn state<T: Debug>(outcome: Result<T, postgres::Error>) -> SqlState {
    outcome.unwrap_err().code().unwrap().clone()
}

#[track_caller]
pub fn kind<T: Debug>(outcome: Result<T, impl Into<Error>>) -> ErrorKind {
    outcome.map_err(Into::into).unwrap_err().kind()
}

#[track_caller]
pub fn kind_within<T: Debug>(outcome: Result<T, CallerError>) -> ErrorKind {
    match outcome {
        Err(StoreError::Store(SqlError::Store(error))) => error.kind(),
        other => panic!("expected Tallymark's error, got {other:?}"),
    }
}

/// Available, reserved and completed.
#[track_caller]
pub fn figures(store: &mut impl CounterStore<Error: Debug>, name: &str) -> [u64; 3] {
    let stock = store.stock(name).unwrap().unwrap();
    [stock.available(), stock.reserved(), stock.completed()]
}

pub fn suspend(store: &Store) -> Result<(), Error> {
    store.update_status(|status| {
        status.suspend(SuspendReason::Restored, "");
        Ok(())
    })
}

pub fn journal_end(store: &Store) -> Cursor {
    store.journal(&JournalQuery::new().limit(1)).unwrap().end
}

/// All the entries after `cursor`, which it moves past them.
#[track_caller]
pub fn read_on(store: &Store, cursor: &mut Cursor) -> Vec<JournalEntry> {
    let mut entries = Vec::new();
    loop {
        let page = store.journal(&JournalQuery::new().after(*cursor)).unwrap();
        *cursor = page.next;
        entries.extend_from_slice(&page.entries);
        if page.is_last() {
            return entries;
        }
    }
}

/// Runs `work` with a clone of the handle, on a thread of its own.
pub fn spawn<T: Send + 'static>(
    store: &Store,
    work: impl FnOnce(&mut Store) -> T + Send + 'static,
) -> JoinHandle<T> {
    let mut store = store.clone();
    thread::spawn(move || work(&mut store))
}

/// Waits until this many sessions wait for a lock.
#[track_caller]
pub fn wait_for_waiters(server: &Server, count: usize) {
    server.wait_for(&format!("SELECT count(*) >= {count} FROM pg_locks WHERE NOT granted"));
}

/// Waits until the thread waits for a lock, and fails if it ends instead.
#[track_caller]
pub fn assert_waits<T>(server: &Server, thread: &JoinHandle<T>) {
    let is_waiting = || server.run("SELECT 1 FROM pg_locks WHERE NOT granted") == "1";
    wait_until("a wait for a lock", || thread.is_finished() || is_waiting());
    assert!(!thread.is_finished(), "it did not wait");
}

/// A caller that a test can still reach after it has given it to `store_within`.
#[derive(Clone)]
pub struct Shared(pub Arc<Mutex<Caller>>);

impl Shared {
    pub fn begin(server: &Server) -> Self {
        Self(Arc::new(Mutex::new(Caller::begin(server))))
    }
}

impl Sql for Shared {
    type Error = postgres::Error;

    fn query(&mut self, sql: &str, parameters: &[&str]) -> Result<Option<String>, Self::Error> {
        self.0.lock().unwrap().query(sql, parameters)
    }
}

type Next = fn(&mut Store) -> Result<i64, StoreError<Error>>;

/// The two ways in which a handle counts: in a whole step, and in one statement.
pub const NEXTS: [Next; 2] = [|store| store.with_note("a step").next("n"), |store| store.next("n")];
