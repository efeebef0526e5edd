use std::{
    env,
    ffi::{OsStr, OsString},
    fmt::Display,
    str::FromStr,
};

use crate::{Builder, ClockPolicy, Error, ErrorKind, parse_duration};

type Set = fn(Builder, &OsStr) -> Result<Builder, String>;

/// The settings that have a text form, for variables and for other languages.
const SETTINGS: [(&str, Set); 13] = [
    ("layout", |builder, value| Ok(builder.layout(parse(value)?))),
    ("worker", |builder, value| Ok(builder.worker(parse(value)?))),
    ("lease", |builder, value| Ok(builder.lease(parse::<String>(value)?))),
    ("server", |builder, value| Ok(builder.server(parse::<String>(value)?))),
    ("token", |builder, value| Ok(builder.token(parse::<String>(value)?))),
    ("take_over", |builder, value| Ok(builder.take_over(parse::<Switch>(value)?.0))),
    ("worker_dir", |builder, value| Ok(builder.worker_dir(value))),
    ("claim_dir", |builder, value| Ok(builder.claim_dir(value))),
    ("lanes", |builder, value| Ok(builder.lanes(parse(value)?))),
    ("spread", |builder, value| Ok(builder.spread(parse(value)?))),
    ("require_scope", |builder, value| Ok(builder.require_scope(parse(value)?))),
    ("utc_offset", |builder, value| Ok(builder.utc_offset(parse(value)?))),
    ("clock_policy", set_clock_policy),
];

impl Builder {
    /// The default settings, changed by whichever of these variables are set and not empty:
    ///
    /// | variable | setting |
    /// |---|---|
    /// | `TALLYMARK_LAYOUT` | [`layout`](Self::layout) |
    /// | `TALLYMARK_WORKER` | [`worker`](Self::worker) |
    /// | `TALLYMARK_LEASE` | [`lease`](Self::lease) |
    /// | `TALLYMARK_SERVER` | [`server`](Self::server) |
    /// | `TALLYMARK_TOKEN` | [`token`](Self::token) |
    /// | `TALLYMARK_TAKE_OVER` | [`take_over`](Self::take_over) |
    /// | `TALLYMARK_WORKER_DIR` | [`worker_dir`](Self::worker_dir) |
    /// | `TALLYMARK_CLAIM_DIR` | [`claim_dir`](Self::claim_dir) |
    /// | `TALLYMARK_LANES` | [`lanes`](Self::lanes) |
    /// | `TALLYMARK_SPREAD` | [`spread`](Self::spread) |
    /// | `TALLYMARK_REQUIRE_SCOPE` | [`require_scope`](Self::require_scope) |
    /// | `TALLYMARK_UTC_OFFSET` | [`utc_offset`](Self::utc_offset) |
    /// | `TALLYMARK_CLOCK_POLICY` | [`clock_policy`](Self::clock_policy): `lead`, `never-lead`, or with a tolerance `never-lead:30s` |
    pub fn from_env() -> Result<Self, Error> {
        SETTINGS.iter().try_fold(Self::new(), |builder, (name, set)| {
            let name = format!("TALLYMARK_{}", name.to_ascii_uppercase());
            let Some(value) = variable(&name) else { return Ok(builder) };
            set(builder, &value).map_err(|why| invalid(&name, &value, why))
        })
    }

    /// Applies a setting that is given as text, as in a configuration file. Its name is that of its
    /// [variable](Self::from_env), in lower case and without `TALLYMARK_`.
    ///
    /// ```
    /// # use tallymark::{Builder, Layout};
    /// let builder = Builder::new().with_setting("layout", "js53")?;
    /// assert_eq!(builder.worker_folder()?.layout(), Layout::JS53);
    /// assert!(builder.with_setting("lanes", "many").is_err());
    /// # Ok::<(), tallymark::Error>(())
    /// ```
    #[doc(hidden)]
    pub fn with_setting(self, name: &str, value: &str) -> Result<Self, Error> {
        let Some((_, set)) = SETTINGS.iter().find(|(known, _)| *known == name) else {
            let known = SETTINGS.map(|(name, _)| name).join(", ");
            let message = format!("{name:?} is not a setting; the settings are {known}");
            return Err(Error::new(ErrorKind::InvalidInput, message));
        };
        let set =
            if value.is_empty() { Err("it is empty".into()) } else { set(self, value.as_ref()) };
        set.map_err(|why| invalid(name, value.as_ref(), why))
    }

    /// Applies a setting only if there is a value for it, as for an optional flag.
    ///
    /// ```
    /// # use tallymark::{Builder, Layout};
    /// let builder = Builder::new().with_some(Some(Layout::JS53), Builder::layout);
    /// assert_eq!(builder.with_some(None, Builder::layout).worker_folder()?.layout(), Layout::JS53);
    /// # Ok::<(), tallymark::Error>(())
    /// ```
    pub fn with_some<T>(self, value: Option<T>, set: impl FnOnce(Self, T) -> Self) -> Self {
        match value {
            Some(value) => set(self, value),
            None => self,
        }
    }
}

fn set_clock_policy(builder: Builder, value: &OsStr) -> Result<Builder, String> {
    let text = parse::<String>(value)?.to_ascii_lowercase();
    let policy = match text.split_once(':') {
        None if text == "lead" => ClockPolicy::Lead,
        None if text == "never-lead" => builder.never_lead(),
        Some(("never-lead", tolerance)) => {
            let tolerance = parse_duration(tolerance).map_err(|why| why.to_string())?;
            let tolerance_ms = tolerance.as_millis().try_into().unwrap_or(u32::MAX);
            ClockPolicy::NeverLead { tolerance_ms }
        }
        _ => return Err("expected lead, never-lead, or a tolerance as in never-lead:30s".into()),
    };
    Ok(builder.clock_policy(policy))
}

/// The same words as the command line takes.
struct Switch(bool);

impl FromStr for Switch {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match &*text.to_ascii_lowercase() {
            "1" | "true" | "t" | "yes" | "y" | "on" => Ok(Self(true)),
            "0" | "false" | "f" | "no" | "n" | "off" => Ok(Self(false)),
            _ => Err("expected true or false"),
        }
    }
}

pub(crate) fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

fn parse<T: FromStr<Err: Display>>(value: &OsStr) -> Result<T, String> {
    value.to_string_lossy().trim().parse().map_err(|why: T::Err| why.to_string())
}

fn invalid(name: &str, value: &OsStr, why: String) -> Error {
    Error::new(ErrorKind::InvalidInput, format!("{name} is {:?}: {why}", value.to_string_lossy()))
}
