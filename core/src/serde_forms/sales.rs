//! A stock and a hold have the members that the HTTP API gives them, less those that follow from
//! the others. Reading refuses what no store could have.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::Error};

use crate::{Hold, HoldState, Stock, UnixMillis};

#[derive(Serialize, Deserialize)]
#[serde(rename = "Stock")]
struct StockForm {
    available: u64,
    reserved: u64,
    completed: u64,
    held: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(rename = "Hold")]
struct HoldForm {
    state: HoldState,
    due_ms: Option<u64>,
    revision: u32,
}

impl Serialize for Stock {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let (available, reserved) = (self.available(), self.reserved());
        StockForm { available, reserved, completed: self.completed(), held: self.held() }
            .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Stock {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let StockForm { available, reserved, completed, held } =
            StockForm::deserialize(deserializer)?;
        let stock = Self::new(available, reserved, completed).map_err(D::Error::custom)?;
        stock.with_held(held).map_err(|_| {
            D::Error::custom(format_args!(
                "{held} units are held, but only {reserved} are reserved"
            ))
        })
    }
}

impl Serialize for Hold {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let due_ms = self.due().map(|due| due.0);
        HoldForm { state: self.state(), due_ms, revision: self.revision() }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Hold {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let HoldForm { state, due_ms, revision } = HoldForm::deserialize(deserializer)?;
        let hold = Self::new(state, due_ms.map(UnixMillis)).with_revision(revision);
        let fault = "a hold's due_ms must be below 2^53, and only an open hold may have none";
        hold.has_sound_due().then_some(hold).ok_or_else(|| D::Error::custom(fault))
    }
}
