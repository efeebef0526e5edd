//! A pool of worker ids as one JSON object: its format and version, then what `/v1/workers` gives.

use serde::{
    Deserialize, Serialize,
    de::{DeserializeOwned, IgnoredAny},
};
use tallymark_pool::PoolSnapshot;
use tallymark_wire as wire;

use crate::{FIRST_VERSION, check_version, json, source::ReadError, spool::Spool};

const FORMAT: &str = "tallymark-pool";
/// Only for a pool that was repaired: an older release would drop the times that its leases skip.
const WITH_USED_AHEAD: u64 = 2;

#[derive(Deserialize, Serialize)]
struct File<P> {
    format: String,
    version: u64,
    pool: P,
}

pub fn write(pool: PoolSnapshot) -> String {
    let version = if pool.used_ahead.is_empty() { FIRST_VERSION } else { WITH_USED_AHEAD };
    let file = File { format: FORMAT.into(), version, pool: wire::Pool::from(pool) };
    serde_json::to_string(&file).expect("plain fields")
}

pub fn begins(start: &[u8]) -> bool {
    json::format_named(start) == Some(FORMAT.as_bytes())
}

pub fn read(spool: &mut Spool<'_>) -> Result<PoolSnapshot, ReadError> {
    // The version comes first, since a newer pool may not parse.
    check_version(parse::<IgnoredAny>(spool)?.version, WITH_USED_AHEAD)
        .map_err(ReadError::InFile)?;
    let unknown = || ReadError::InFile("it has an unknown state or kind of owner".into());
    parse::<wire::Pool>(spool)?.pool.into_snapshot().ok_or_else(unknown)
}

fn parse<P: DeserializeOwned>(spool: &mut Spool<'_>) -> Result<File<P>, ReadError> {
    serde_json::from_reader(spool.rewound()?).map_err(|why| match why.is_io() {
        true => ReadError::Io(why.into()),
        false => ReadError::InFile(why.to_string()),
    })
}
