use sea_orm::{IntoActiveModel, entity::prelude::*};
use tallymark::Id;

use crate::Order;

#[derive(Clone, Debug, PartialEq, Eq, DeriveEntityModel)]
#[sea_orm(table_name = "orders")]
pub struct Model {
    #[sea_orm(primary_key, auto_increment = false)]
    pub id: Id,
    pub replaces: Option<Id>,
}

#[derive(Clone, Copy, Debug, EnumIter, DeriveRelation)]
pub enum Relation {}

impl ActiveModelBehavior for ActiveModel {}

pub async fn insert(db: &DatabaseConnection, (id, replaces): Order) -> Result<(), DbErr> {
    Model { id, replaces }.into_active_model().insert(db).await.map(drop)
}

pub async fn find(db: &DatabaseConnection, id: Id) -> Result<Option<Order>, DbErr> {
    Ok(Entity::find_by_id(id).one(db).await?.map(|order| (order.id, order.replaces)))
}
