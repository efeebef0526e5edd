//! On the `postgres` crate, whose transactions Tallymark takes as they are.

use postgres::{Client, error::SqlState};
use tallymark::{
    Day, HoldOp, Request, StoreError, Transaction,
    postgres::{Schema, SqlError},
};

use crate::{ATTEMPTS, Order};

/// A refusal such as too few units, the driver's error, or Tallymark's.
pub type Error = StoreError<SqlError<postgres::Error>>;

/// Sells the order, and returns its invoice number. After an error, nothing has changed, unless the
/// connection was lost during the commit.
pub fn checkout(client: &mut Client, schema: &Schema, order: Order<'_>) -> Result<String, Error> {
    for _ in 1..ATTEMPTS {
        match attempt(client, schema, order) {
            Err(StoreError::Store(SqlError::Database(error))) if is_conflict(&error) => {}
            outcome => return outcome,
        }
    }
    attempt(client, schema, order)
}

fn attempt(client: &mut Client, schema: &Schema, order: Order<'_>) -> Result<String, Error> {
    let mut db = client.transaction().map_err(database)?;
    let sale = [
        Request::hold(order.id, HoldOp::Create { items: order.items, ttl: None }),
        Request::hold(order.id, HoldOp::Complete),
        Request::number("INV-{N:6}", Day::Today),
    ];
    let replies = schema.within(&mut db).transaction(Transaction::new(&sale));
    let invoice = replies.map_err(|error| error.cause)?[2].number("INV-{N:6}")?.to_string();

    let insert = "INSERT INTO orders VALUES ($1, $2, $3)";
    db.execute(insert, &[&order.id, &order.customer, &invoice]).map_err(database)?;
    db.commit().map_err(database)?;
    Ok(invoice)
}

fn is_conflict(error: &postgres::Error) -> bool {
    let conflicts = [SqlState::T_R_DEADLOCK_DETECTED, SqlState::T_R_SERIALIZATION_FAILURE];
    error.code().is_some_and(|code| conflicts.contains(code))
}

fn database(error: postgres::Error) -> Error {
    StoreError::Store(SqlError::Database(error))
}
