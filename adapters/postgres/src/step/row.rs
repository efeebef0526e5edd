//! A row of one of the five tables, and the line that it travels as.

use std::fmt::{Display, Write};

use tallymark_core::{
    Hold, HoldDetails, HoldItem, HoldState, KeyRecord, Name, Outcome, Stock, UnixMillis,
};
use tallymark_std::{
    Entry, Error, ErrorKind,
    backend::{DeviceRow, Table, not_implemented, text},
};

/// Separates the values of a list.
pub(crate) const LIST: char = '\x1f';

pub(super) type Items = Vec<HoldItem<String>>;

/// In the order in which new rows are added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    Key,
    Hold,
    Stock,
    Counter,
    Device,
}

/// What a step may have to wait for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum RowId {
    /// The store's own row, while its status or a setting is being changed.
    Store,
    Named(Kind, String),
}

#[derive(Clone)]
pub(super) enum Value {
    Key(KeyRecord, Vec<Outcome>),
    Hold(Hold, Items, HoldDetails<String>),
    Stock(Stock),
    Counter(i64),
    Device(String),
}

/// A line's table, name and value. The value is `None` if it is damaged.
pub(super) struct Line<'a>(pub Kind, pub &'a str, pub Option<Value>);

impl Kind {
    pub const ALL: [Self; 5] = [Self::Key, Self::Hold, Self::Stock, Self::Counter, Self::Device];

    pub fn of(table: Table) -> Result<Self, Error> {
        Ok(match table {
            Table::Counters => Self::Counter,
            Table::Stocks => Self::Stock,
            Table::Holds => Self::Hold,
            Table::Keys => Self::Key,
            Table::Devices => Self::Device,
            _ => return Err(not_implemented("table")),
        })
    }

    pub const fn table(self) -> &'static str {
        ["request_keys", "holds", "stocks", "counters", "devices"][self as usize]
    }

    pub fn from_table(table: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|kind| kind.table() == table)
    }

    pub fn damaged(self, name: &str) -> Error {
        Error::new(ErrorKind::Damaged, format!("{} is damaged", RowId::Named(self, name.into())))
    }
}

impl RowId {
    /// Its table and its name, as the functions of the schema take them.
    pub fn parts(&self) -> [&str; 2] {
        match self {
            Self::Store => ["store", ""],
            Self::Named(kind, name) => [kind.table(), name],
        }
    }

    pub fn line(&self) -> String {
        self.parts().join("\t")
    }

    pub fn from_line(line: &str) -> Self {
        let named = line
            .split_once('\t')
            .and_then(|(table, name)| Some(Self::Named(Kind::from_table(table)?, name.into())));
        named.unwrap_or(Self::Store)
    }
}

impl Display for RowId {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self::Named(kind, name) = self else { return f.write_str("the store") };
        let kind = ["request key", "hold", "stock", "counter", "row"][*kind as usize];
        write!(f, "the {kind} {name:?}")
    }
}

impl<'a> Line<'a> {
    pub fn parse(line: &'a str) -> Option<Self> {
        let mut fields = line.split('\t');
        let (kind, name) = (Kind::from_table(fields.next()?)?, fields.next()?);
        let value = Value::parse(kind, &mut fields).filter(|_| fields.next().is_none());
        Some(Self(kind, name, value))
    }

    pub fn into_entry(self) -> Result<Entry, Error> {
        let name = self.1.to_owned();
        Ok(match self.2.ok_or_else(|| self.0.damaged(&name))? {
            Value::Key(record, outcomes) => Entry::key(name, record, outcomes),
            Value::Hold(hold, items, details) => Entry::hold(name, hold, items, details),
            Value::Stock(stock) => Entry::Stock { name, stock },
            Value::Counter(value) => Entry::Counter { name, value },
            Value::Device(text) => Entry::Device(DeviceRow { name, text }),
        })
    }
}

impl Value {
    /// Whether it is a hold that should expire.
    pub fn is_due(&self, now: UnixMillis) -> bool {
        matches!(self, Self::Hold(hold, ..) if hold.is_open() && hold.is_due(now))
    }

