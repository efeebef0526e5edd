//! The schema that has a store's tables, and the SQL that makes and calls them.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
    time::Duration,
};

use tallymark_core::ledger::DEFAULT_RETENTION;
use tallymark_std::{Error, ErrorKind, backend::check_retention};

use crate::connect::Address;

const DEFAULT_NAME: &str = "tallymark";

/// A plan that was made while a table was small would go on scanning all of it.
const PLANS: &str = "\nSET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off \
    SET enable_mergejoin = off\nSET plan_cache_mode = force_generic_plan SET jit = off";

/// The trigger of `guard.sql`, for one table. `ALWAYS` includes scripts that set
/// `session_replication_role`. Logical replication fires no statement's trigger for a `DELETE`.
const GUARD: &str = "CREATE TRIGGER guard BEFORE DELETE OR TRUNCATE ON @schema@.@table@ \
    FOR EACH STATEMENT\n\
    WHEN (current_setting('tallymark.may_delete', true) IS DISTINCT FROM 'on') \
    EXECUTE FUNCTION @schema@.refuse_deletion();\n\
    ALTER TABLE @schema@.@table@ ENABLE ALWAYS TRIGGER guard;\n";

/// Gets the rest of one of Tallymark's own transactions past that trigger. It gives `on`.
pub(crate) const ALLOW_DELETION: &str = "SELECT set_config('tallymark.may_delete', 'on', true)";

/// Where a store's tables are. It gives a store [inside your own transaction](Self::within).
///
/// Keep one, or its clones, for as long as you use its database. It then looks for the tables only once.
#[derive(Clone, Debug)]
pub struct Schema {
    pub(crate) statements: Arc<Statements>,
    pub(crate) retention: Duration,
    pub(crate) creates: bool,
    /// Whether its tables have been seen, and were committed.
    is_known: Arc<AtomicBool>,
}

/// Those of every step.
#[derive(Debug)]
pub(crate) struct Statements {
    name: String,
    quoted: String,
    pub load_waiting: Arc<str>,
    pub load_skipping: Arc<str>,
    pub save: Arc<str>,
    pub count_up: String,
    pub try_next: String,
}

impl Schema {
    /// The schema with this name, which has up to 63 bytes of letters, digits, underscores and hyphens.
    /// Its case matters.
    pub fn new(name: &str) -> Result<Self, Error> {
        let is_plain = name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
        if is_plain && (1..=63).contains(&name.len()) && !name.starts_with("pg_") {
            return Ok(Self::unchecked(name));
        }
        let message = "a schema's name must have 1 to 63 bytes of letters, digits, underscores and \
            hyphens, and must not begin with pg_";
        Err(Error::new(ErrorKind::InvalidInput, message))
    }

    /// The schema that a store's URL names, with its `create` parameter.
    #[doc(hidden)]
    pub fn of_url(url: &str) -> Result<Self, Error> {
        Self::at(&Address::parse(url)?)
    }

    /// Keeps ended holds and request keys for this long, in place of 24 hours, unless the store has a
    /// retention of its own.
    pub fn retention(self, retention: Duration) -> Result<Self, Error> {
        check_retention(retention).map(|()| Self { retention, ..self })
    }

    /// Whether missing tables are created, as they are by default.
    #[must_use]
    pub fn create(self, creates: bool) -> Self {
        Self { creates, ..self }
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.statements.name
    }

    /// The SQL that creates its tables and functions, for a migration. Run it once, in one transaction.
    pub fn sql(&self) -> String {
        let load = |mode, lock| {
            include_str!("../sql/load.sql").replace("@mode@", mode).replace("@lock@", lock)
        };
        let creations = include_str!("../sql/tables.sql");
        let tables = || names_in(creations, "CREATE TABLE @schema@.");
        let parts = [
            creations,
            include_str!("../sql/guard.sql"),
            &String::from_iter(tables().map(|table| GUARD.replace("@table@", table))),
            include_str!("../sql/text.sql"),
            include_str!("../sql/gate.sql"),
            include_str!("../sql/read.sql"),
            &load("waiting", "FOR UPDATE"),
            &load("skipping", "FOR UPDATE SKIP LOCKED"),
            include_str!("../sql/save.sql"),
            include_str!("../sql/upkeep.sql"),
            include_str!("../sql/next.sql"),
        ];
        let tests =
            tables().map(|table| format!("row_security_active('@schema@.{table}'::regclass)"));
        let check = include_str!("../sql/check_schema.sql")
            .replace("@has_row_security@", &Vec::from_iter(tests).join("\n    OR "));
        let sql = parts.join("\n").replace(" @plans@", PLANS);
        self.fill(&sql.replace("@check_schema@", check.trim_end()))
    }

    pub(crate) fn at(address: &Address) -> Result<Self, Error> {
        Ok(Self::new(address.schema.as_deref().unwrap_or(DEFAULT_NAME))?.create(address.creates))
    }

    /// Puts its name into a statement.
    pub(crate) fn fill(&self, statement: &str) -> String {
        statement.replace("@schema@", &self.statements.quoted).replace("@name@", self.name())
    }

    /// Gives `missing`, `committed`, or `new` if this transaction has made the tables.
    pub(crate) fn look_statement(&self) -> String {
        self.fill(
            "SELECT CASE WHEN to_regclass('@schema@.store') IS NULL THEN 'missing' \
             WHEN current_setting('tallymark.has_created', true) = 'on' THEN 'new' ELSE 'committed' END",
        )
    }

    /// Creates the tables in one statement, unless another transaction has just done so.
    pub(crate) fn create_statement(&self) -> String {
        self.fill(include_str!("../sql/first_use.sql")).replace("@sql@", &self.sql())
    }

    pub(crate) fn missing(&self) -> Error {
        let message = format!(
            "the schema {} has no tables of Tallymark's, and it was told not to create them",
            self.name()
        );
        Error::new(ErrorKind::RolledBack, message)
    }

    pub(crate) fn is_known(&self) -> bool {
        self.is_known.load(Relaxed)
    }

    pub(crate) fn set_known(&self, is_known: bool) {
        self.is_known.store(is_known, Relaxed);
    }

    fn unchecked(name: &str) -> Self {
        let quoted = format!("\"{name}\"");
        let call = |function: &str, count: usize| {
            let parameters = Vec::from_iter((1..=count).map(|at| format!("${at}")));
            format!("SELECT {quoted}.{function}({})", parameters.join(",")).into()
        };
        let statements = Statements {
            name: name.into(),
            load_waiting: call("load_waiting", 11),
            load_skipping: call("load_skipping", 11),
            save: call("save", 19),
            count_up: format!(
                "SELECT {quoted}.count_up($1,$2::int,$3,$4::int,$5::int8,$6::int8)::text"
            ),
            try_next: format!("SELECT {quoted}.try_next($1)::text"),
            quoted,
        };
        let (retention, is_known) = (DEFAULT_RETENTION, Arc::default());
        Self { statements: statements.into(), retention, creates: true, is_known }
    }
}

/// The names that follow `start` in some SQL.
pub(crate) fn names_in<'a>(sql: &'a str, start: &'a str) -> impl Iterator<Item = &'a str> {
    sql.split(start).skip(1).filter_map(|rest| rest.split([' ', '(']).next())
}

/// The schema `tallymark`.
impl Default for Schema {
    fn default() -> Self {
        Self::unchecked(DEFAULT_NAME)
    }
}
