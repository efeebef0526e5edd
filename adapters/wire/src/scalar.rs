//! Values that travel as strings.

use std::{borrow::Cow, fmt, str::FromStr};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// Anything with a text form.
#[derive(Clone, Copy, Debug)]
pub struct Text<T>(pub T);

/// A signed 64-bit integer in a string, since JavaScript would round it as a number. A request may
/// give a number instead, up to 2^53 - 1.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
#[cfg_attr(feature = "schema", schema(value_type = String))]
pub struct Exact(pub i64);

impl<T: fmt::Display> Serialize for Text<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

impl<'de, T: FromStr<Err: fmt::Display>> Deserialize<'de> for Text<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Cow::<str>::deserialize(deserializer)?.parse().map(Self).map_err(de::Error::custom)
    }
}

impl Serialize for Exact {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

impl<'de> Deserialize<'de> for Exact {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ExactVisitor)
    }
}

struct ExactVisitor;

impl de::Visitor<'_> for ExactVisitor {
    type Value = Exact;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a signed 64-bit integer in a string, or a whole number below 2^53")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Exact, E> {
        text.parse().map(Exact).map_err(|_| E::invalid_value(de::Unexpected::Other("text"), &self))
    }

    /// A larger one may have been rounded on its way here.
    fn visit_i64<E: de::Error>(self, value: i64) -> Result<Exact, E> {
        let is_exact = value.unsigned_abs() < 1 << 53;
        is_exact
            .then_some(Exact(value))
            .ok_or_else(|| E::invalid_value(de::Unexpected::Signed(value), &self))
    }

    fn visit_u64<E: de::Error>(self, value: u64) -> Result<Exact, E> {
        let too_large = |_| E::invalid_value(de::Unexpected::Unsigned(value), &self);
        ExactVisitor.visit_i64(value.try_into().map_err(too_large)?)
    }
}
