/// Why the flash gave no answer. `E` is the driver's error.
///
/// After `Driver` or `WriteFailed`, the change under way may or may not have been stored. The
/// others change nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message documents its variant")]
pub enum FlashError<E> {
    #[error("the flash driver failed: {0:?}")]
    Driver(E),
    #[error("the flash did not keep what was written; it may be worn out or locked")]
    WriteFailed,
    #[error("the region must be whole pages inside the flash, and enough for two banks")]
    BadRegion,
    #[error("the region is not provisioned")]
    NotProvisioned,
    #[error("the region holds something other than Tallymark's records")]
    Foreign,
    #[error("the region is provisioned already")]
    AlreadyProvisioned,
    #[error("the region was written for another purpose, place or chip; `mismatch` says which")]
    Mismatch,
    #[error("the region comes from a newer release")]
    NewerFormat,
    #[error("both copies of a record are damaged")]
    Damaged,
    #[error("the provisioned worker id does not fit the generator's layout")]
    WorkerOutsideLayout,
    #[error("the store has no room for another name, open hold or request key")]
    Full,
    #[error("the name is longer than the store has room for")]
    NameTooLong,
    #[error("the time is too far in the future to store")]
    TimeOutOfRange,
    #[error("the region's present format or banks cannot hold that; call `upgrade` first")]
    NeedsUpgrade,
    #[error("the region has been moved, or is being moved, to another")]
    Moved,
    #[error("the hold has more items, or the transaction more operations, than the store's ITEMS")]
    TooManyItems,
    #[error("a time to live needs the time; call `set_time` first")]
    TimeUnknown,
    #[error("no unused time is on record that the window could go back to; call `reassign`")]
    CannotRepair,
    #[error("the device has that worker id already; it needs one that was never used")]
    SameWorker,
    #[error("the new region has pages that older firmware would read; see `move_over`")]
    Overlap,
    #[error("both regions are in use, as the new one was provisioned before the move; wipe one")]
    BothInUse,
    #[error("the region is set up for lent stock, and the store's LENT is 0")]
    NeedsLending,
    #[error("an incarnation must be random, and that one has all its bits alike")]
    NotRandom,
    #[error("the store has stock that was lent to another device; write that off, and wipe it")]
    OtherDevice,
}

/// What is behind a [`FlashError::Mismatch`]. Sizes are in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message documents its variant")]
pub enum Difference {
    #[error(
        "the region was written for another purpose: a worker's is no store's, nor the reverse"
    )]
    Purpose,
    #[error("the region was written for a write size of {region}, and the driver's is {driver}")]
    WriteSize { region: u32, driver: u32 },
    #[error("the region has banks of {bank} bytes, which do not suit pages of {driver}")]
    PageSize { bank: u32, driver: u32 },
    #[error("the region was written with {len} bytes, and starts at offset {start}")]
    Place { start: i64, len: u32 },
}
