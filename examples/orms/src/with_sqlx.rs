use sqlx::SqliteConnection;
use tallymark::Id;

use crate::Order;

pub async fn insert(db: &mut SqliteConnection, (id, replaces): Order) -> sqlx::Result<()> {
    sqlx::query("INSERT INTO orders VALUES ($1, $2)").bind(id).bind(replaces).execute(db).await?;
    Ok(())
}

pub async fn find(db: &mut SqliteConnection, id: Id) -> sqlx::Result<Order> {
    sqlx::query_as("SELECT id, replaces FROM orders WHERE id = $1").bind(id).fetch_one(db).await
}
