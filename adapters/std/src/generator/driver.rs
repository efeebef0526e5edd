//! What every form of generator does around the core: the clocks, warnings and text.

use std::{
    convert::Infallible,
    ops::Deref,
    sync::{
        Arc,
        atomic::{
            AtomicBool, AtomicU64,
            Ordering::{Acquire, Relaxed, Release},
        },
    },
    time::Duration,
};

use tallymark_core::{Clock, Codec, Format, Id, IdText, UnixMillis};

use super::Setup;
use crate::{Error, SystemClock, Warning, coarse_clock};

#[derive(Debug)]
pub(super) struct Driver {
    pub setup: Setup,
    codec: Codec,
    sids_checked: AtomicBool,
    lead_reported: AtomicBool,
    /// From this time on, an id has the window extended in the background.
    extend_at: AtomicU64,
}

impl Driver {
    pub fn new(setup: Setup) -> Arc<Self> {
        let codec = Codec::new(setup.config.layout, setup.utc_offset);
        let (sids_checked, lead_reported) = Default::default();
        Arc::new(Self { setup, codec, sids_checked, lead_reported, extend_at: u64::MAX.into() })
    }

    /// With a custom clock the source is only called by those who take ids, so that tests repeat.
    pub fn extend_at(&self, time: Option<UnixMillis>) {
        let time = time.filter(|_| self.setup.clock.is_none());
        self.extend_at.store(time.map_or(u64::MAX, |time| time.0), Relaxed);
    }

    pub fn is_extension_due(&self, reading: UnixMillis) -> bool {
        reading.0 >= self.extend_at.load(Relaxed)
    }

    pub fn check_sids_again(&self) {
        self.sids_checked.store(false, Release);
    }

    pub fn now(&self) -> UnixMillis {
        self.setup.clock.as_ref().map_or_else(SystemClock::read, |clock| clock())
    }

    /// The coarse clock's stamp, to note before reading the clock. A custom clock has none.
    pub fn stamp(&self) -> u64 {
        if self.setup.clock.is_some() { coarse_clock::NONE } else { coarse_clock::current() }
    }

    /// Follows up an id that took a clock reading.
    pub fn issued(&self, id: Id, reading: UnixMillis, noted_stamp: u64) {
        if noted_stamp == coarse_clock::NONE && self.setup.clock.is_none() {
            coarse_clock::count_read(reading);
        }
        let config = &self.setup.config;
        let lead_ms = config.layout.decode(id).map_or(0, |parts| parts.time.since(reading));
        let leads = lead_ms > config.borrow_ms().into();
        // Once for each time that the clock falls behind.
        if leads != self.lead_reported.load(Relaxed)
            && leads != self.lead_reported.swap(leads, Relaxed)
            && leads
        {
            self.setup.warner.warn(&Warning::ClockLead(Duration::from_millis(lead_ms)));
        }
    }

    #[inline]
    pub fn encode(&self, id: Id, format: Format) -> Result<IdText, Error> {
        Ok(self.codec_for(format)?.encode(id, format)?)
    }

    #[inline]
    pub fn codec_for(&self, format: Format) -> Result<&Codec, Error> {
        if self.must_check(format) {
            self.check_sids()?;
        }
        Ok(&self.codec)
    }

    /// Whether text of this form needs a look at storage first.
    #[inline]
    pub fn must_check(&self, format: Format) -> bool {
        format.is_sid() && !self.sids_checked.load(Acquire)
    }

    #[cold]
    fn check_sids(&self) -> Result<(), Error> {
        self.codec.check_format(Format::Sid)?;
        self.setup.check_sids.as_ref().map_or(Ok(()), |check| check())?;
        self.sids_checked.store(true, Release);
        Ok(())
    }
}

/// The driver's clock, which remembers its last reading.
#[derive(Debug)]
pub(super) struct Reader<D> {
    driver: D,
    pub last: UnixMillis,
}

impl<D> Reader<D> {
    pub fn new(driver: D) -> Self {
        Self { driver, last: UnixMillis(0) }
    }
}

impl<D: Deref<Target = Driver>> Clock for Reader<D> {
    type Error = Infallible;

    fn now(&mut self) -> Result<UnixMillis, Infallible> {
        self.last = self.driver.now();
        Ok(self.last)
    }
}
