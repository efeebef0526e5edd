//! What grants a generator its windows: the flash itself, or retained RAM in front of it.

use tallymark::{Extension, Grant, StoredWindow, UnixMillis, WindowRequest, WorkerIdSource};

use crate::place::Place;

/// The shortest window by default, and the piece that retained RAM grants at a time.
pub(crate) const SHORT_WINDOW_MS: u32 = 2_000;

pub(crate) enum Source {
    Flash(Place),
    #[cfg(feature = "retained-grant")]
    Retained(tallymark::Retained<Place, &'static [core::sync::atomic::AtomicU32; 4]>),
}

macro_rules! on_source {
    ($source:expr, $($call:tt)+) => {
        match $source {
            Source::Flash(place) => place.$($call)+,
            #[cfg(feature = "retained-grant")]
            Source::Retained(retained) => retained.$($call)+,
        }
    };
}

impl Source {
    pub fn place(&mut self) -> &mut Place {
        match self {
            Self::Flash(place) => place,
            #[cfg(feature = "retained-grant")]
            Self::Retained(retained) => retained.source_mut(),
        }
    }

    #[cfg(feature = "retained-grant")]
    pub fn retained_in(self, memory: &'static [core::sync::atomic::AtomicU32; 4]) -> Self {
        let place = match self {
            Self::Flash(place) => place,
            Self::Retained(retained) => retained.into_parts().0,
        };
        Self::Retained(tallymark::Retained::new(place, memory))
    }
}

impl WorkerIdSource for Source {
    type Error = <Place as WorkerIdSource>::Error;

    fn acquire(&mut self, request: &WindowRequest) -> Result<Grant, Self::Error> {
        on_source!(self, acquire(request))
    }

    fn extend(&mut self, grant: &Grant, request: &WindowRequest) -> Result<Extension, Self::Error> {
        on_source!(self, extend(grant, request))
    }

    fn release(&mut self, grant: &Grant, used_until: UnixMillis) -> Result<(), Self::Error> {
        on_source!(self, release(grant, used_until))
    }

    fn stored_window(&mut self) -> Result<Option<StoredWindow>, Self::Error> {
        on_source!(self, stored_window())
    }

    fn min_window_ms(&self) -> u32 {
        match self {
            Self::Flash(place) => place.min_window_ms(),
            #[cfg(feature = "retained-grant")]
            Self::Retained(_) => SHORT_WINDOW_MS,
        }
    }
}
