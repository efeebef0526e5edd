use std::{env, ffi::OsString, fmt::Display, str::FromStr};

use crate::{Builder, Error, ErrorKind};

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
    /// | `TALLYMARK_REQUIRE_SCOPE` | [`require_scope`](Self::require_scope) |
    /// | `TALLYMARK_UTC_OFFSET` | [`utc_offset`](Self::utc_offset) |
    pub fn from_env() -> Result<Self, Error> {
        Ok(Self::new()
            .with_some(parsed("TALLYMARK_LAYOUT")?, Self::layout)
            .with_some(parsed("TALLYMARK_WORKER")?, Self::worker)
            .with_some(parsed::<String>("TALLYMARK_LEASE")?, Self::lease)
            .with_some(parsed::<String>("TALLYMARK_SERVER")?, Self::server)
            .with_some(parsed::<String>("TALLYMARK_TOKEN")?, Self::token)
            .with_some(parsed("TALLYMARK_TAKE_OVER")?.map(|Switch(on)| on), Self::take_over)
            .with_some(variable("TALLYMARK_WORKER_DIR"), Self::worker_dir)
            .with_some(variable("TALLYMARK_CLAIM_DIR"), Self::claim_dir)
            .with_some(parsed("TALLYMARK_LANES")?, Self::lanes)
            .with_some(parsed("TALLYMARK_REQUIRE_SCOPE")?, Self::require_scope)
            .with_some(parsed("TALLYMARK_UTC_OFFSET")?, Self::utc_offset))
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

fn parsed<T: FromStr<Err: Display>>(name: &str) -> Result<Option<T>, Error> {
    let Some(value) = variable(name) else { return Ok(None) };
    let text = value.to_string_lossy();
    let invalid = |why| Error::new(ErrorKind::InvalidInput, format!("{name} is {text:?}: {why}"));
    text.trim().parse().map(Some).map_err(invalid)
}
