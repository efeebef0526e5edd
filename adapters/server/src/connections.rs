//! Accepts connections, with or without TLS, and holds them to their limits.

use std::{
    collections::HashMap, convert::Infallible, net::IpAddr, pin::pin, sync::Arc, time::Duration,
};

use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::TokioIo;
use tokio::{
    io::{self, AsyncRead, AsyncWrite, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::{Semaphore, oneshot},
    task::JoinSet,
    time::{sleep, timeout},
};

use crate::{
    Certificate,
    dispatch::Dispatcher,
    response::{ApiError, PROBLEM, to_json},
    service::STORE_TIMEOUT,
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

/// Its sender is dropped to ask a connection to end.
type Stop = oneshot::Receiver<Infallible>;

pub(crate) async fn serve(
    listener: TcpListener,
    dispatcher: Dispatcher,
    shutdown: impl Future<Output = ()>,
) {
    let most = dispatcher.service.settings.max_connections as usize;
    let dispatcher = Arc::new(dispatcher);
    let (mut shutdown, mut open) = (pin!(shutdown), JoinSet::new());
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
                    let certificate = dispatcher.certificate();
                    tokio::spawn(async { (refuse(stream, certificate, problem).await, permit) });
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
    fn certificate(&self) -> Option<Certificate> {
        self.auth.load().certificate.clone()
    }

    async fn serve_connection(self: Arc<Self>, stream: TcpStream, peer: IpAddr, mut stop: Stop) {
        let _ = stream.set_nodelay(true);
        let activity = &Activity::default();
        let stream = Watched { stream, activity };
        let Some(Certificate(tls)) = self.certificate() else {
            return self.serve_requests(stream, activity, peer, stop).await;
        };
        // Boxed, so that a plain connection does not carry the room for TLS.
        let serving = Box::pin(async {
            let handshake = timeout(Duration::from_secs(SLOW_SECONDS.into()), tls.accept(stream));
            let outcome = tokio::select! {
                outcome = handshake => outcome.unwrap_or_else(|late| Err(late.into())),
                _ = &mut stop => return,
            };
            // The handshake's last message was no part of a request.
            activity.set_handling(false);
            match outcome {
                Ok(stream) => self.serve_requests(stream, activity, peer, stop).await,
                Err(error) => {
                    self.service.metrics.handshakes_failed.inc();
                    tracing::debug!(%peer, %error, "TLS handshake failed");
                }
            }
        });
        serving.await;
    }

    async fn serve_requests(
        &self,
        mut stream: impl AsyncRead + AsyncWrite + Unpin,
        activity: &Activity,
        peer: IpAddr,
        mut stop: Stop,
    ) {
        let answer = move |request| async move {
            activity.set_handling(true);
            let response = self.answer(request, peer).await;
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
            let socket = TokioIo::new(&mut stream);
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
                    () = &mut second => match activity.tick(self.service.settings.idle_timeout) {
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
}

async fn refuse(stream: TcpStream, certificate: Option<Certificate>, problem: ApiError) {
    let Some(Certificate(tls)) = certificate else { return close(stream, Some(problem)).await };
    if let Ok(Ok(stream)) = timeout(LINGER, tls.accept(stream)).await {
        close(stream, Some(problem)).await;
    }
}

async fn close(mut stream: impl AsyncRead + AsyncWrite + Unpin, last_word: Option<ApiError>) {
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
