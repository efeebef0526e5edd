use std::{mem, sync::Arc, thread, time::Duration};

use tallymark_core::{Codec, Config, Format, Generator, Grant, Id, IdRange, IdText, Scope};

use super::{
    MAX_LANES, Setup,
    driver::{Driver, Reader},
    retry_budget::{CoreError, RetryBudget},
    source::Source,
};
use crate::{Error, coarse_clock, os::Process};

type Core = Generator<Reader<Arc<Driver>>, Source, MAX_LANES>;

/// A generator with one owner: the fastest form.
///
/// Its ids rise strictly. It waits when a tick is full. While ids are being taken, another thread
/// extends its window. In a forked child it acquires worker ids of its own. Dropping it releases them.
#[derive(Debug)]
pub struct IdGenerator {
    /// While the coarse clock shows this stamp, the core's last clock reading is current.
    stamp: u64,
    core: Box<Core>,
    owner: Process,
    driver: Arc<Driver>,
}

impl IdGenerator {
    /// Makes a generator and acquires its worker ids.
    #[doc(hidden)]
    pub fn start(setup: Setup) -> Result<Self, Error> {
        let driver = Driver::new(setup);
        let core = Box::new(new_core(&driver)?);
        let mut generator =
            Self { stamp: coarse_clock::NONE, core, owner: Process::current(), driver };
        generator.core.prepare()?;
        Ok(generator)
    }

    /// The next id.
    #[inline]
    pub fn next_id(&mut self) -> Result<Id, Error> {
        if coarse_clock::is_still(self.stamp)
            && let Some(id) = self.core.next_in_tick()
        {
            return Ok(id);
        }
        self.next_id_by_the_clock()
    }

    /// From 1 to `max` consecutive ids: as many as one lane has left in the tick.
    pub fn next_batch(&mut self, max: u64) -> Result<IdRange, Error> {
        self.take(|core| core.next_batch(max), |ids| Id::new(ids.as_range().start))
    }

    /// The next id, as text.
    #[inline]
    pub fn next_text(&mut self, format: Format) -> Result<IdText, Error> {
        let id = self.next_id()?;
        self.driver.encode(id, format)
    }

    /// The next id, as a Sid of 21 digits.
    #[inline]
    pub fn next_sid(&mut self) -> Result<IdText, Error> {
        self.next_text(Format::Sid)
    }

    /// The next id, as a short Sid of 16 characters.
    #[inline]
    pub fn next_short_sid(&mut self) -> Result<IdText, Error> {
        self.next_text(Format::ShortSid)
    }

    /// What writes this generator's ids in `format`, once its offset is known to be safe.
    pub fn codec(&self, format: Format) -> Result<Codec, Error> {
        self.driver.codec_for(format).copied()
    }

    /// The settings in force.
    pub fn config(&self) -> &Config {
        self.core.config()
    }

    /// How far its timestamps are ahead of the clock.
    pub fn lead(&mut self) -> Duration {
        let Ok(lead_ms) = self.core.lead_ms();
        Duration::from_millis(lead_ms)
    }

    /// The grants held, one per lane.
    pub fn grants(&self) -> &[Grant] {
        if self.owner.is_current() { self.core.grants() } else { &[] }
    }

    /// The weakest scope among the grants held.
    pub fn scope(&self) -> Option<Scope> {
        self.core.scope().filter(|_| self.owner.is_current())
    }

    /// Hands back the worker ids and the unused part of the window. A later call acquires anew.
    pub fn release(&mut self) -> Result<(), Error> {
        self.leave_parent()?;
        self.core.release()
    }

    #[cold]
    #[inline(never)]
    fn next_id_by_the_clock(&mut self) -> Result<Id, Error> {
        self.take(Core::next_id, |&id| id)
    }

    fn take<T>(
        &mut self,
        take: impl Fn(&mut Core) -> Result<T, CoreError>,
        first_id: impl Fn(&T) -> Id,
    ) -> Result<T, Error> {
        self.leave_parent()?;
        let mut budget = RetryBudget::default();
        loop {
            let stamp = self.driver.stamp();
            let taken = take(&mut self.core);
            let reading = self.core.clock_mut().last;
            match taken {
                Ok(ids) => {
                    self.stamp = stamp;
                    self.driver.issued(first_id(&ids), reading, stamp);
                    if self.driver.is_extension_due(reading) {
                        self.core.source_mut().extend_ahead(reading);
                    }
                    return Ok(ids);
                }
                Err(error) => thread::sleep(budget.pause(&self.driver.setup, error, reading)?),
            }
        }
    }

    #[inline]
    fn leave_parent(&mut self) -> Result<(), Error> {
        if self.owner.is_current() { Ok(()) } else { self.start_over() }
    }

    #[cold]
    #[inline(never)]
    fn start_over(&mut self) -> Result<(), Error> {
        // Not even dropped: a source's destructor might give up what the parent still holds.
        mem::forget(mem::replace(&mut self.core, Box::new(new_core(&self.driver)?)));
        self.owner = Process::current();
        Ok(())
    }
}

impl Drop for IdGenerator {
    fn drop(&mut self) {
        // A window that is not released merely runs out.
        let _ = self.release();
    }
}

fn new_core(driver: &Arc<Driver>) -> Result<Core, Error> {
    Ok(Core::new(driver.setup.config, Reader::new(driver.clone()), Source::new(driver))?)
}
