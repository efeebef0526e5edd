//! One session with the database.

use std::{
    array,
    error::Error as _,
    fmt,
    future::poll_fn,
    task::{Context, Poll, Waker},
    time::{Duration, Instant},
};

use tokio_postgres::{
    AsyncMessage, Client, SimpleQueryMessage,
    error::{DbError, Severity},
    tls::MakeTlsConnect,
    types::{ToSql, Type},
};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::transport::{Stream, Transport};

type Driver =
    tokio_postgres::Connection<Stream, <MakeRustlsConnect as MakeTlsConnect<Stream>>::Stream>;
type Reply = Result<Option<String>, Failure>;

pub(crate) struct Connection {
    /// Or why the connection was lost.
    client: Result<Client, String>,
    driver: Box<Driver>,
    transport: Transport,
    warning: Option<String>,
}

#[derive(Clone, Debug)]
pub(crate) enum Failure {
    /// The statement failed, and the session goes on.
    Database(Box<DbError>),
    /// The connection broke or timed out, or the server ended the session. The statement may have run.
    Lost(String),
}

impl Connection {
    pub(super) fn new(client: Client, driver: Driver, transport: Transport) -> Self {
        let mut connection =
            Self { client: Ok(client), driver: Box::new(driver), transport, warning: None };
        // A warning at login, such as of a collation's version, is not about any statement.
        connection.poll_quietly();
        connection
    }

    /// Sends the statements in one write, and gives the first column of the first row of each.
    ///
    /// One without parameters may hold several commands. One with parameters must give text.
    pub fn pipeline<const N: usize>(
        &mut self,
        timeout: Duration,
        statements: [(&str, &[&str]); N],
    ) -> [Reply; N] {
        let mut replies = array::from_fn(|_| None);
        let broken = self.exchange(Instant::now() + timeout, statements, &mut replies).err();
        // The server's last words say more than the end of the stream does.
        let lost = replies.iter().find_map(|reply| match reply {
            Some(Err(Failure::Lost(why))) => Some(why.clone()),
            _ => None,
        });
        let lost = lost.or(broken);
        if let Some(why) = &lost {
            self.client = Err(why.clone());
            self.transport.socket.hang_up();
        }
        replies.map(|reply| {
            reply.unwrap_or_else(|| Err(Failure::Lost(lost.clone().unwrap_or_default())))
        })
    }

    /// False if the server may have ended the session since the last statement.
    pub fn is_open(&self) -> bool {
        self.client.is_ok() && self.transport.socket.is_quiet()
    }

    /// A notice of severity WARNING that came since the last take.
    pub fn take_warning(&mut self) -> Option<String> {
        self.warning.take()
    }

    fn exchange<const N: usize>(
        &mut self,
        deadline: Instant,
        statements: [(&str, &[&str]); N],
        replies: &mut [Option<Reply>; N],
    ) -> Result<(), String> {
        let client = self.client.as_ref().map_err(String::clone)?;
        let mut queries = statements.map(|(text, values)| Box::pin(query(client, text, values)));
        let mut ended = None;
        let all = poll_fn(|context| {
            // The first poll of each queues its request, so they are sent in order.
            for (query, reply) in queries.iter_mut().zip(&mut *replies) {
                if reply.is_none()
                    && let Poll::Ready(outcome) = query.as_mut().poll(context)
                {
                    *reply = Some(outcome.map_err(Failure::from));
                }
            }
            if let Some(why) = ended.take() {
                return Poll::Ready(Err(why));
            }
            if replies.iter().all(Option::is_some) {
                return Poll::Ready(Ok(()));
            }
            ended = poll_driver(&mut self.driver, &mut self.warning, context);
            if ended.is_some() {
                // Replies that came before the end are still to be collected.
                context.waker().wake_by_ref();
            }
            Poll::Pending
        });
        self.transport.run(deadline, all).map_err(|error| error.to_string())?
    }

    fn poll_quietly(&mut self) {
        let context = &mut Context::from_waker(Waker::noop());
        if let Some(why) = poll_driver(&mut self.driver, &mut None, context) {
            self.client = Err(why);
        }
    }
}

impl Drop for Connection {
    /// Says goodbye, which keeps a complaint out of the server's log.
    fn drop(&mut self) {
        if self.client.is_ok() {
            self.client = Err(String::new());
            self.poll_quietly();
            _ = self.transport.flush(Instant::now());
        }
    }
}

/// Lets the driver go as far as it can. Gives the reason if the session has ended.
fn poll_driver(
    driver: &mut Driver,
    warning: &mut Option<String>,
    context: &mut Context<'_>,
) -> Option<String> {
    loop {
        match driver.poll_message(context) {
            Poll::Pending => return None,
            Poll::Ready(None) => return Some("connection closed".into()),
            Poll::Ready(Some(Err(error))) => return Some(describe(&error)),
            Poll::Ready(Some(Ok(AsyncMessage::Notice(notice))))
                if notice.parsed_severity() == Some(Severity::Warning) =>
            {
                *warning = Some(notice.message().into());
            }
            Poll::Ready(Some(Ok(_))) => {}
        }
    }
}

async fn query(
    client: &Client,
    statement: &str,
    parameters: &[&str],
) -> Result<Option<String>, tokio_postgres::Error> {
    if parameters.is_empty() {
        let messages = client.simple_query(statement).await?;
        let first = messages.iter().find_map(|message| match message {
            SimpleQueryMessage::Row(row) => Some(row.try_get(0)),
            _ => None,
        });
        return Ok(first.transpose()?.flatten().map(String::from));
    }
    let typed: Vec<_> =
        parameters.iter().map(|value| (value as &(dyn ToSql + Sync), Type::TEXT)).collect();
    client.query_typed(statement, &typed).await?.first().map_or(Ok(None), |row| row.try_get(0))
}

/// The driver's own `Display` leaves out the cause.
pub(super) fn describe(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(error), _) => error.message().into(),
        (_, Some(cause)) => format!("{error}: {cause}"),
        _ => error.to_string(),
    }
}

impl From<tokio_postgres::Error> for Failure {
    fn from(error: tokio_postgres::Error) -> Self {
        // After a FATAL error, or a pooler's own (class 08), a commit may yet have been applied.
        let is_of_statement = |error: &&DbError| {
            error.parsed_severity() == Some(Severity::Error)
                && !error.code().code().starts_with("08")
        };
        match error.as_db_error().filter(is_of_statement) {
            Some(error) => Self::Database(Box::new(error.clone())),
            None => Self::Lost(describe(&error)),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Database(error) => error.message(),
            Self::Lost(why) => why,
        })
    }
}

#[cfg(test)]
mod tests;
