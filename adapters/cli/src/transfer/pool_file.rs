//! A pool of worker ids as one JSON object: its format and version, then what `/v1/workers` gives.

use serde::{Deserialize, Serialize};
use tallymark_pool::PoolSnapshot;
use tallymark_wire as wire;

use super::{VERSION, check_version};

const FORMAT: &str = "tallymark-pool";

#[derive(Deserialize, Serialize)]
struct File<P> {
    format: String,
    version: u64,
    pool: P,
}

pub fn write(contents: PoolSnapshot) -> String {
    let file = File { format: FORMAT.into(), version: VERSION, pool: wire::Pool::from(contents) };
    serde_json::to_string(&file).expect("plain fields")
}

/// Whether the first string value in a file is the format's name, however the file is laid out.
pub(super) fn begins(start: &[u8]) -> bool {
    start.split(|&byte| byte == b'"').nth(3) == Some(FORMAT.as_bytes())
}

pub(super) fn read(text: &str) -> Result<PoolSnapshot, String> {
    let File::<serde_json::Value> { version, pool, .. } =
        serde_json::from_str(text).map_err(|why| why.to_string())?;
    check_version(version)?;
    let pool = wire::Pool::deserialize(pool).map_err(|why| why.to_string())?;
    pool.into_snapshot().ok_or("it has a state or a kind of owner that no pool has".into())
}
