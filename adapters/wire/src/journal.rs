//! The journal, and the settings that a store keeps.

use std::time::Duration;

use serde::{Deserialize, Deserializer};
use tallymark_core::UnixMillis;
use tallymark_std::{self as host, JournalChange};

use crate::{Exact, Figures, HoldStatus};

wire! {
    /// One change or expiry. Members that do not apply are left out.
    #[derive(Default)]
    pub struct JournalEntry {
        pub cursor: String,
        /// In RFC 3339.
        pub time: String,
        pub time_ms: u64,
        /// The operation's name, `hold_expire`, or one that begins with `device_`.
        pub op: String,
        /// The counter, the stock, the hold's key or the device's serial. A number has its counter's.
        pub name: String,
        /// What `counter_next` added.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub step: Option<Exact>,
        /// The counter afterwards, unless it was deleted.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub value: Option<Exact>,
        /// The number that `number_next` gave out, or what happened to a device, in words.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub text: Option<String>,
        /// The units of the stock that were moved, added or taken.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub moved: Option<u64>,
        /// By how many units the available ones rose, or fell.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub available_change: Option<i64>,
        /// The stock afterwards, unless it was deleted.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub stock: Option<Figures>,
        /// The hold afterwards.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub hold: Option<HoldStatus>,
        /// What the change of the hold did to each of its stocks.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub items: Option<Vec<JournalItem>>,
        /// The request key.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub key: Option<String>,
        /// The same for all the entries of one transaction.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub transaction: Option<Exact>,
        /// The name of the token that the request came with.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub token: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub note: Option<String>,
    }

    pub struct JournalItem {
        /// The stock's name.
        pub name: String,
        /// The hold's units afterwards, the completed ones included.
        pub units: u64,
        pub completed: u64,
        /// By how many units the stock's available ones rose, or fell.
        pub available_change: i64,
        /// The stock afterwards.
        pub stock: Figures,
    }

    pub struct JournalPage {
        /// Oldest first.
        pub entries: Vec<JournalEntry>,
        /// The `after` of the next page. It equals `end` once there is nothing more to read.
        pub next: String,
        /// The cursor just before the oldest entry that is kept.
        pub start: String,
        /// The cursor of the latest entry.
        pub end: String,
    }

    /// The settings that a store keeps itself.
    pub struct Settings {
        /// How long ended holds and request keys are kept, or null if the store leaves that to each process.
        pub retention_ms: Option<u64>,
        /// Which entries the journal keeps: `off`, `default`, a count, a time such as `400d`, or `forever`.
        pub journal: String,
    }

    /// New values of settings. One that is left out stays as it is.
    #[derive(Default)]
    #[serde(deny_unknown_fields)]
    pub struct ChangeSettings {
        /// How long to keep ended holds and request keys. Null leaves that to each process.
        #[serde(default, deserialize_with = "even_null", skip_serializing_if = "Option::is_none")]
        pub retention_ms: Option<Option<u64>>,
        /// `off`, `default`, a count, a time such as `400d`, or `forever`.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub journal: Option<String>,
    }

    #[serde(deny_unknown_fields)]
    pub struct RestoreJournal {
        /// The cursor that the entries follow in the other store.
        pub after: String,
        /// As the other store gave them.
        pub entries: Vec<JournalEntry>,
    }

    pub struct Expired {
        /// Whether more holds may be due.
        pub more: bool,
    }
}

/// Tells a member that is null from one that is missing.
fn even_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Option<u64>>, D::Error> {
    Option::deserialize(deserializer).map(Some)
}

impl From<host::JournalEntry> for JournalEntry {
    fn from(entry: host::JournalEntry) -> Self {
        let base = Self {
            cursor: entry.cursor.to_string(),
            time: entry.time.to_string(),
            time_ms: entry.time.0,
            op: entry.op.into(),
            name: entry.name,
            key: entry.key,
            transaction: entry.transaction.map(|first| Exact(first.cast_signed())),
            token: entry.token_name,
            note: entry.note,
            ..Self::default()
        };
        match entry.change {
            JournalChange::Counter { step, value } => {
                Self { step: step.map(Exact), value: value.map(Exact), ..base }
            }
            JournalChange::Number { value, text } => {
                Self { value: Some(Exact(value)), text: Some(text), ..base }
            }
            JournalChange::Stock { moved, available_change, stock } => Self {
                moved: Some(moved),
                available_change: Some(available_change),
                stock: stock.map(Into::into),
                ..base
            },
            JournalChange::Hold { hold, items } => {
                let item = |it: host::JournalItem| JournalItem {
                    name: it.name,
                    units: it.units,
                    completed: it.completed,
                    available_change: it.available_change,
                    stock: it.stock.into(),
                };
                Self {
                    hold: Some(hold.into()),
                    items: Some(items.into_iter().map(item).collect()),
                    ..base
                }
            }
            JournalChange::Device { text } => Self { text: Some(text), ..base },
            _ => base,
        }
    }
}

