/// What a transfer tells its caller while it runs.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Event {
    /// A stage begins, with its number of entries if that is known.
    Started(Stage, Option<u64>),
    /// This many more entries of the current stage are done.
    Progressed(u64),
    /// One line that the operator should read.
    Warning(String),
}

/// One pass over the entries.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stage {
    /// The file, or the store that is to be moved, is checked for mistakes.
    Checking,
    /// The file is compared with the store, or the old store with the new one.
    Comparing,
    /// Entries are written, to a store or to a file.
    Writing,
}

pub type OnEvent<'a> = &'a mut dyn FnMut(Event);
