use diesel::prelude::*;
use tallymark::Id;

use crate::Order;

diesel::table! {
    orders {
        id -> BigInt,
        replaces -> Nullable<BigInt>,
    }
}

#[derive(Insertable, Queryable)]
#[diesel(table_name = orders)]
struct Row {
    id: Id,
    replaces: Option<Id>,
}

pub fn insert(db: &mut SqliteConnection, (id, replaces): Order) -> QueryResult<()> {
    diesel::insert_into(orders::table).values(Row { id, replaces }).execute(db).map(drop)
}

pub fn find(db: &mut SqliteConnection, id: Id) -> QueryResult<Order> {
    orders::table.find(id).first(db).map(|row: Row| (row.id, row.replaces))
}