impl JournalEntry {
    /// `None` if no store could have written it.
    pub fn into_entry(self) -> Option<host::JournalEntry> {
        let value = self.value.map(|it| it.0);
        let change = match (self.hold, self.moved, self.text) {
            (Some(hold), ..) => {
                let item = |it: JournalItem| {
                    let stock = it.stock.to_stock().ok()?;
                    Some(host::JournalItem::new(
                        it.name,
                        it.units,
                        it.completed,
                        it.available_change,
                        stock,
                    ))
                };
                JournalChange::Hold {
                    hold: hold.to_hold()?,
                    items: self.items?.into_iter().map(item).collect::<Option<_>>()?,
                }
            }
            (_, Some(moved), _) => JournalChange::Stock {
                moved,
                available_change: self.available_change?,
                stock: self.stock.map(|it| it.to_stock()).transpose().ok()?,
            },
            (.., Some(text)) => match value {
                Some(value) => JournalChange::Number { value, text },
                None => JournalChange::Device { text },
            },
            _ => JournalChange::Counter { step: self.step.map(|it| it.0), value },
        };
        let op = host::journal_op(&self.op)?;
        let mut entry = host::JournalEntry::new(
            self.cursor.parse().ok()?,
            UnixMillis(self.time_ms),
            op,
            self.name,
            change,
        );
        (entry.key, entry.token_name, entry.note) = (self.key, self.token, self.note);
        entry.transaction = self.transaction.map(|it| it.0.try_into()).transpose().ok()?;
        Some(entry)
    }
}

impl From<host::JournalPage> for JournalPage {
    fn from(page: host::JournalPage) -> Self {
        let [next, start, end] = [page.next, page.start, page.end].map(|it| it.to_string());
        Self { entries: page.entries.into_iter().map(Into::into).collect(), next, start, end }
    }
}

impl JournalPage {
    pub fn into_page(self) -> Option<host::JournalPage> {
        let entries =
            self.entries.into_iter().map(JournalEntry::into_entry).collect::<Option<_>>()?;
        let [next, start, end] = [self.next, self.start, self.end].map(|it| it.parse().ok());
        Some(host::JournalPage::new(entries, next?, start?, end?))
    }
}

impl From<host::StoreSettings> for Settings {
    fn from(settings: host::StoreSettings) -> Self {
        let retention_ms = settings.retention.map(|it| it.as_millis() as u64);
        Self { retention_ms, journal: settings.journal.to_string() }
    }
}

impl Settings {
    pub fn to_settings(&self) -> Option<host::StoreSettings> {
        Some(host::StoreSettings::new(
            self.retention_ms.map(Duration::from_millis),
            self.journal.parse().ok()?,
        ))
    }
}

impl TryFrom<host::Setting> for ChangeSettings {
    type Error = host::Error;

    fn try_from(setting: host::Setting) -> Result<Self, host::Error> {
        Ok(match setting {
            host::Setting::Retention(time) => {
                Self { retention_ms: Some(time.map(|it| it.as_millis() as u64)), journal: None }
            }
            host::Setting::Journal(keep) => {
                Self { retention_ms: None, journal: Some(keep.to_string()) }
            }
            _ => return Err(host::backend::not_implemented("setting")),
        })
    }
}

impl ChangeSettings {
    /// An error if any of them is out of range.
    pub fn to_changes(&self) -> Result<Vec<host::Setting>, host::Error> {
        let retention =
            self.retention_ms.map(|ms| host::Setting::Retention(ms.map(Duration::from_millis)));
        let journal = self.journal.as_deref().map(str::parse).transpose()?;
        let changes = retention.into_iter().chain(journal.map(host::Setting::Journal));
        changes.map(|change| change.check().map(|()| change)).collect()
    }
}
