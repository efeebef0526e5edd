//! Where a generator's worker id is kept: in a region of its own, or in a store's.

use tallymark::{
    Extension, Grant, StoredWindow, UnixMillis, WindowRequest, WorkerIdSource,
    flash::{FlashError, FlashWorker},
};

use crate::{region::Flash, status::Failed};

pub(crate) enum Place {
    Own(FlashWorker<Flash>),
    #[cfg(feature = "shared-region")]
    Shared(SharedStore),
}

/// A store that C also has a handle to, and the window of the ids that it keeps.
#[cfg(feature = "shared-region")]
pub(crate) struct SharedStore {
    pub store: core::ptr::NonNull<crate::store::tallymark_fw_store>,
    pub window_ms: u32,
}

#[cfg(feature = "shared-region")]
impl SharedStore {
    pub fn region(&mut self) -> &mut tallymark::flash::SharedRegion<crate::store::Store> {
        // SAFETY: the header's contract: the store lasts, and no other call on it is under way.
        &mut unsafe { self.store.as_mut() }.shared
    }
}

/// Calls a method that `FlashWorker` and `SharedRegion` both have.
macro_rules! on_worker {
    ($place:expr, $($call:tt)+) => {
        match $place {
            $crate::place::Place::Own(worker) => worker.$($call)+,
            #[cfg(feature = "shared-region")]
            $crate::place::Place::Shared(shared) => shared.region().$($call)+,
        }
    };
}

/// Calls a method that `FlashWorker` and `FlashStore` both have.
macro_rules! on_region {
    ($place:expr, $($call:tt)+) => {
        match $place {
            $crate::place::Place::Own(worker) => worker.$($call)+,
            #[cfg(feature = "shared-region")]
            $crate::place::Place::Shared(shared) => shared.region().store().$($call)+,
        }
    };
}

pub(crate) use {on_region, on_worker};

impl WorkerIdSource for Place {
    type Error = FlashError<Failed>;

    fn acquire(&mut self, request: &WindowRequest) -> Result<Grant, Self::Error> {
        on_worker!(self, acquire(request))
    }

    fn extend(&mut self, grant: &Grant, request: &WindowRequest) -> Result<Extension, Self::Error> {
        on_worker!(self, extend(grant, request))
    }

    fn release(&mut self, grant: &Grant, used_until: UnixMillis) -> Result<(), Self::Error> {
        on_worker!(self, release(grant, used_until))
    }

    fn stored_window(&mut self) -> Result<Option<StoredWindow>, Self::Error> {
        on_worker!(self, stored_window())
    }

    fn min_window_ms(&self) -> u32 {
        match self {
            Self::Own(worker) => worker.min_window_ms(),
            #[cfg(feature = "shared-region")]
            Self::Shared(shared) => shared.window_ms,
        }
    }
}
