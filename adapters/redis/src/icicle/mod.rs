//! Ids that Redis nodes stamp, as Icicle's do.

mod member;
mod node;

use std::{
    fmt, thread,
    time::{Duration, Instant},
};

use tallymark_core::{FieldOrder, Id, IdError, IdRange, Layout, LayoutSpec, UnixMillis};
use tallymark_std::{Error, ErrorKind};

pub use self::node::{IcicleNode, NodeError};
use self::{
    member::{Member, NodeFailure},
    node::Node,
};

pub(crate) const SHARD_KEY: &str = "icicle-generator-logical-shard-id";
/// How long a call waits for nodes that are locked, or whose clocks have stepped back.
const MAX_WAIT: Duration = Duration::from_secs(2);

/// Takes ids from independent Redis nodes in turn. Each node needs a shard id of its own.
///
/// A node that fails is passed over, and tried again after a delay that doubles up to 10 seconds.
/// Give each thread its own `Icicle`.
pub struct Icicle {
    members: Vec<Member>,
    turn: usize,
    layout: Layout,
    attempts: usize,
}

impl Icicle {
    /// The Lua script, which explains how to call it.
    pub const SCRIPT: &str = include_str!("../../lua/icicle.lua");
    /// The script's keys. They never take a prefix.
    pub const KEYS: &[&str] =
        &[SHARD_KEY, "icicle-generator-sequence", "icicle-generator-lock", "tallymark-icicle-1"];
    /// The most ids in one batch.
    pub const MAX_BATCH: u64 = 4096;

    /// Connects to the nodes at `urls`, and checks the shard ids of those that answer.
    pub fn connect(urls: impl IntoIterator<Item: AsRef<str>>) -> Result<Self, Error> {
        let node = |url: &str| Ok(Box::new(Node::at(url)?) as Box<dyn IcicleNode>);
        Self::with_nodes(
            urls.into_iter().map(|url| node(url.as_ref())).collect::<Result<_, Error>>()?,
        )
    }

    /// The same, through another Redis client.
    pub fn with_nodes(nodes: Vec<Box<dyn IcicleNode>>) -> Result<Self, Error> {
        if nodes.is_empty() {
            return Err(Error::new(ErrorKind::InvalidInput, "Icicle needs at least one node"));
        }
        let members: Vec<_> = nodes.into_iter().map(Member::new).collect();
        // A random start spreads programs that take one id and exit over the nodes.
        let turn = tallymark_std::os::random()? as usize % members.len();
        let mut icicle =
            Self { attempts: members.len().max(5), members, turn, layout: Layout::ICICLE };
        for at in 0..icicle.members.len() {
            match icicle.members[at].ask(0) {
                Ok(_) => icicle.check_shard(at)?,
                Err(NodeFailure::Misconfigured(error)) => return Err(error),
                Err(_) => {}
            }
        }
        Ok(icicle)
    }

    /// Counts time from `epoch`, in place of Icicle's.
    pub fn with_epoch(self, epoch: UnixMillis) -> Result<Self, Error> {
        self.with_layout(Layout::new(LayoutSpec { epoch, ..Layout::ICICLE.spec() })?)
    }

    /// Uses another layout that has Icicle's tick, shard bits and sequence bits.
    pub fn with_layout(self, layout: Layout) -> Result<Self, Error> {
        let LayoutSpec { worker_bits, sequence_bits, order, tick_ms, .. } = layout.spec();
        if (worker_bits, sequence_bits, order, tick_ms)
            != (10, 12, FieldOrder::WorkerThenSequence, 1)
        {
            let message = "Icicle ids need a layout with a tick of 1 ms, 10 worker bits and then 12 sequence bits";
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        Ok(Self { layout, ..self })
    }

    /// How many failures one call tolerates. Default: 5, or one for each node if that is more.
    #[must_use]
    pub fn with_attempts(self, attempts: usize) -> Self {
        Self { attempts: attempts.max(1), ..self }
    }

    /// The layout of its ids.
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// Each node's name, and its shard id unless it failed when last asked.
    pub fn nodes(&self) -> Vec<(String, Option<u32>)> {
        let describe =
            |member: &Member| (member.node.name(), member.shard.filter(|_| !member.is_down()));
        self.members.iter().map(describe).collect()
    }

    /// One id.
    pub fn next_id(&mut self) -> Result<Id, Error> {
        Ok(Id::new(self.next_batch(1)?.as_range().start))
    }

    /// Exactly `count` ids, from as many batches as it takes.
    pub fn next_ids(&mut self, count: usize) -> Result<Vec<Id>, Error> {
        let mut ids = Vec::new();
        while ids.len() < count {
            ids.extend(self.next_batch((count - ids.len()) as u64)?);
        }
        Ok(ids)
    }

    /// From 1 to `max` consecutive ids, and at most [`MAX_BATCH`](Self::MAX_BATCH), in one call.
    pub fn next_batch(&mut self, max: u64) -> Result<IdRange, Error> {
        if max == 0 {
            return Err(IdError::EmptyBatch.into());
        }
        let (started, mut failures) = (Instant::now(), 0);
        loop {
            let at = self.next_member();
            match self.members[at].ask(max.min(Self::MAX_BATCH) as u32) {
                Ok(issued) => {
                    self.check_shard(at)?;
                    let id = |sequence| self.layout.compose(issued.time, issued.shard, sequence);
                    let (first, last) = issued.sequences.clone().into_inner();
                    let (first, last) = id(first)
                        .and_then(|first| Ok((first, id(last)?)))
                        .map_err(IdError::from)?;
                    return Ok(IdRange::new(first.get()..last.get().saturating_add(1)));
                }
                Err(NodeFailure::Later(_)) if started.elapsed() < MAX_WAIT => {}
                Err(NodeFailure::Later(error) | NodeFailure::Down(error)) => {
                    failures += 1;
                    if failures >= self.attempts {
                        let message = format!(
                            "no Icicle node gave ids in {failures} attempts; the last was {error}"
                        );
                        return Err(Error::new(error.kind(), message));
                    }
                }
                Err(NodeFailure::Misconfigured(error)) => return Err(error),
            }
        }
    }

    /// Picks the next node that is ready, or else waits for one that is up, or else takes the next.
    fn next_member(&mut self) -> usize {
        let (len, now) = (self.members.len(), Instant::now());
        let in_turn = || (1..=len).map(|step| (self.turn + step) % len);
        let ready = in_turn().find(|&at| self.members[at].ready_at <= now);
        let soonest_up = || {
            let at = in_turn()
                .filter(|&at| !self.members[at].is_down())
                .min_by_key(|&at| self.members[at].ready_at)?;
            thread::sleep(self.members[at].ready_at - now);
            Some(at)
        };
        self.turn = ready.or_else(soonest_up).unwrap_or((self.turn + 1) % len);
        self.turn
    }

    fn check_shard(&mut self, at: usize) -> Result<(), Error> {
        let shard = self.members[at].shard;
        for other in (0..self.members.len()).filter(|&other| other != at) {
            // Asked again, as its operator may have corrected it.
            let twin = &mut self.members[other];
            if twin.shard == shard && !twin.ask(0).is_ok_and(|issued| Some(issued.shard) != shard) {
                let [one, two] = [other, at].map(|at| self.members[at].node.name());
                let message = format!(
                    "{one} and {two} both have shard id {}, so their ids could be equal",
                    shard.unwrap_or(0)
                );
                return Err(Error::new(ErrorKind::NoWorkerId, message));
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Icicle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Icicle").field("nodes", &self.nodes()).finish_non_exhaustive()
    }
}
