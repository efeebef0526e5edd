//! What a call of the store's script is for.

#[derive(Clone, Copy)]
pub(super) struct CallOptions<'a> {
    pub kind: CallKind,
    pub sweep: Sweep<'a>,
    /// Its arguments depend on the node's time, to the minute.
    pub is_dated: bool,
}

impl<'a> CallOptions<'a> {
    pub const fn new(kind: CallKind, sweep: Sweep<'a>) -> Self {
        Self { kind, sweep, is_dated: false }
    }
}

/// Which of the holds that are due expire first, if there are too many for one call.
#[derive(Clone, Copy)]
pub(super) enum Sweep<'a> {
    /// None, even if there are few.
    Never,
    /// Some of the oldest.
    Oldest,
    /// Some of those that the callers need. The function gives their lines for sweep.lua.
    Needed(&'a dyn Fn() -> String),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum CallKind {
    Read,
    Change,
    /// Changes that a suspended store takes, unless it has moved.
    Repair,
    /// Reads the status or the settings.
    Status,
    /// Changes the status, the format or the settings.
    Admin,
}

impl CallKind {
    /// Whether it may change something, and so must not be applied twice.
    pub fn needs_session(self) -> bool {
        !matches!(self, Self::Read | Self::Status)
    }

    pub fn is_about_entries(self) -> bool {
        !matches!(self, Self::Status | Self::Admin)
    }
}
