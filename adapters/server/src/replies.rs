//! Each client's last reply to a change, kept in case it is lost on its way. Asking for one never
//! applies anything, so forgetting one is safe: its client reports that the outcome is unknown.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::{Duration, Instant},
};

use axum::body::Bytes;
use sha2::{Digest, Sha256};
use tallymark_std::os::locked;
use tokio::sync::watch;

use crate::{
    access::Rights,
    response::{ApiError, JSON, Served, typed},
    service::Service,
};

const KEEP_FOR: Duration = Duration::from_secs(60);
const MAX_SESSIONS: usize = 10_000;
const MAX_BYTES: usize = 8 << 20;

/// `None` while the change is under way.
type Slot = Option<Result<Bytes, ApiError>>;

/// `SESSION.CALL`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RetryToken {
    session: u128,
    call: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Replies {
    last: HashMap<u128, Kept>,
    /// Each session once, with when it was put here.
    queue: VecDeque<(u128, Instant)>,
    bytes: usize,
}

#[derive(Debug)]
struct Kept {
    call: u64,
    reply: watch::Receiver<Slot>,
    bytes: usize,
    at: Instant,
}

impl RetryToken {
    /// A named token's sessions are its own, so that it cannot fetch or overtake another's call.
    pub fn parse(text: &[u8], who: &Rights) -> Result<Self, ApiError> {
        let parts = str::from_utf8(text).ok().and_then(|text| text.split_once('.'));
        let own = |session: u128| {
            who.name().map_or(session, |name| {
                let digest = Sha256::new_with_prefix(session.to_le_bytes()).chain_update(name);
                u128::from_le_bytes(digest.finalize().as_chunks().0[0])
            })
        };
        let read = |(session, call): (&str, &str)| {
            Some(Self {
                session: own(u128::from_str_radix(session, 16).ok()?),
                call: call.parse().ok()?,
            })
        };
        parts
            .and_then(read)
            .ok_or_else(|| ApiError::bad("a retry token must be 32 hex digits, a dot and a number"))
    }
}

impl Service {
    /// Replies with the JSON that `work` gives, and keeps that reply if there is a token.
    pub async fn keeping_reply(
        self: &Arc<Self>,
        token: Option<Result<RetryToken, ApiError>>,
        work: impl Future<Output = Result<Vec<u8>, ApiError>> + Send + 'static,
    ) -> Served {
        let Some(token) = token.transpose()? else { return Ok(typed(JSON, work.await?)) };
        let (slot, service) = (locked(&self.replies).begin(token)?, self.clone());
        let reply = slot.subscribe();
        // A task of its own, which outlives a connection that breaks.
        tokio::spawn(async move {
            let outcome = work.await.map(|body| Bytes::from(body.into_boxed_slice()));
            locked(&service.replies).weigh(token, outcome.as_ref().map_or(0, Bytes::len));
            slot.send_replace(Some(outcome));
        });
        wait_for(reply).await
    }

    pub async fn kept_reply(&self, token: RetryToken) -> Served {
        let kept = locked(&self.replies).find(token);
        wait_for(kept.ok_or_else(|| ApiError::new("not_found", "this replica has no such reply"))?)
            .await
    }
}

async fn wait_for(mut reply: watch::Receiver<Slot>) -> Served {
    let outcome = reply.wait_for(Option::is_some).await.ok().and_then(|slot| slot.clone());
    let cut_short = || ApiError::new("outcome_unknown", "the change was cut short");
    Ok(typed(JSON, outcome.ok_or_else(cut_short)??))
}

impl Replies {
    /// Refuses a call that a later one has overtaken, since its client has given it up.
    fn begin(
        &mut self,
        RetryToken { session, call }: RetryToken,
    ) -> Result<watch::Sender<Slot>, ApiError> {
        if self.last.get(&session).is_some_and(|kept| kept.call > call) {
            return Err(ApiError::new("refused", "this call was overtaken by a later one"));
        }
        let ((sender, reply), at) = (watch::channel(None), Instant::now());
        match self.last.insert(session, Kept { call, reply, bytes: 0, at }) {
            Some(earlier) => self.bytes -= earlier.bytes,
            None => self.queue.push_back((session, at)),
        }
        self.forget_some();
        Ok(sender)
    }

    fn weigh(&mut self, token: RetryToken, bytes: usize) {
        if let Some(kept) = self.last.get_mut(&token.session).filter(|kept| kept.call == token.call)
        {
            self.bytes = self.bytes - std::mem::replace(&mut kept.bytes, bytes) + bytes;
        }
        self.forget_some();
    }

    fn find(&self, token: RetryToken) -> Option<watch::Receiver<Slot>> {
        let kept = self.last.get(&token.session).filter(|kept| kept.call == token.call);
        kept.map(|kept| kept.reply.clone())
    }

    fn forget_some(&mut self) {
        while let Some(&(session, queued_at)) = self.queue.front()
            && (queued_at.elapsed() > KEEP_FOR
                || self.last.len() > MAX_SESSIONS
                || self.bytes > MAX_BYTES)
        {
            self.queue.pop_front();
            match self.last.get(&session) {
                Some(kept) if kept.at > queued_at => self.queue.push_back((session, kept.at)),
                _ => self.bytes -= self.last.remove(&session).map_or(0, |kept| kept.bytes),
            }
        }
    }
}
