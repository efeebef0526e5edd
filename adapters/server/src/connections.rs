//! Accepts connections, holds them to their limits, and takes each request through authorization.

use std::{
    collections::HashMap,
    convert::Infallible,
    net::IpAddr,
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};

use axum::{
    Router,
    http::{HeaderValue, Method, Request, Uri, header},
    response::{IntoResponse, Response},
};
use hyper::{
    body::{Body, Incoming},
    server::conn::http1,
    service::service_fn,
};
use hyper_util::rt::TokioIo;
use tallymark::Format;
use tokio::{
    io::{self, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::{Semaphore, oneshot},
    task::JoinSet,
    time::{sleep, timeout},
};
use tower_service::Service as _;

use crate::{
    auth::Auth,
    response::{ApiError, PROBLEM, to_json},
    routes::{self, Area},
    service::{STORE_TIMEOUT, Service},
    socket::{Activity, SLOW_SECONDS, Timeout, Watched},
};

const LONGEST_HEAD: usize = 16 << 10;
/// The size of a connection's input buffer, and of its output buffer.
const MAX_BUFFERED: usize = 64 << 10;
/// How many connections over the limit can be told so at once. Further ones are just closed.
const MAX_BEING_REFUSED: usize = 64;
/// Closing with unread input would reset the connection, and the reply could be lost.
const LINGER: Duration = Duration::from_millis(500);
const PAUSE_AFTER_FAILED_ACCEPT: Duration = Duration::from_millis(100);

struct Dispatcher {
    auth: Auth,
    router: Router,
    service: Arc<Service>,
}

pub(crate) async fn serve(
    listener: TcpListener,
    auth: Auth,
    service: Arc<Service>,
    shutdown: impl Future<Output = ()>,
) {
    let most = service.settings.max_connections as usize;
    let router = routes::router(service.clone());
    let dispatcher = Arc::new(Dispatcher { auth, router, service });
    let (mut shutdown, mut open) = (pin!(shutdown), JoinSet::new());
    // Dropping a connection's sender asks it to end.
    let mut stoppers = HashMap::new();
    let refusing = Arc::new(Semaphore::new(MAX_BEING_REFUSED));
    loop {
        dispatcher.service.metrics.connections.set(open.len() as i64);
        let accepted = tokio::select! {
            biased;
            () = &mut shutdown => break,
            Some(ended) = open.join_next_with_id() => {
                stoppers.remove(&ended.map_or_else(|panic| panic.id(), |(id, ())| id));
                continue;
            }
            accepted = listener.accept() => accepted,
        };
        match accepted {
            Ok((stream, peer)) if open.len() < most => {
                let ((stopper, stop), peer) = (oneshot::channel(), peer.ip().to_canonical());
                stoppers.insert(
                    open.spawn(dispatcher.clone().serve_connection(stream, peer, stop)).id(),
                    stopper,
                );
            }
            Ok((stream, peer)) => {
                dispatcher.service.metrics.connections_refused.inc();
                if let Ok(permit) = refusing.clone().try_acquire_owned() {
                    tracing::warn!(peer = %peer.ip(), "too many connections");
                    let problem = ApiError::new(
                        "busy",
                        format!("the server has reached its limit of {most} connections"),
                    );
                    tokio::spawn(async { (close(stream, Some(problem)).await, permit) });
                }
            }
            Err(error) => {
                tracing::error!(%error, "cannot accept a connection");
                sleep(PAUSE_AFTER_FAILED_ACCEPT).await;
            }
        }
    }
    drop((listener, stoppers));
    tracing::info!(connections = open.len(), "stopping");
    let _ = timeout(STORE_TIMEOUT, async { while open.join_next().await.is_some() {} }).await;
    open.shutdown().await;
}

impl Dispatcher {
    async fn serve_connection(
        self: Arc<Self>,
        mut stream: TcpStream,
        peer: IpAddr,
        mut stop: oneshot::Receiver<Infallible>,
    ) {
        let _ = stream.set_nodelay(true);
        let (dispatcher, activity) = (&*self, &Activity::default());
        let answer = move |request| async move {
            activity.set_handling(true);
            let response = dispatcher.answer(request, peer).await;
            activity.set_handling(false);
            Ok::<_, Infallible>(response)
        };
        let timed_out = {
            let mut builder = http1::Builder::new();
            builder
                // A client may close its sending side and still wait for the reply.
                .half_close(true)
                .max_buf_size(MAX_BUFFERED)
                .max_header_size(LONGEST_HEAD)
                .header_read_timeout(None);
            let socket = TokioIo::new(Watched { stream: &mut stream, activity });
            let mut connection = pin!(builder.serve_connection(socket, service_fn(answer)));
            let (mut second, mut is_stopping) = (pin!(sleep(Duration::from_secs(1))), false);
            loop {
                tokio::select! {
                    biased;
                    _ = &mut connection => break None,
                    _ = &mut stop, if !is_stopping => {
                        is_stopping = true;
                        connection.as_mut().graceful_shutdown();
                    }
                    () = &mut second => match activity.tick() {
                        None => second.set(sleep(Duration::from_secs(1))),
                        timed_out => break timed_out,
                    }
                }
            }
        };
        match timed_out {
            Some(Timeout::Silent) => {}
            Some(Timeout::SlowHead) => {
                let detail = format!("a request's head must arrive within {SLOW_SECONDS} s");
                close(stream, Some(ApiError::new("too_slow", detail))).await;
            }
            None => close(stream, None).await,
        }
    }

    async fn answer(&self, mut request: Request<Incoming>, peer: IpAddr) -> Response {
        let (started, area) = (Instant::now(), Area::of(request.uri().path()));
        let is_a_read = request.method().is_safe();
        let is_logged = area == Area::Idworker || tracing::enabled!(tracing::Level::DEBUG);
        let logged = is_logged.then(|| (request.method().clone(), request.uri().clone()));
        let mut response = match self.auth.admit(&request, area, peer) {
            // The commonest request, which costs less than finding its route would.
            Ok(_) if asks_for_a_plain_id(&request) => {
                routes::new_id(&self.service, Format::default()).await.into_response()
            }
            Ok(access) => {
                if area.takes_reads_by_post() {
                    request.extensions_mut().insert(access);
                }
                let Ok(response) = self.router.clone().call(request).await;
                response
            }
            Err(problem) => problem.into_response(),
        };
        // No other reply is cached, or reaches a browser.
        if is_a_read {
            let headers = response.headers_mut();
            headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
            headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
        }
        let status = response.status().as_u16();
        self.service.metrics.count_request(area, status, started.elapsed());
        match (response.extensions().get::<ApiError>(), logged) {
            // Java's client ignores the error, and falls back to a worker id from its address.
            (Some(ApiError(problem)), Some((_, uri))) if area == Area::Idworker => {
                let (path, ipu, code, reason) =
                    (uri.path(), ipu(&uri), &problem.code, &problem.detail);
                tracing::warn!(%peer, path, ipu, status, code, reason, "idworker client refused");
            }
            (Some(ApiError(problem)), _)
                if matches!(&*problem.code, "damaged" | "store_failed" | "outcome_unknown") =>
            {
                tracing::error!(%peer, status, code = problem.code, reason = problem.detail, "request failed");
            }
            (_, Some((method, uri))) => {
                tracing::debug!(%peer, %method, path = uri.path(), status, "request")
            }
            _ => {}
        }
        response
    }
}

fn asks_for_a_plain_id(request: &Request<Incoming>) -> bool {
    let (method, uri) = (request.method(), request.uri());
    method == Method::POST
        && uri.path() == "/v1/id"
        && uri.query().is_none()
        && request.body().is_end_stream()
}

fn ipu(uri: &Uri) -> Option<String> {
    let mut pairs = form_urlencoded::parse(uri.query()?.as_bytes());
    pairs.find(|(name, _)| name == "ipu").map(|(_, ipu)| ipu.chars().take(200).collect())
}

async fn close(mut stream: TcpStream, last_word: Option<ApiError>) {
    let closing = async {
        if let Some(ApiError(problem)) = last_word {
            let body = to_json(&problem);
            let head = format!(
                "HTTP/1.1 {} {}\r\ncontent-type: {PROBLEM}\r\ncontent-length: {}\r\nconnection: close\r\n\r\n",
                problem.status,
                problem.title,
                body.len()
            );
            stream.write_all(&[head.as_bytes(), &body].concat()).await?;
        }
        let _ = stream.shutdown().await;
        io::copy(&mut stream, &mut io::sink()).await
    };
    let _ = timeout(LINGER, closing).await;
}
