//! On sqlx, which needs a few lines to implement [`AsyncSql`].

use sqlx::{AssertSqlSafe, Connection, PgConnection};
use tallymark::{
    Day, HoldOp, Request, StoreError, Transaction,
    postgres::{AsyncSql, Schema, SqlError},
};

use crate::{ATTEMPTS, Order};

/// A refusal such as too few units, the driver's error, or Tallymark's.
pub type Error = StoreError<SqlError<sqlx::Error>>;

struct Sqlx<'a>(&'a mut PgConnection);

impl AsyncSql for Sqlx<'_> {
    type Error = sqlx::Error;

    async fn query(&mut self, sql: &str, parameters: &[&str]) -> sqlx::Result<Option<String>> {
        let query = sqlx::query_scalar::<_, Option<String>>(AssertSqlSafe(sql));
        let query = parameters.iter().fold(query, |query, &text| query.bind(text));
        Ok(query.fetch_optional(&mut *self.0).await?.flatten())
    }
}

/// Sells the order, and returns its invoice number. After an error, nothing has changed, unless the
/// connection was lost during the commit.
pub async fn checkout(
    connection: &mut PgConnection,
    schema: &Schema,
    order: Order<'_>,
) -> Result<String, Error> {
    for _ in 1..ATTEMPTS {
        match attempt(connection, schema, order).await {
            Err(StoreError::Store(SqlError::Database(error))) if is_conflict(&error) => {}
            outcome => return outcome,
        }
    }
    attempt(connection, schema, order).await
}

async fn attempt(
    connection: &mut PgConnection,
    schema: &Schema,
    order: Order<'_>,
) -> Result<String, Error> {
    let mut db = connection.begin().await.map_err(database)?;
    let sale = [
        Request::hold(order.id, HoldOp::Create { items: order.items, ttl: None }),
        Request::hold(order.id, HoldOp::Complete),
        Request::number("INV-{N:6}", Day::Today),
    ];
    let replies = schema.within_async(Sqlx(&mut db)).transaction(Transaction::new(&sale)).await;
    let invoice = replies.map_err(|error| error.cause)?[2].number("INV-{N:6}")?.to_string();

    let insert = sqlx::query("INSERT INTO orders VALUES ($1, $2, $3)");
    let insert = insert.bind(order.id).bind(order.customer).bind(&invoice);
    insert.execute(&mut *db).await.map_err(database)?;
    db.commit().await.map_err(database)?;
    Ok(invoice)
}

/// A deadlock, or a serialization failure.
fn is_conflict(error: &sqlx::Error) -> bool {
    let code = error.as_database_error().and_then(|error| error.code());
    matches!(code.as_deref(), Some("40P01" | "40001"))
}

fn database(error: sqlx::Error) -> Error {
    StoreError::Store(SqlError::Database(error))
}
