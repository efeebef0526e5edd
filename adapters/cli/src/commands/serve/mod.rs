mod config;
mod flags;
mod signals;
mod toml_file;

use std::{
    io,
    sync::{Arc, OnceLock},
    time::Duration,
};

use serde_json::json;
use tallymark::{ErrorKind, Store, backend::Backend, open_for_leases};
use tallymark_server::{Reloader, Server, Settings};
use tracing::level_filters::LevelFilter;

use self::config::Config;
#[cfg(feature = "fuzzing")]
pub use self::config::read_config;
pub use self::flags::Arguments;
use crate::{args::Global, failure::Failure, output::Output};

/// File descriptors kept for the store, and for connections that are being refused.
const SPARE_FILES: u64 = 128;
const SHORTEST_GOOD_TOKEN: usize = 16;

pub fn run(arguments: &Arguments, global: &Global, output: &mut Output) -> Result<(), Failure> {
    keep_less_freed_memory();
    let config = Config::read(arguments, global)?;
    let logs = tracing_subscriber::fmt().json().flatten_event(true).with_target(false);
    logs.with_max_level(config.flags.log_level.unwrap_or(LevelFilter::INFO))
        .with_writer(io::stderr)
        .log_internal_errors(false)
        .init();
    let mut settings = config.settings.clone();
    warn_of_risks(&settings);
    settings.max_connections = connections_that_fit(settings.max_connections);
    let store = open_store(&config, global)?;
    warn_of_a_second_pool(&store);
    store.folder().inspect(|folder| super::doctor::log_store_folder(folder));
    let has_token =
        settings.tokens.len() + settings.read_tokens.len() + settings.named_tokens.len() > 0;
    let is_unprotected =
        !has_token && !settings.is_open && !settings.listen.ip().to_canonical().is_loopback();
    let scheme = if settings.certificate.is_some() { "https" } else { "http" };
    let failed = |why: io::Error| Failure::Failed(format!("cannot start: {why}"));
    let runtime = tokio::runtime::Runtime::new().map_err(failed)?;
    let served = runtime.block_on(async {
        // Set up first, so that any signal after the address is printed shuts down cleanly.
        let (shutdown, reloader) =
            (signals::shutdown().map_err(failed)?, Arc::new(OnceLock::new()));
        // With no file to read again, SIGHUP ends the process, as it ends any other.
        if arguments.config.is_some() || arguments.tls_cert.is_some() {
            let (arguments, global, started, reloader) =
                (arguments.clone(), global.clone(), config.clone(), reloader.clone());
            signals::on_hangup(move || reload(&arguments, &global, &started, reloader.wait()))
                .map_err(failed)?;
        }
        let server = Server::bind(store, settings).await.map_err(|error| match error.kind() {
            ErrorKind::InvalidInput if is_unprotected => {
                Failure::bad_input(format!("{error}; --no-auth opens it to everyone"))
            }
            _ => match (error.into(), &config.pool_places) {
                (Failure::BadInput(why), Some(places)) => {
                    Failure::BadInput(format!("{why}; see {places}"))
                }
                (failure, _) => failure,
            },
        })?;
        reloader.get_or_init(|| server.reloader());
        let url = format!("{scheme}://{}", server.address());
        // The server runs even if standard output is closed.
        let _ = output.result(&url, || json!({ "url": url })).and_then(|()| output.flush());
        server.run(shutdown).await;
        Ok(())
    });
    // Do not wait for calls to a store that is down.
    runtime.shutdown_timeout(Duration::from_secs(1));
    served
}

/// By default glibc keeps the megabytes of a freed batch, in each of up to eight arenas a core.
fn keep_less_freed_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        #[expect(unsafe_code, reason = "std cannot tune the allocator")]
        // SAFETY: it takes only numbers, and no other thread has started yet.
        unsafe {
            libc::mallopt(libc::M_MMAP_THRESHOLD, 128 << 10);
            libc::mallopt(libc::M_ARENA_MAX, cores.div_ceil(2) as libc::c_int);
        }
    }
}

fn open_store(config: &Config, global: &Global) -> Result<Store, Failure> {
    match &config.store {
        Some((url, place)) => global.open_store_at(Some(url)).map_err(|failure| match failure {
            Failure::BadInput(why) => Failure::BadInput(format!("{place}: {why}")),
            other => other,
        }),
        None => global.open_store(),
    }
}

fn reload(arguments: &Arguments, global: &Global, started: &Config, reloader: &Reloader) {
    let reloaded = Config::read(arguments, global).and_then(|new| {
        let found = (new.settings.named_tokens.len(), started.needs_restart(&new));
        Ok(reloader.reload(new.settings).map(|()| found)?)
    });
    match reloaded {
        Ok((named_tokens, keys)) if keys.is_empty() => tracing::info!(named_tokens, "reloaded"),
        Ok((named_tokens, keys)) => {
            tracing::warn!(named_tokens, needs_restart = keys.join(", "), "reloaded");
        }
        Err(failure) => tracing::error!(
            reason = failure.message(),
            "cannot reload; the old tokens and certificate stay in force"
        ),
    }
}

fn warn_of_risks(settings: &Settings) {
    if settings.tokens.iter().chain(&settings.read_tokens).any(|it| it.len() < SHORTEST_GOOD_TOKEN)
    {
        tracing::warn!("a token of under {SHORTEST_GOOD_TOKEN} characters can be guessed");
    }
    if settings.is_first {
        tracing::warn!(
            "keep --first out of scripts: if it runs again on an empty store, ids repeat"
        );
    }
}

/// `TALLYMARK_LEASE` is often set for a whole host. A server's URL there may well be this one's.
fn warn_of_a_second_pool(store: &Store) {
    let place = |store: &Store| store.pool().map(|pool| pool.location());
    let leased = std::env::var("TALLYMARK_LEASE").ok();
    let other = leased.and_then(|url| place(&open_for_leases(&url, None).ok()?));
    if other.is_some() && other != place(store) {
        tracing::warn!(
            lease = other,
            store = place(store),
            "the server's worker ids come from its store, not from TALLYMARK_LEASE, so its ids can \
             repeat those of the processes that lease there"
        );
    }
}

/// Clients must never take the last file descriptors, which the store needs.
fn connections_that_fit(wanted: u32) -> u32 {
    let needed = u64::from(wanted) + SPARE_FILES;
    let files = rlimit::increase_nofile_limit(needed).unwrap_or(needed).min(needed);
    let most = files.saturating_sub(SPARE_FILES).max(1) as u32;
    if most < wanted {
        tracing::warn!(
            files,
            connections = most,
            "the limit on open files lowers the limit on connections"
        );
    }
    most
}
