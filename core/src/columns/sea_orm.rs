extern crate alloc;

use alloc::string::String;

use sea_orm::{
    ActiveValue, ColIdx, DbErr, IntoActiveValue, QueryResult, TryFromU64, TryGetError, TryGetable,
    Value,
    sea_query::{ArrayType, ColumnType, Nullable, ValueType, ValueTypeErr},
};

use super::{from_column, to_column};
use crate::Id;

impl From<Id> for Value {
    fn from(id: Id) -> Self {
        to_column(id).into()
    }
}

impl TryGetable for Id {
    fn try_get_by<I: ColIdx>(row: &QueryResult, column: I) -> Result<Self, TryGetError> {
        i64::try_get_by(row, column).map(from_column)
    }
}

impl ValueType for Id {
    fn try_from(value: Value) -> Result<Self, ValueTypeErr> {
        <i64 as ValueType>::try_from(value).map(from_column)
    }

    fn type_name() -> String {
        "Id".into()
    }

    fn array_type() -> ArrayType {
        ArrayType::BigInt
    }

    fn column_type() -> ColumnType {
        ColumnType::BigInteger
    }
}

impl Nullable for Id {
    fn null() -> Value {
        i64::null()
    }
}

impl IntoActiveValue<Self> for Id {
    fn into_active_value(self) -> ActiveValue<Self> {
        ActiveValue::Set(self)
    }
}

/// A primary key needs it.
impl TryFromU64 for Id {
    fn try_from_u64(value: u64) -> Result<Self, DbErr> {
        Ok(Self::new(value))
    }
}
