//! Keeps a store suspended while an import is half done.

use tallymark::{Error, ErrorKind, Store, SuspendReason, backend::Backend};

use super::{check::Summary, plan::Plan};
use crate::{Event, copy::is_marked, event::OnEvent, stores::finish_import};

/// Whether every write of the plan is applied together, or none is.
fn is_one_step(plan: &Plan, summary: &Summary, store: &Store) -> bool {
    let is_one_batch = summary.entries <= tallymark::MAX_BATCH as u64;
    plan.checkpoint.is_none()
        && (plan.writes <= 1 || (is_one_batch && plan.writes <= store.atomic_batch_len()))
}

/// A counter that is still missing starts at 0, and a missing key applies its request again. A
/// stock that is still missing only refuses.
pub fn is_needed(plan: &Plan, summary: &Summary, store: &Store) -> bool {
    (plan.writes_counters || plan.checkpoint.is_some()) && !is_one_step(plan, summary, store)
}

pub fn begin(summary: &Summary, store: &Store, on_event: OnEvent<'_>) -> Result<(), Error> {
    let suspended = store.update_status(|status| {
        if status.has(SuspendReason::Moved) {
            return status.check_open();
        }
        status.suspend(SuspendReason::Importing, &mark(summary));
        Ok(())
    });
    match suspended {
        Err(why) if why.kind() == ErrorKind::Unsupported => {
            on_event(Event::Warning(format!(
                "{why}; do not use it until this import has finished"
            )));
            Ok(())
        }
        // A server has refused the token.
        Err(why) if why.kind() == ErrorKind::InvalidInput => {
            let message = format!(
                "{why}, since this import suspends the whole store while it runs; nothing was \
                 changed, and `tallymark counter set` sets one counter without that"
            );
            Err(Error::with_source(why.kind(), message, why))
        }
        suspended => suspended,
    }
}

/// Whether an earlier run of the same import has left the store suspended.
pub fn was_begun(summary: &Summary, store: &Store) -> Result<bool, Error> {
    Ok(is_marked(&store.status()?, &mark(summary)))
}

pub fn end(summary: &Summary, store: &Store) -> Result<(), Error> {
    if was_begun(summary, store)? { finish_import(store, &mark(summary)) } else { Ok(()) }
}

fn mark(summary: &Summary) -> String {
    format!("{:016x}", summary.digest)
}
