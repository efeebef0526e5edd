//! A checkout whose order row, stock and invoice number share one PostgreSQL transaction, so that
//! a rollback takes back all three. It is written once for each of two drivers.

pub mod with_postgres;
pub mod with_sqlx;

/// The shop's own tables.
pub const TABLES: &str = "
    CREATE TABLE customers (name text PRIMARY KEY);
    CREATE TABLE orders (id text PRIMARY KEY, customer text REFERENCES customers, invoice text UNIQUE)";

/// How often a checkout is tried before a deadlock or a serialization failure is passed on.
const ATTEMPTS: usize = 5;

/// What a customer buys.
#[derive(Clone, Copy, Debug)]
pub struct Order<'a> {
    /// Also the key of its hold.
    pub id: &'a str,
    /// A name in the table `customers`.
    pub customer: &'a str,
    /// Each stock, with its units.
    pub items: &'a [(&'a str, u64)],
}
