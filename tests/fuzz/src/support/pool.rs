//! A pool of worker ids in memory.

use std::{collections::HashMap, time::Instant};

use tallymark::{Layout, UnixMillis};
use tallymark_sim::MemoryPool;
use tallymark_std::adapter::{LEAST_TOKEN, LeaseRequest, pool::WorkerPool};

pub fn with_fields(fields: HashMap<String, String>) -> WorkerPool {
    MemoryPool::new(fields, super::NOW).pool()
}

pub fn ask(turn: u64, layout: Layout, now: UnixMillis) -> LeaseRequest {
    LeaseRequest { token: LEAST_TOKEN + turn, layout, next: now, reading: (now, Instant::now()) }
}