    fn parse<'a>(kind: Kind, fields: &mut impl Iterator<Item = &'a str>) -> Option<Self> {
        Some(match kind {
            Kind::Counter => Self::Counter(number(fields)?),
            Kind::Device => {
                let is_sound = |text: &&str| !text.is_empty() && !text.contains(char::is_control);
                Self::Device(fields.next().filter(is_sound)?.into())
            }
            Kind::Stock => {
                let stock = Stock::new(number(fields)?, number(fields)?, number(fields)?).ok()?;
                Self::Stock(stock.with_held(number(fields)?).ok()?)
            }
            Kind::Key => {
                let (fingerprint, until): (i64, _) = (number(fields)?, UnixMillis(number(fields)?));
                let (own, outcomes) = text::outcomes_from_text(fields.next()?)?;
                Self::Key(KeyRecord::new(fingerprint.cast_unsigned(), own, until), outcomes)
            }
            Kind::Hold => {
                let state = HoldState::from_name(fields.next()?)?;
                let hold = Hold::new(state, optional(fields)?.map(UnixMillis));
                let hold = hold.with_revision(number(fields)?);
                let items = parse_items([fields.next()?, fields.next()?, fields.next()?])?;
                let mut details = HoldDetails::NONE;
                details.created = optional(fields)?.map(UnixMillis);
                details.ended = optional(fields)?.map(UnixMillis);
                details.first_items = optional(fields)?.map(i64::cast_unsigned);
                details.last_items = optional(fields)?.map(i64::cast_unsigned);
                details.note = Some(fields.next()?).filter(|it| !it.is_empty()).map(Into::into);
                Self::Hold(hold, items, details)
            }
        })
    }

    /// Writes each field after a tab.
    pub fn write(&self, out: &mut String) {
        match self {
            Self::Counter(value) => field(out, Some(*value)),
            Self::Device(text) => field(out, Some(text)),
            Self::Stock(it) => [it.available(), it.reserved(), it.completed(), it.held()]
                .into_iter()
                .for_each(|units| field(out, Some(units))),
            Self::Key(record, outcomes) => {
                field(out, Some(record.fingerprint.cast_signed()));
                field(out, Some(record.kept_until.0));
                field(out, Some(text::outcomes_to_text(record.outcome, outcomes.iter().copied())));
            }
            Self::Hold(hold, items, details) => {
                field(out, Some(hold.state().name()));
                field(out, hold.due().map(|due| due.0));
                field(out, Some(hold.revision()));
                list(out, items.iter().map(|item| &item.name));
                list(out, items.iter().map(|item| item.units));
                list(out, items.iter().map(|item| item.completed));
                field(out, details.created.map(|it| it.0));
                field(out, details.ended.map(|it| it.0));
                field(out, details.first_items.map(u64::cast_signed));
                field(out, details.last_items.map(u64::cast_signed));
                field(out, details.note.as_ref());
            }
        }
    }

    /// The stocks of a hold that is open.
    pub fn open_stocks(&self) -> impl Iterator<Item = &str> {
        let items = match self {
            Self::Hold(hold, items, _) if hold.is_open() => &items[..],
            _ => &[],
        };
        items.iter().map(|item| item.name.as_str())
    }
}

fn parse_items(lists: [&str; 3]) -> Option<Items> {
    let [names, mut units, mut completed] = lists.map(|list| list.split(LIST));
    let item = |name| {
        let name = Name::new(name).ok()?.as_str().into();
        let (units, completed) = (number(&mut units)?, number(&mut completed)?);
        (completed <= units).then_some(HoldItem { name, units, completed })
    };
    let items = names.map(item).collect::<Option<_>>()?;
    units.next().or(completed.next()).is_none().then_some(items)
}

pub(crate) fn number<'a, T: std::str::FromStr>(
    fields: &mut impl Iterator<Item = &'a str>,
) -> Option<T> {
    fields.next()?.parse().ok()
}

pub(crate) fn optional<'a, T: std::str::FromStr>(
    fields: &mut impl Iterator<Item = &'a str>,
) -> Option<Option<T>> {
    match fields.next()? {
        "" => Some(None),
        text => text.parse().ok().map(Some),
    }
}

pub(super) fn field(out: &mut String, value: Option<impl Display>) {
    list(out, value);
}

fn list(out: &mut String, values: impl IntoIterator<Item = impl Display>) {
    out.push('\t');
    for (at, value) in values.into_iter().enumerate() {
        out.extend((at > 0).then_some(LIST));
        let _infallible = write!(out, "{value}");
    }
}

/// Adds `text` to a list that `separator` divides.
pub(crate) fn push(list: &mut String, separator: char, text: &str) {
    list.extend((!list.is_empty()).then_some(separator));
    list.push_str(text);
}
