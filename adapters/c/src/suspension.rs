use tallymark::{StoreStatus, SuspendReason};

use crate::{
    arguments::{give, output},
    status::{guard, tallymark_status},
    store::{handle, tallymark_store},
};

/// Why a store is suspended. Each is one bit of a set, and later releases may add to them.
#[repr(C)]
pub enum tallymark_reason {
    /// Its contents now live in another store. It refuses repairs and leases too.
    TALLYMARK_REASON_MOVED = 1,
    /// It has lost changes that it acknowledged.
    TALLYMARK_REASON_ROLLED_BACK = 2,
    /// An import, a restore or a move into it has not finished.
    TALLYMARK_REASON_IMPORTING = 4,
    /// It was restored from a backup, and lacks whatever followed that.
    TALLYMARK_REASON_RESTORED = 8,
}

/// Gives the set of tallymark_reason for which the store is suspended; 0 if it is open.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_store_status(
    store: *const tallymark_store,
    reasons: *mut u32,
) -> tallymark_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        output(reasons, "reasons")?.write(bits(&handle(store)?.status()?));
        Ok(())
    })
}

/// Fails as a change would if the store is suspended, with the reasons and the remedy as the message.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_store_check_open(
    store: *const tallymark_store,
) -> tallymark_status {
    // SAFETY: the header's contract.
    guard(|| unsafe { handle(store) }?.status()?.check_open())
}

/// Lifts every suspension. Set the counters and stock right first, or what the store has forgotten is given
/// out again. A store that has moved is refused without `force`. `lifted`, the reasons that it had, may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_store_resume(
    store: *const tallymark_store,
    force: bool,
    lifted: *mut u32,
) -> tallymark_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        give(lifted, bits(&handle(store)?.resume(force)?));
        Ok(())
    })
}

/// Brings the store and its pool to the newest format, which older releases refuse. `changed` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn tallymark_store_upgrade(
    store: *const tallymark_store,
    changed: *mut bool,
) -> tallymark_status {
    // SAFETY: the header's contract.
    guard(|| unsafe {
        give(changed, handle(store)?.upgrade()?);
        Ok(())
    })
}

fn bits(status: &StoreStatus) -> u32 {
    status.reasons().fold(0, |bits, reason| bits | bit(reason))
}

fn bit(reason: SuspendReason) -> u32 {
    use tallymark_reason::*;
    match reason {
        SuspendReason::Moved => TALLYMARK_REASON_MOVED as u32,
        SuspendReason::RolledBack => TALLYMARK_REASON_ROLLED_BACK as u32,
        SuspendReason::Importing => TALLYMARK_REASON_IMPORTING as u32,
        SuspendReason::Restored => TALLYMARK_REASON_RESTORED as u32,
        // A suspended store must never look open.
        _ => 1 << 31,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_reason_has_a_bit_of_its_own() {
        let all = SuspendReason::ALL.iter().map(|&reason| u64::from(bit(reason)));
        assert_eq!(all.sum::<u64>(), (1 << SuspendReason::ALL.len()) - 1);
    }
}
