//! The options that several commands share.

use std::{path::PathBuf, time::Duration};

use clap::{
    Args,
    builder::{BoolishValueParser, PossibleValuesParser, TypedValueParser},
};
use tallymark::{
    Builder, Codec, Format, Layout, LayoutText, Request, Store, StoreOptions, UtcOffset,
    backend::Backend, parse_duration,
};
use tallymark_http::{Client, is_http_url};
use tallymark_std::epoch_warning;

use crate::failure::{Failure, warn};

#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// Where counters, stock and holds are kept: sqlite:FILE, file:DIR, postgres://HOST/DATABASE,
    /// redis://HOST or http://HOST:PORT [default: SQLite in the user's data folder]
    #[arg(
        long,
        global = true,
        env = "TALLYMARK_STORE",
        hide_env_values = true,
        value_name = "URL"
    )]
    store: Option<String>,
    /// How long the store keeps ended holds and request keys, unless it has a retention of its own [default: 24h]
    #[arg(long, global = true, env = "TALLYMARK_RETENTION", value_name = "T", value_parser = parse_duration)]
    #[arg(hide_short_help = true)]
    retention: Option<Duration>,
    /// A server's token. Other users can see a command line, so prefer TALLYMARK_TOKEN
    #[arg(
        long,
        global = true,
        env = "TALLYMARK_TOKEN",
        hide_env_values = true,
        hide_short_help = true
    )]
    pub token: Option<String>,
    /// The folder of worker files [default: ~/.idworkers]
    #[arg(long, global = true, env = "TALLYMARK_WORKER_DIR", value_name = "DIR")]
    worker_dir: Option<PathBuf>,
    /// Where this host records the worker ids in use by all its worker folders; set it to isolate a test
    #[arg(long, global = true, env = "TALLYMARK_CLAIM_DIR", value_name = "DIR")]
    #[arg(hide_short_help = true)]
    claim_dir: Option<PathBuf>,
    /// Print one JSON object a line
    #[arg(long, global = true, env = "TALLYMARK_JSON", value_parser = BoolishValueParser::new())]
    pub json: bool,
}

// What every change may carry.
#[derive(Debug, Default, Args)]
pub struct Labels {
    // No environment variable: if it were left set, it would make every `counter next` print the same value.
    /// Apply this change at most once; a repeat gets the first answer
    #[arg(long, value_name = "REQUEST_KEY")]
    pub key: Option<String>,
    /// Why, in up to 200 bytes, for the journal; a new hold keeps it too
    #[arg(long, value_name = "TEXT")]
    pub note: Option<String>,
}

#[derive(Clone, Debug, Default, Args)]
pub struct LayoutOption {
    /// idworker, icicle, twitter, discord, instagram, sonyflake, js53, mastodon, tiktok, tsid, or fields
    /// like time=41,worker=10,sequence=12,tick=1ms,epoch=2025-01-01 [default: idworker]
    #[arg(long, global = true, env = "TALLYMARK_LAYOUT")]
    pub layout: Option<LayoutText>,
}

#[derive(Debug, Args)]
pub struct SourceOptions {
    /// Take permanent worker ids from this server; `none` means no server [default: the server.address of
    /// idworker-client.properties]
    #[arg(long, env = "TALLYMARK_SERVER", hide_env_values = true, value_name = "URL")]
    pub server: Option<String>,
    /// Lease worker ids from this PostgreSQL, Redis or server; the default layout is then the pool's
    #[arg(long, env = "TALLYMARK_LEASE", hide_env_values = true, value_name = "URL")]
    pub lease: Option<String>,
    /// Take ids from this Icicle node; can be repeated; the default layout is then icicle
    #[arg(long, env = "TALLYMARK_ICICLE", hide_env_values = true, value_name = "URL")]
    #[arg(value_delimiter = ' ')]
    pub icicle: Vec<String>,
}

#[derive(Debug, Args)]
pub struct TextOptions {
    #[command(flatten)]
    pub ids: LayoutOption,
    /// The text form of the ids
    #[arg(long, env = "TALLYMARK_FORMAT", ignore_case = true, value_parser = format_parser())]
    pub format: Option<Format>,
    /// The UTC offset of Sids, and of dates that have none [default: +00:00]
    #[arg(long, env = "TALLYMARK_UTC_OFFSET", allow_hyphen_values = true, value_name = "+HH:MM")]
    pub utc_offset: Option<UtcOffset>,
}

impl Global {
    pub fn builder(&self, layout: Option<Layout>) -> Builder {
        Builder::new()
            .with_some(layout, Builder::layout)
            .with_some(self.worker_dir.as_ref(), Builder::worker_dir)
            .with_some(self.claim_dir.as_ref(), Builder::claim_dir)
            .with_some(self.token.as_ref(), Builder::token)
    }

    pub fn store_url(&self) -> Option<&str> {
        self.store.as_deref()
    }

    pub fn has_store_url(&self) -> bool {
        self.store.is_some()
    }

    pub fn client(&self, url: &str) -> Result<Client, Failure> {
        Ok(Client::new(url, self.token.as_deref())?)
    }

    /// The store's URL, if it is a server's.
    pub fn store_server(&self) -> Option<&str> {
        self.store.as_deref().filter(|url| is_http_url(url))
    }

    pub fn open_store(&self) -> Result<Store, Failure> {
        self.open_store_at(self.store.as_deref())
    }

    /// For a command that would do nothing on a mistyped path, and seem to have succeeded.
    pub fn open_existing_store(&self) -> Result<Store, Failure> {
        let store = self.open_store()?;
        // Any other failure comes again with the command's own call.
        if store.exists().unwrap_or(true) {
            return Ok(store);
        }
        let folder = || store.folder().map(|folder| folder.display().to_string());
        let place = store.pool().map(|pool| pool.location()).or_else(folder).unwrap_or_default();
        Err(Failure::BadInput(format!(
            "there is no store at {place}; check --store or TALLYMARK_STORE"
        )))
    }

    pub fn open_store_at(&self, url: Option<&str>) -> Result<Store, Failure> {
        let options = url.into_iter().fold(StoreOptions::new(), StoreOptions::url);
        let options = self.token.iter().fold(options, StoreOptions::token);
        Ok(self.retention.into_iter().fold(options, StoreOptions::retention).open()?)
    }
}

impl Labels {
    pub fn attach<'a>(&'a self, mut request: Request<'a>) -> Request<'a> {
        (request.key, request.note) = (self.key.as_deref(), self.note.as_deref());
        request
    }
}

impl LayoutOption {
    pub fn given(&self) -> Option<Layout> {
        self.layout.map(|text| text.layout())
    }

    pub fn layout(&self) -> Layout {
        self.given().unwrap_or(Layout::IDWORKER)
    }

    /// For a command with no generator or decoder, each of which warns by itself.
    pub fn warn_of_its_epoch(&self) {
        epoch_warning(self.layout()).into_iter().for_each(warn);
    }
}

impl TextOptions {
    pub fn layout(&self) -> Layout {
        self.ids.layout()
    }

    pub fn codec(&self) -> Result<Codec, Failure> {
        let codec = Codec::new(self.layout(), self.utc_offset.unwrap_or_default());
        codec.check_format(self.format.unwrap_or_default()).map_err(Failure::bad_input)?;
        Ok(codec)
    }
}

fn format_parser() -> impl TypedValueParser<Value = Format> {
    let names = Format::ALL.iter().map(|format| format.name());
    PossibleValuesParser::new(names).try_map(|name| name.parse::<Format>())
}
