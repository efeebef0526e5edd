//! The Redis adapter, on real servers.

mod conformance;
mod damage;
mod deployments;
mod icicle;
mod lease_rules;
mod leases;
mod pool_backup;
mod pool_clock;
mod pool_failover;
mod store;
mod suspension;

use tallymark::{Error, ErrorKind};
use tallymark_redis_rig::assert_distinct;

const DATA: &str = "tallymark:{default}:store";

#[track_caller]
fn assert_fails<T: std::fmt::Debug>(
    outcome: Result<T, impl Into<Error>>,
    kind: ErrorKind,
    text: &str,
) {
    let error = outcome.map_err(Into::into).unwrap_err();
    assert!(error.kind() == kind && error.to_string().contains(text), "{error:?}");
}
