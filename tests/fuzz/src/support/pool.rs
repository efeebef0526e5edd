//! A pool of worker ids in memory.

use std::{collections::HashMap, time::Instant};

use tallymark::{Layout, UnixMillis};
use tallymark_pool::{LEAST_TOKEN, WorkerPool};
use tallymark_sim::MemoryPool;
use tallymark_std::backend::LeaseRequest;

pub fn with_fields(fields: HashMap<String, String>) -> WorkerPool {
    MemoryPool::new(fields, super::NOW).pool()
}

pub fn ask(turn: u64, layout: Layout, now: UnixMillis) -> LeaseRequest {
    LeaseRequest::new(LEAST_TOKEN + turn, layout, now, (now, Instant::now()))
}
