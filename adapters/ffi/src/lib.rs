//! What the bindings for C, Python and PHP share. This crate is internal, and may change in any release.

mod calls;
mod details;
mod pages;

use std::{env, fmt::Display, str::FromStr, time::Duration};

use tallymark::{
    Builder, Codec, Decoded, Decoder, Error, ErrorKind, Id, IdText, LayoutText, Store,
    StoreOptions, UtcOffset, parse_duration, postgres::Schema,
};
pub use tallymark_wire::Operation;

pub use self::{
    calls::{apply, transact},
    details::{Details, explained},
    pages::{Page, counters, holds, journal, stocks},
};

/// Settings as text, by the names of their variables in lower case.
pub type Settings<'a> = &'a [(&'a str, &'a str)];

/// The environment's settings, changed by these.
pub fn builder(settings: Settings<'_>) -> Result<Builder, Error> {
    settings
        .iter()
        .try_fold(Builder::from_env()?, |builder, (name, value)| builder.with_setting(name, value))
}

/// The store at `url`, or else the default one.
pub fn store(url: Option<&str>, settings: Settings<'_>) -> Result<Store, Error> {
    let options = url.into_iter().fold(StoreOptions::from_env()?, StoreOptions::url);
    let set = |options: StoreOptions, &(name, value): &(&str, &str)| match name {
        "token" => Ok(options.token(value)),
        "retention" => Ok(options.retention(retention(value)?)),
        _ => Err(Error::new(
            ErrorKind::InvalidInput,
            format!("{name:?} is not a setting; the settings are token, retention"),
        )),
    };
    settings.iter().try_fold(options, set)?.open()
}

/// For calls inside the caller's transaction. A retention that is left out comes from its variable.
pub fn schema(name: &str, retention: Option<&str>, create: bool) -> Result<Schema, Error> {
    let given = setting::<String>("retention", retention)?;
    let retention = given.as_deref().map(self::retention).transpose()?;
    retention.into_iter().try_fold(Schema::new(name)?.create(create), Schema::retention)
}

/// Writes and reads the ids of one layout.
#[derive(Clone, Copy, Debug)]
pub struct Forms {
    layout: Option<LayoutText>,
    offset: UtcOffset,
}

impl Forms {
    /// What is left out comes from its variable, or else is the default.
    pub fn new(layout: Option<&str>, utc_offset: Option<&str>) -> Result<Self, Error> {
        let layout = setting("layout", layout)?;
        Ok(Self { layout, offset: setting("utc_offset", utc_offset)?.unwrap_or_default() })
    }

    /// An id as text.
    pub fn encode(&self, id: u64, format: &str) -> Result<IdText, Error> {
        let layout = self.layout.unwrap_or_default().layout();
        layout.decode(Id::new(id))?;
        Ok(Codec::new(layout, self.offset).encode(Id::new(id), format.parse()?)?)
    }

    /// An id and its fields. With no `format`, the text's length and letters tell it.
    pub fn decode(&self, text: &str, format: Option<&str>) -> Result<Decoded, Error> {
        let format = format.map(str::parse).transpose()?;
        Decoder::of_options(self.layout, format, self.offset).decode(text)
    }
}

/// A retention, from text such as `7d`.
pub fn retention(text: &str) -> Result<Duration, Error> {
    parse_duration(text).map_err(bad("retention", text))
}

fn setting<T: FromStr<Err: Display>>(name: &str, given: Option<&str>) -> Result<Option<T>, Error> {
    let stored = env::var_os(format!("TALLYMARK_{}", name.to_ascii_uppercase()));
    let stored = stored.as_deref().filter(|it| !it.is_empty()).map(|it| it.to_string_lossy());
    let value = given.or(stored.as_deref());
    value.map(|value| value.trim().parse().map_err(bad(name, value))).transpose()
}

fn bad<E: Display>(name: &str, value: &str) -> impl Fn(E) -> Error {
    move |why| Error::new(ErrorKind::InvalidInput, format!("{name} is {value:?}: {why}"))
}
