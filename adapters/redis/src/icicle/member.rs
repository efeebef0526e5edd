//! One of an `Icicle`'s nodes, and when to ask it next.

use std::{
    ops::RangeInclusive,
    time::{Duration, Instant},
};

use tallymark_core::UnixMillis;
use tallymark_std::{Backoff, Error, ErrorKind};

use super::{Icicle, IcicleNode, NodeError};

const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const MAX_BACKOFF: Duration = Duration::from_secs(10);
/// A node is busy until its next millisecond, whatever it says.
const LONGEST_BUSY_MICROS: u64 = 1000;
/// Its clock may be set right before it would have caught up.
const LONGEST_WAIT_FOR_CLOCK: Duration = Duration::from_millis(100);

pub(super) struct Member {
    pub node: Box<dyn IcicleNode>,
    /// As of its last reply.
    pub shard: Option<u32>,
    pub ready_at: Instant,
    /// How long it is left alone after each failure; `None` while it answers.
    backoff: Option<Backoff>,
}

pub(super) struct Issued {
    pub time: UnixMillis,
    pub shard: u32,
    pub sequences: RangeInclusive<u32>,
}

pub(super) enum NodeFailure {
    /// It will answer by [`Member::ready_at`]. The error is for a caller who cannot wait.
    Later(Error),
    Down(Error),
    /// Its operator must act.
    Misconfigured(Error),
}

impl Member {
    pub fn new(node: Box<dyn IcicleNode>) -> Self {
        Self { node, shard: None, ready_at: Instant::now(), backoff: None }
    }

    pub fn is_down(&self) -> bool {
        self.backoff.is_some()
    }

    pub fn ask(&mut self, count: u32) -> Result<Issued, NodeFailure> {
        let reply = self.node.eval(Icicle::SCRIPT, Icicle::KEYS, &[&count.to_string()]);
        let read = |reply: Vec<i64>| {
            read_reply(&reply, count).ok_or_else(|| format!("it replied {reply:?}").into())
        };
        let (issued, micros) = reply.and_then(read).map_err(|error| self.classify(&error))?;
        (self.shard, self.backoff) = (Some(issued.shard), None);
        if issued.sequences.contains(&4095) {
            self.ready_at = Instant::now() + Duration::from_micros(1000 - micros % 1000);
        }
        Ok(issued)
    }

    fn classify(&mut self, error: &NodeError) -> NodeFailure {
        let (name, text, now) = (self.node.name(), error.to_string(), Instant::now());
        let named = |kind, why: &str| Error::new(kind, format!("{name}: {why}"));
        let after = |words: &str| text.split_once(words).map(|(_, rest)| rest);
        let number =
            |words| after(words)?.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok();
        let backoff = self.backoff.take();
        if let Some(micros) = number("icicle busy ") {
            self.ready_at = now + Duration::from_micros(LONGEST_BUSY_MICROS.min(micros));
            NodeFailure::Later(named(
                ErrorKind::Unavailable,
                "its lock or its clock does not move on",
            ))
        } else if let Some(ms) = number("icicle behind ") {
            self.ready_at = now + LONGEST_WAIT_FOR_CLOCK.min(Duration::from_millis(ms));
            NodeFailure::Later(named(
                ErrorKind::Clock,
                &format!("its clock is {ms} ms behind its last id"),
            ))
        } else if let Some(how) = after("icicle shard ") {
            let why =
                format!("its shard {how}; give the node a shard id with `tallymark redis init`");
            NodeFailure::Misconfigured(named(ErrorKind::NoWorkerId, &why))
        } else if let Some(how) = after("icicle state ") {
            NodeFailure::Misconfigured(named(ErrorKind::Damaged, &format!("the state {how}")))
        } else {
            match error.downcast_ref::<Error>() {
                Some(ours) if ours.kind() == ErrorKind::InvalidInput => {
                    NodeFailure::Misconfigured(ours.clone())
                }
                ours => {
                    let backoff = backoff.unwrap_or(Backoff::new(FIRST_BACKOFF, MAX_BACKOFF));
                    self.ready_at = now + self.backoff.insert(backoff).next_pause();
                    NodeFailure::Down(
                        ours.cloned().unwrap_or_else(|| named(ErrorKind::Unavailable, &text)),
                    )
                }
            }
        }
    }
}

/// Also gives the microseconds of the node's time.
fn read_reply(reply: &[i64], count: u32) -> Option<(Issued, u64)> {
    let &[first, last, shard, seconds, micros] = reply else { return None };
    let (seconds, micros) = (u64::try_from(seconds).ok()?, u64::try_from(micros).ok()?);
    let sequences = match last.checked_sub(first)? {
        -1 if count == 0 => RangeInclusive::new(1, 0),
        more if (0..count.into()).contains(&more) => {
            first.try_into().ok()?..=last.try_into().ok()?
        }
        _ => return None,
    };
    let time = UnixMillis(seconds.checked_mul(1000)?).plus(micros / 1000);
    Some((Issued { time, shard: shard.try_into().ok()?, sequences }, micros))
}
