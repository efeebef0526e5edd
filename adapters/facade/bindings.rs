//! What the program, the server and the bindings share. It is not for programs, and may change in any release.

use std::{ffi::OsStr, fmt::Display, str::FromStr};

use crate::{
    Builder, Codec, Error, ErrorKind, HoldOp, HoldOutcome, HoldState, HoldStore, Id, IdText,
    Layout, Op, Parts, Refusal, Reply, Request, Store, StoreOptions, UtcOffset,
    environment::{SETTINGS, invalid, parse, variable},
    parse_duration,
};

/// Settings as text, by the names of their variables in lower case.
pub type Settings<'a> = &'a [(&'a str, &'a str)];

/// The environment's settings, changed by these.
pub fn builder(settings: Settings<'_>) -> Result<Builder, Error> {
    settings.iter().try_fold(Builder::from_env()?, |builder, &(name, value)| {
        let known = SETTINGS.iter().find(|(known, _)| *known == name);
        let (_, set) = known.ok_or_else(|| unknown(name, &SETTINGS.map(|(name, _)| name)))?;
        let set =
            if value.is_empty() { Err("it is empty".into()) } else { set(builder, value.as_ref()) };
        set.map_err(|why| invalid(name, value.as_ref(), why))
    })
}

/// The store at `url`, or else the default one.
pub fn store(url: Option<&str>, settings: Settings<'_>) -> Result<Store, Error> {
    let options = url.into_iter().fold(StoreOptions::from_env()?, StoreOptions::url);
    let set = |options: StoreOptions, &(name, value): &(&str, &str)| match name {
        "token" => Ok(options.token(value)),
        "retention" => match parse_duration(value) {
            Ok(retention) => Ok(options.retention(retention)),
            Err(why) => Err(invalid(name, value.as_ref(), why.to_string())),
        },
        _ => Err(unknown(name, &["token", "retention"])),
    };
    settings.iter().try_fold(options, set)?.open()
}

/// Writes and reads the ids of one layout.
#[derive(Clone, Copy, Debug)]
pub struct Forms {
    layout: Layout,
    codec: Codec,
}

impl Forms {
    /// What is left out comes from its variable, or else is the default.
    pub fn new(layout: Option<&str>, utc_offset: Option<&str>) -> Result<Self, Error> {
        let layout = setting("layout", layout)?.unwrap_or(Layout::IDWORKER);
        let offset = setting("utc_offset", utc_offset)?.unwrap_or(UtcOffset::UTC);
        Ok(Self { layout, codec: Codec::new(layout, offset) })
    }

    /// An id as text.
    pub fn encode(&self, id: u64, format: &str) -> Result<IdText, Error> {
        self.layout.decode(Id::new(id))?;
        Ok(self.codec.encode(Id::new(id), format.parse()?)?)
    }

    /// An id and its fields. With no `format`, the text's length and letters tell it.
    pub fn decode(&self, text: &str, format: Option<&str>) -> Result<(u64, Parts), Error> {
        let id = match format {
            Some(format) => self.codec.parse(text, format.parse()?)?,
            None => self.codec.detect(text)?.id,
        };
        Ok((id.get(), self.layout.decode(id)?))
    }
}

/// One call on a store. A create succeeds only if its hold has the units.
pub fn apply(store: &Store, name: &str, op: Op<'_>, key: Option<&str>) -> Result<Reply, Error> {
    let mut request = Request::new(name, op);
    request.key = key;
    let reply = store.clone().apply_request(request)?;
    if let Op::Hold(HoldOp::Create { .. }) = op {
        require_held(reply.hold()?)?;
    }
    Ok(reply)
}

/// For a create: refuses a repeat whose hold no longer has its units, so that success means them.
pub fn require_held(outcome: HoldOutcome) -> Result<HoldOutcome, Refusal> {
    match outcome.hold.state() {
        state @ (HoldState::Released | HoldState::Expired) => Err(Refusal::HoldEnded { state }),
        HoldState::Open | HoldState::Completed => Ok(outcome),
    }
}

/// The error's code, as in the HTTP API.
#[cfg(feature = "http")]
pub fn code(error: &Error) -> String {
    use tallymark_http::wire::Problem;
    error.cause_as::<Refusal>().map_or_else(|| Problem::from(error.clone()), |&it| it.into()).code
}

fn setting<T: FromStr<Err: Display>>(name: &str, given: Option<&str>) -> Result<Option<T>, Error> {
    let stored = variable(&format!("TALLYMARK_{}", name.to_ascii_uppercase()));
    let value = given.map(OsStr::new).or(stored.as_deref());
    value.map(|value| parse(value).map_err(|why| invalid(name, value, why))).transpose()
}

fn unknown(name: &str, known: &[&str]) -> Error {
    Error::new(
        ErrorKind::InvalidInput,
        format!("{name:?} is no setting; there are {}", known.join(", ")),
    )
}
