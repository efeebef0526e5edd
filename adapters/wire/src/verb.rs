use std::borrow::Cow;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use tallymark_core::table;

/// An operation's name, from the core's table.
#[derive(Clone, Copy, Debug)]
pub struct Verb(pub table::Verb);

impl Serialize for Verb {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.0.spec().name)
    }
}

impl<'de> Deserialize<'de> for Verb {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let name = Cow::<str>::deserialize(deserializer)?;
        let verb = table::Verb::from_name(&name).map(Self);
        verb.ok_or_else(|| de::Error::unknown_variant(&name, table::Verb::NAMES))
    }
}

#[cfg(feature = "schema")]
impl utoipa::PartialSchema for Verb {
    fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
        use utoipa::openapi::{ObjectBuilder, Type};
        let names = table::Verb::NAMES.iter().copied();
        ObjectBuilder::new().schema_type(Type::String).enum_values(Some(names)).into()
    }
}

#[cfg(feature = "schema")]
impl utoipa::ToSchema for Verb {}
