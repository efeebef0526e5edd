//! Blocking calls that are safe on any thread, an async runtime's included, and after a fork.
//!
//! reqwest's blocking client panics inside a runtime, so the async one runs on a thread of ours.

use std::{
    error, io,
    sync::{Mutex, mpsc},
    thread,
    time::Duration,
};

use reqwest::{RequestBuilder, Response, StatusCode, header::HeaderMap, redirect};
use tallymark_std::{
    Error, ErrorKind,
    os::{ProcessLocal, locked},
};
use tokio::{runtime, sync::oneshot, time::timeout};

use crate::address::Address;

/// More than the server's largest reply, which is a page of long names.
const LONGEST_REPLY: usize = 64 << 20;
/// Less than the server's idle timeout, so that it does not close a connection just as we use it.
const KEEP_IDLE_FOR: Duration = Duration::from_secs(30);

#[derive(Debug)]
pub(crate) struct Transport {
    pub address: Address,
    runner: ProcessLocal<Mutex<Option<Runner>>>,
}

#[derive(Debug)]
struct Runner {
    client: reqwest::Client,
    runtime: runtime::Handle,
    /// Dropping it ends the thread.
    _stop: oneshot::Sender<()>,
}

#[derive(Debug)]
pub(crate) struct Reply {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

/// No reply came.
#[derive(Debug)]
pub(crate) struct TransportError {
    pub error: Error,
    pub may_have_arrived: bool,
}

impl Transport {
    pub fn new(address: Address) -> Self {
        Self { address, runner: ProcessLocal::new() }
    }

    /// Sends a request once, and reads the whole reply.
    pub fn send(
        &self,
        time_limit: Duration,
        request: impl FnOnce(&reqwest::Client) -> RequestBuilder,
    ) -> Result<Reply, TransportError> {
        let request = self.prepare(request)?;
        self.run(time_limit, async { read(request.send().await?).await })
    }

    /// The same, with the body left for [`next_part`](Self::next_part).
    pub fn open(
        &self,
        time_limit: Duration,
        request: impl FnOnce(&reqwest::Client) -> RequestBuilder,
    ) -> Result<Result<Response, Reply>, TransportError> {
        let request = self.prepare(request)?;
        self.run(time_limit, async {
            let response = request.send().await?;
            if response.status().is_success() {
                Ok(Ok(response))
            } else {
                read(response).await.map(Err)
            }
        })
    }

    pub fn next_part(
        &self,
        mut response: Response,
    ) -> Result<Option<(Vec<u8>, Response)>, TransportError> {
        self.run(self.address.timeout, async {
            Ok(response.chunk().await?.map(|part| (part.into(), response)))
        })
    }

    fn prepare(
        &self,
        request: impl FnOnce(&reqwest::Client) -> RequestBuilder,
    ) -> Result<RequestBuilder, TransportError> {
        let request = request(&self.with_runner(|runner| runner.client.clone())?);
        Ok(match &self.address.authorization {
            Some(value) => request.header(reqwest::header::AUTHORIZATION, value),
            None => request,
        })
    }

    fn run<T: Send + 'static>(
        &self,
        time_limit: Duration,
        work: impl Future<Output = reqwest::Result<T>> + Send + 'static,
    ) -> Result<T, TransportError> {
        let (sender, outcome) = mpsc::sync_channel(1);
        let work = async move { sender.send(timeout(time_limit, work).await).is_ok() };
        self.with_runner(|runner| runner.runtime.spawn(work))?;
        let unreached = |why: &str| format!("cannot reach {}: {why}", self.address);
        let (may_have_arrived, error) = match outcome.recv() {
            Ok(Ok(Ok(done))) => return Ok(done),
            Ok(Ok(Err(cause))) => {
                let (mut root, is_bad_tls) = root_cause(&cause);
                // `openssl req -x509` makes such a certificate, and curl accepts it.
                if root.contains("CaUsedAsEndEntity") {
                    root = "its certificate is marked as an authority's; make one with \
                            `-addext basicConstraints=CA:FALSE`"
                        .into();
                }
                // A certificate that is not trusted is a setting to put right, not an outage.
                let kind =
                    if is_bad_tls { ErrorKind::InvalidInput } else { ErrorKind::Unavailable };
                (!cause.is_connect(), Error::with_source(kind, unreached(&root), cause))
            }
            _ => (true, Error::new(ErrorKind::Unavailable, unreached("it did not answer in time"))),
        };
        Err(TransportError { error, may_have_arrived })
    }

