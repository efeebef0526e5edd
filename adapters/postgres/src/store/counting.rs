//! Takes the next values of one counter in a single round trip, which is the commonest commit.

use tallymark_core::{CounterOp, Reply};
use tallymark_std::{
    Error, ErrorKind,
    backend::{Call, CallAnswer},
    os::locked,
};

use super::{PostgresBackend, sessions::Session};
use crate::{
    connect::Failure,
    step::{garbled, plain_next},
};

/// Their entries share a row.
const MOST_CALLS: usize = 128;

impl PostgresBackend {
    /// `None` if the calls ask for anything else, or nothing was done. They then take a step.
    pub(super) fn count_up(&self, calls: &[Call<'_>]) -> Result<Option<Vec<CallAnswer>>, Error> {
        let name = calls.first().and_then(plain_next);
        let is_same = calls.len() <= MOST_CALLS && calls.iter().all(|it| plain_next(it) == name);
        let Some(name) = name.filter(|_| is_same) else { return Ok(None) };
        let Some(last) = self.add(name, calls.len())? else { return Ok(None) };
        let answer = |later| {
            let value = last - later as i64;
            CallAnswer::Batch(vec![Ok(Reply::to_counter_op(CounterOp::NEXT, value))])
        };
        Ok(Some((0..calls.len()).rev().map(answer).collect()))
    }

    fn add(&self, name: &str, times: usize) -> Result<Option<i64>, Error> {
        let sessions = self.sessions.get();
        let mut session = sessions.take(&self.address)?;
        let Session { connection, proof_row } = &mut *session;
        // The statement checks one proof, and a connection that is dead would leave it in doubt.
        let memory = locked(self.memory.get()).clone();
        let status = memory.open_status_at(&proof_row.last()).filter(|_| connection.is_open());
        let Some(status) = status else {
            session.give_back();
            return Ok(None);
        };
        let (proof, times) = (proof_row.following(), times.to_string());
        let parameters =
            Vec::from_iter([name, &times, status].into_iter().chain(proof.split('\t')));
        connection.take_warning();
        let statement = (&*self.schema.statements.count_up, &parameters[..]);
        let [reply] = connection.pipeline(self.address.timeout, [statement]);
        let last = match (reply, connection.take_warning()) {
            (Ok(None) | Err(Failure::Database(_)), _) => {
                session.give_back();
                None
            }
            (Ok(Some(last)), None) => {
                proof_row.advance();
                session.give_back();
                Some(last)
            }
            (reply, warning) => {
                drop(session);
                sessions.close_idle();
                let why = reply.err().map(|lost| lost.to_string()).or(warning).unwrap_or_default();
                self.find_commit(&proof, &self.error(ErrorKind::Unavailable, why))?
            }
        };
        let Some(last) = last else { return Ok(None) };
        locked(self.memory.get()).learn(&memory, proof);
        last.parse().map(Some).map_err(|_| garbled())
    }
}
