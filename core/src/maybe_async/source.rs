use super::maybe_async;
use crate::{Extension, Grant, StoredWindow, UnixMillis, WindowRequest};

/// Grants a worker id for a window of time.
///
/// Uniqueness rests on an implementation keeping these rules:
///
/// 1. A window's end is durable before the grant is returned.
/// 2. The next holder's window starts at or after the last one's end.
/// 3. Only the present holder, known by its token, can extend or release.
/// 4. Only a release lowers the end.
///
/// [`WindowRequest`] and [`Grant::end_after_release`] do the arithmetic.
#[maybe_async(AFIT)]
pub trait WorkerIdSource {
    /// Why the source could not answer.
    type Error;

    /// Grants a worker id that nobody holds. A generator calls this once per lane.
    async fn acquire(&mut self, request: &WindowRequest) -> Result<Grant, Self::Error>;

    /// Moves the end of a window later. It may move the start later too.
    async fn extend(
        &mut self,
        grant: &Grant,
        request: &WindowRequest,
    ) -> Result<Extension, Self::Error>;

    /// Ends a grant, of which nothing at or after `used_until` was used.
    ///
    /// Does nothing if the grant is no longer the present holder's.
    async fn release(&mut self, grant: &Grant, used_until: UnixMillis) -> Result<(), Self::Error>;

    /// The shortest window that suits this source, such as flash that wears out. A generator uses
    /// the longer of this and its own setting.
    fn min_window_ms(&self) -> u32 {
        0
    }

    /// What a device's own source has stored, read without changing it. It is the evidence for
    /// [`Clock::accepts`](crate::Clock::accepts), and what [`Retained`](crate::Retained) builds on.
    ///
    /// Only a source with one worker id, which each `acquire` takes over, may give one.
    async fn stored_window(&mut self) -> Result<Option<StoredWindow>, Self::Error> {
        Ok(None)
    }
}

#[maybe_async(AFIT)]
impl<S: WorkerIdSource + ?Sized> WorkerIdSource for &mut S {
    type Error = S::Error;

    async fn acquire(&mut self, request: &WindowRequest) -> Result<Grant, Self::Error> {
        S::acquire(self, request).await
    }

    async fn extend(
        &mut self,
        grant: &Grant,
        request: &WindowRequest,
    ) -> Result<Extension, Self::Error> {
        S::extend(self, grant, request).await
    }

    async fn release(&mut self, grant: &Grant, used_until: UnixMillis) -> Result<(), Self::Error> {
        S::release(self, grant, used_until).await
    }

    fn min_window_ms(&self) -> u32 {
        S::min_window_ms(self)
    }

    async fn stored_window(&mut self) -> Result<Option<StoredWindow>, Self::Error> {
        S::stored_window(self).await
    }
}