    fn with_runner<T>(&self, work: impl FnOnce(&Runner) -> T) -> Result<T, TransportError> {
        let unsent = |error| TransportError { error, may_have_arrived: false };
        match &mut *locked(self.runner.get()) {
            Some(runner) => Ok(work(runner)),
            none => Ok(work(none.insert(Runner::start(&self.address).map_err(unsent)?))),
        }
    }
}

impl Runner {
    fn start(address: &Address) -> Result<Self, Error> {
        // A proxy from the environment would catch loopback too, and a redirection take the token along.
        let builder = reqwest::Client::builder().no_proxy().redirect(redirect::Policy::none());
        let builder = builder.user_agent(concat!("tallymark/", env!("CARGO_PKG_VERSION")));
        let builder =
            builder.connect_timeout(address.timeout * 2 / 5).pool_idle_timeout(KEEP_IDLE_FOR);
        #[cfg(feature = "tls")]
        let builder = builder.tls_backend_preconfigured(crate::tls::config(address)?);

        let ((_stop, stopped), (ready, started)) = (oneshot::channel(), mpsc::sync_channel(1));
        let serve = move || -> Result<(), io::Error> {
            // hyper and rustls write with `writev`, and SIGPIPE would kill a host that is not Rust.
            #[cfg(unix)]
            nix::sys::signal::SigSet::from(nix::sys::signal::SIGPIPE).thread_block()?;
            let runtime = runtime::Builder::new_current_thread().enable_all().build()?;
            let client = builder.build().map_err(io::Error::other)?;
            let _ = ready.send((client, runtime.handle().clone()));
            let _ = runtime.block_on(stopped);
            // A name lookup under way would hold up a plain drop.
            runtime.shutdown_background();
            Ok(())
        };
        let failed =
            |why: String| Error::new(ErrorKind::Io, format!("cannot start a client: {why}"));
        let thread = thread::Builder::new().name("tallymark-http".into()).spawn(serve);
        let thread = thread.map_err(|why| failed(why.to_string()))?;
        let (client, runtime) = started.recv().map_err(|_| match thread.join() {
            Ok(Err(why)) => failed(why.to_string()),
            _ => failed("its thread ended".into()),
        })?;
        Ok(Self { client, runtime, _stop })
    }
}

async fn read(mut response: Response) -> reqwest::Result<Reply> {
    let (status, headers) = (response.status(), std::mem::take(response.headers_mut()));
    let mut body = Vec::new();
    while let Some(part) = response.chunk().await? {
        body.extend_from_slice(&part);
        if body.len() > LONGEST_REPLY {
            // No reader takes this for a reply of ours.
            body = b"...".into();
            break;
        }
    }
    Ok(Reply { status, headers, body })
}

/// The innermost message, and whether TLS refused the other side.
fn root_cause(error: &reqwest::Error) -> (String, bool) {
    let (mut cause, mut is_bad_data): (&(dyn error::Error + 'static), _) = (error, false);
    loop {
        let io_error = cause.downcast_ref::<io::Error>();
        is_bad_data |= io_error.is_some_and(|it| it.kind() == io::ErrorKind::InvalidData);
        // Its `source` would skip the error that it wraps.
        let wrapped = io_error.and_then(io::Error::get_ref).map(|inner| inner as _);
        match wrapped.or(cause.source()) {
            Some(deeper) => cause = deeper,
            None => return (cause.to_string(), is_bad_data && error.is_connect()),
        }
    }
}
