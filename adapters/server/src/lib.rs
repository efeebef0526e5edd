//! Tallymark's HTTP service, which `tallymark serve` runs. It logs through `tracing`.
//!
//! ```
//! use tallymark_server::{Server, Settings};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! # let folder = tempfile::tempdir()?;
//! let store = tallymark::Sqlite::new(folder.path().join("store.db")).open()?;
//! let mut settings = Settings::default();
//! settings.listen.set_port(0);
//! let server = Server::bind(store, settings).await?;
//! assert!(server.address().ip().is_loopback());
//! # let shutdown = async {};
//! server.run(shutdown).await;
//! # Ok(()) }
//! ```

mod access;
mod auth;
mod caller;
mod calls;
mod census;
mod connections;
mod device_metrics;
mod dispatch;
mod expiry;
mod followers;
mod health;
mod input;
mod journal_view;
mod lanes;
mod metrics;
mod opening;
mod replies;
mod response;
mod routes;
mod service;
mod settings;
mod socket;
mod suspension;
mod tls;

use std::{
    fmt,
    net::SocketAddr,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use arc_swap::ArcSwap;
use tallymark::{Error, ErrorKind, Store};
use tokio::{
    net::{TcpListener, TcpSocket},
    sync::Notify,
};

#[doc(hidden)]
pub use self::auth::network;
pub use self::{
    access::{NamedToken, Role},
    settings::Settings,
    tls::Certificate,
};
use self::{auth::Auth, dispatch::Dispatcher, service::Service};

const BACKLOG: u32 = 1024;

/// A server that is listening, and answers once it is [run](Self::run).
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    auth: Arc<ArcSwap<Auth>>,
    reloaded: Arc<Notify>,
    service: Arc<Service>,
}

/// Replaces the tokens and the certificate of a [`Server`] while it runs.
#[derive(Clone)]
pub struct Reloader {
    address: SocketAddr,
    auth: Arc<ArcSwap<Auth>>,
    reloaded: Arc<Notify>,
}

impl Server {
    /// Listens, and creates the store's pool of worker ids or gives it these settings.
    ///
    /// A store that is out of reach is no error: the server answers 503 until it is back.
    pub async fn bind(store: Store, settings: Settings) -> Result<Self, Error> {
        let auth = Arc::new(ArcSwap::from_pointee(Auth::new(&settings)?));
        let service = Arc::new(Service::new(store, settings)?);
        let wanted = service.settings.listen;
        let (address, listener) =
            listen(wanted).and_then(|listener| Ok((listener.local_addr()?, listener))).map_err(
                |why| Error::new(ErrorKind::Io, format!("cannot listen on {wanted}: {why}")),
            )?;
        service.start().await?;
        Ok(Self { listener, address, auth, reloaded: Arc::default(), service })
    }

    /// Where it listens, with the port that the system chose for a port of 0.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// A handle that outlasts the call of [`run`](Self::run).
    pub fn reloader(&self) -> Reloader {
        Reloader { address: self.address, auth: self.auth.clone(), reloaded: self.reloaded.clone() }
    }

    /// Serves until `shutdown` and for the [`drain_time`](Settings::drain_time) after it, then finishes the requests under way and releases its worker ids.
    pub async fn run(self, shutdown: impl Future<Output = ()>) {
        let Self { listener, address, auth, reloaded, service } = self;
        tracing::info!(%address, version = env!("CARGO_PKG_VERSION"), "listening");
        let shutdown = async {
            shutdown.await;
            let drain_time = service.settings.drain_time;
            if !drain_time.is_zero() {
                tracing::info!(seconds = drain_time.as_secs_f64(), "draining");
                service.is_draining.store(true, Relaxed);
                tokio::time::sleep(drain_time).await;
            }
            service.is_stopping.send_replace(true);
        };
        // So that the operator hears of it before a sale is refused.
        let tell_of_doubts = async {
            loop {
                let tokens = Vec::from_iter(auth.load().unsettled().cloned());
                for token in tokens {
                    _ = service.doubts_keys(&token).await;
                }
                reloaded.notified().await;
            }
        };
        let dispatcher = Dispatcher::new(auth.clone(), service.clone());
        tokio::select! {
            () = connections::serve(listener, dispatcher, shutdown) => {}
            () = tell_of_doubts => {}
            () = service.watch_store() => {}
            () = service.keep_lanes() => {}
            () = service.keep_expiring() => {}
            () = service.watch_journal() => {}
        }
        service.release_lanes().await;
        tracing::info!("stopped");
    }
}

impl Reloader {
    /// Takes the tokens, the allowed addresses and the certificate of `settings`, and ignores the rest.
    ///
    /// Each later request is checked against them, also on a connection that is open. After an error
    /// nothing has changed. It is one to remove the last token, or to turn TLS on or off.
    pub fn reload(&self, mut settings: Settings) -> Result<(), Error> {
        settings.listen = self.address;
        let new = Auth::new(&settings)?;
        self.auth.load().check_successor(&new)?;
        self.auth.store(Arc::new(new));
        self.reloaded.notify_one();
        Ok(())
    }
}

impl fmt::Debug for Reloader {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reloader").field("address", &self.address).finish_non_exhaustive()
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Server").field("address", &self.address).finish_non_exhaustive()
    }
}

fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    // On Windows it would let a second server take the same port.
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}
