//! The server's configuration file, and the files of secrets and certificates that it names.

use std::{collections::HashSet, str::FromStr};

use tallymark::{Layout, LayoutText, MAX_LANES, Name, parse_duration};
use tallymark_pool::check_leases;
use tallymark_server::{Certificate, NamedToken, Role, Settings, network};

use super::{
    flags::{self, Arguments},
    toml_file::{Table, TomlFile, Value, read_file},
};
use crate::{
    args::{Global, LayoutOption},
    failure::Failure,
    values::worker_range,
};

/// Whether these fit together can depend on the store's pool, so the server checks that as it starts.
const POOL_KEYS: [&str; 7] = [
    "layout",
    "workers",
    "permanent_workers",
    "lease_workers",
    "lease_time",
    "lanes",
    "utc_offset",
];

#[derive(Clone, Default)]
pub struct Config {
    pub flags: Arguments,
    pub settings: Settings,
    /// The store's URL, and the place in the file that gives it, unless a flag or a variable wins.
    pub store: Option<(String, String)>,
    /// Where the file has settings of the pool.
    pub pool_places: Option<String>,
}

impl Config {
    /// Reads every file anew. Flags and variables win over the file.
    pub fn read(given: &Arguments, global: &Global) -> Result<Self, Failure> {
        let file = given.config.as_deref().map(|path| Self::of_file(&TomlFile::read(path)?));
        let file = file.transpose()?.unwrap_or_default();
        let (flags, mut settings) = (given.clone().or(file.flags), file.settings);
        if let Some((chain, key)) = given.tls_cert.as_ref().zip(given.tls_key.as_ref()) {
            let read = |path, flag| read_file(path, flag).map_err(Failure::BadInput);
            let (chain, key) = (read(chain, "--tls-cert")?, read(key, "--tls-key")?);
            settings.certificate = Some(Certificate::from_pem(&chain, &key)?);
        }
        let store = file.store.filter(|_| !global.has_store_url());
        Ok(Self { settings: flags::settings(settings, &flags, global)?, flags, store, ..file })
    }

    /// The keys that differ in `new`, and that a running server cannot take over.
    pub fn needs_restart(&self, new: &Self) -> Vec<&'static str> {
        let (was, is) = (&self.settings, &new.settings);
        let [old_url, new_url] = [self, new].map(|it| it.store.as_ref().map(|(url, _)| url));
        let keys = [
            ("store", old_url != new_url),
            ("listen", was.listen.ip() != is.listen.ip()),
            ("port", was.listen.port() != is.listen.port()),
            ("layout", was.layout != is.layout),
            ("permanent_workers", was.permanent_workers != is.permanent_workers),
            ("lease_workers", was.lease_workers != is.lease_workers),
            ("lease_time", was.lease_time != is.lease_time),
            ("max_per_owner", was.max_per_owner != is.max_per_owner),
            ("lanes", was.lanes != is.lanes),
            ("utc_offset", was.utc_offset != is.utc_offset),
            ("max_connections", was.max_connections != is.max_connections),
            ("idle_timeout", was.idle_timeout != is.idle_timeout),
            ("drain_time", was.drain_time != is.drain_time),
            ("log_level", self.flags.log_level != new.flags.log_level),
            ("metrics.stocks", was.metric_stocks != is.metric_stocks),
            ("metrics.stock_prefixes", was.metric_stock_prefixes != is.metric_stock_prefixes),
        ];
        keys.into_iter().filter_map(|(key, differs)| differs.then_some(key)).collect()
    }

    fn of_file(file: &TomlFile) -> Result<Self, Failure> {
        let (mut root, mut settings) = (file.root()?, Settings::default());
        let store =
            root.take("store").map(|it| it.parse(String::from_str).map(|url| (url, it.place())));
        let pool_places = root.places(&POOL_KEYS);
        let flags = options(&mut root)?;
        let tls = (root.take("tls_cert"), root.take("tls_key"));
        let (tokens, metrics) = (root.take("tokens"), root.take("metrics"));
        root.finish()?;
        settings.certificate = match tls {
            (Some(chain), Some(key)) => {
                let read = Certificate::from_pem(&chain.file_text()?, &key.file_text()?);
                Some(read.map_err(|why| chain.error(why))?)
            }
            (Some(one), None) | (None, Some(one)) => {
                return Err(one.error("TLS needs both tls_cert and tls_key"));
            }
            (None, None) => None,
        };
        let mut secrets = HashSet::new();
        for (name, value) in
            tokens.map(|it| it.table()).transpose()?.into_iter().flat_map(|it| it.entries("token"))
        {
            if flags.no_auth {
                return Err(value.error("a server with no_auth cannot also have a token"));
            }
            settings.named_tokens.push(token(&name, &value, &mut secrets)?);
        }
        if let Some(mut metrics) = metrics.map(|it| it.table()).transpose()? {
            let name = |it: &Value<'_>| it.parse(|text| Name::new(text).map(|it| it.to_string()));
            let mut names = |key| metrics.list(key).iter().map(name).collect::<Result<_, _>>();
            settings.metric_stocks = names("stocks")?;
            settings.metric_stock_prefixes = names("stock_prefixes")?;
            metrics.finish()?;
        }
        Ok(Self { flags, settings, store: store.transpose()?, pool_places })
    }
}

