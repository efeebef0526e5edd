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
    #[error("the region was written for another purpose, size or geometry")]
    Mismatch,
    #[error("the region comes from a newer release")]
    NewerFormat,
    #[error("both copies of a record are damaged")]
    Damaged,
    #[error("the provisioned worker id does not fit the generator's layout")]
    WorkerOutsideLayout,
    #[error("the store has no room for another name")]
    Full,
    #[error("the name is longer than the store has room for")]
    NameTooLong,
    #[error("the time is too far in the future to store")]
    TimeOutOfRange,
}