/// Reads `text` as `c.toml`. Each file that it names seems to hold its own path.
#[cfg(feature = "fuzzing")]
pub fn read_config(text: &str) -> Result<(), String> {
    let read_named = |path: &std::path::Path, _: &str| Ok(path.display().to_string());
    let file = TomlFile { path: "c.toml".into(), text: text.into(), read_named };
    Config::of_file(&file).map(drop).map_err(|failure| failure.message().into())
}

/// Each has its flag's name. `--first` has no key, since a file is read at every start.
fn options(root: &mut Table<'_>) -> Result<Arguments, Failure> {
    let count = |most: u32| {
        move |text: &str| {
            let count = text.trim().parse().ok().filter(|count| (1..=most).contains(count));
            count.ok_or(format!("expected a whole number from 1 to {most}"))
        }
    };
    let address = |it: &Value<'_>| it.parse(|text| network(text).map(|_| text.into()));
    let lease_time = |text: &str| {
        let time = parse_duration(text)?;
        check_leases(Layout::IDWORKER, &(1..=1), time).map(|()| time)
    };
    let (listen, port) = (root.parse("listen", flags::listen)?, root.take("port"));
    let workers = root.take("workers");
    let options = Arguments {
        listen,
        port: port.as_ref().map(|it| it.parse(flags::port)).transpose()?,
        no_auth: root.parse("no_auth", bool::from_str)?.unwrap_or(false),
        allow: root.list("allow").iter().map(address).collect::<Result<_, _>>()?,
        ids: LayoutOption { layout: root.parse("layout", LayoutText::from_str)? },
        workers: workers.as_ref().map(|it| it.parse(flags::two_or_more)).transpose()?,
        permanent_workers: root.parse("permanent_workers", worker_range)?,
        lease_workers: root.parse("lease_workers", worker_range)?,
        lease_time: root.parse("lease_time", lease_time)?,
        max_per_owner: root.parse("max_per_owner", count(u32::MAX))?,
        lanes: root.parse("lanes", count(MAX_LANES as u32))?.map(|lanes| lanes as u16),
        utc_offset: root.parse("utc_offset", str::parse)?,
        max_connections: root.parse("max_connections", count(u32::MAX))?,
        idle_timeout: root.parse("idle_timeout", flags::idle_timeout)?,
        drain_time: root.parse("drain_time", flags::drain_time)?,
        log_level: root.parse("log_level", str::parse)?,
        ..Arguments::default()
    };
    if let Some(port) = port.filter(|_| listen.is_some_and(|(_, port)| port.is_some())) {
        return Err(port.error("listen has a port already"));
    }
    match workers.filter(|_| options.permanent_workers.is_some() || options.lease_workers.is_some())
    {
        Some(workers) => {
            Err(workers.error("it cannot be combined with permanent_workers or lease_workers"))
        }
        None => Ok(options),
    }
}

/// `taken` has the secrets of the tokens before it.
fn token(
    name: &str,
    value: &Value<'_>,
    taken: &mut HashSet<String>,
) -> Result<NamedToken, Failure> {
    let mut table = value.table()?;
    let (role, prefixes) = (table.parse("role", Role::from_str)?, table.take("prefixes"));
    let [grants, secrets, files] = ["grants", "secret", "secret_file"].map(|key| table.list(key));
    let request_keys = table.take("request_keys");
    table.finish()?;
    let role =
        role.ok_or_else(|| value.error("it needs a role: metrics, read, use or administer"))?;
    let mut token = NamedToken::new(name, role).map_err(|why| value.error(why))?;
    request_keys.iter().try_for_each(|it| it.parse(|text| token.set_request_keys(text)))?;
    if let Some(prefixes) = prefixes {
        if prefixes.items().is_empty() {
            return Err(prefixes.error("the list is empty; to allow every name, leave it out"));
        }
        prefixes.items().iter().try_for_each(|it| it.parse(|text| token.add_prefix(text)))?;
    }
    grants.iter().try_for_each(|it| it.parse(|text| token.add_grant(text)))?;
    let mut own = Vec::new();
    let mut add_secret = |text: &str| {
        if taken.contains(text.trim()) {
            return Err("an earlier token has the same secret".to_owned());
        }
        own.push(text.trim().to_owned());
        token.add_secret(text).map_err(|why| why.to_string())
    };
    secrets.iter().try_for_each(|it| it.parse(&mut add_secret))?;
    for file in &files {
        let text = file.file_text()?;
        let lines = (1..).zip(text.lines().map(str::trim));
        let lines: Vec<_> =
            lines.filter(|(_, it)| !it.is_empty() && !it.starts_with('#')).collect();
        if lines.is_empty() {
            return Err(file.error("the file has no secret"));
        }
        for (number, line) in lines {
            add_secret(line)
                .map_err(|why| file.error(format!("line {number} of the file: {why}")))?;
        }
    }
    if own.is_empty() {
        return Err(value.error("it needs a secret or a secret_file"));
    }
    taken.extend(own);
    Ok(token)
}
