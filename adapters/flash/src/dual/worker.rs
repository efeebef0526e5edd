use core::{marker::PhantomData, ops::Range};

use tallymark_core::{Extension, Grant, Scope, UnixMillis, WindowRequest};

use super::{
    NorFlash, WorkerIdSource, form,
    journal::{Head, Journal},
    medium::{Chip, Contents},
};
use crate::{
    FlashError, Identity,
    geometry::{Kind, Region},
    record::{Buffer, SMALL, WORKER_LEN},
    wear::default_window_ms,
};

/// A worker id that was provisioned once, and its window: the source for a device's one generator.
///
/// Its grants have [`Scope::Global`], as whoever provisions devices keeps their worker ids apart.
#[derive(Debug)]
pub struct FlashWorker<F> {
    journal: Journal<Chip<F, OneIdentity>>,
    /// `None` before the first call, and after one that was cut short.
    head: Option<Head>,
    window_ms: u32,
    /// Counts acquisitions and releases, and is the present holder's token.
    holder: u32,
}

#[derive(Debug)]
struct OneIdentity;

impl Contents for OneIdentity {
    const KIND: Kind = Kind::Worker;
    const RECORD_LEN: u32 = WORKER_LEN;
    const NAMES: u32 = 1;
}

#[form(AFIT)]
impl<F: NorFlash> FlashWorker<F> {
    /// Takes `region`, two or more whole pages given as offsets into `flash`. Nothing is read yet.
    pub fn new(flash: F, region: Range<u32>) -> Result<Self, FlashError<F::Error>> {
        let shape = &Chip::<F, OneIdentity>::SHAPE;
        let region = Region::new(shape, region, flash.capacity()).ok_or(FlashError::BadRegion)?;
        let journal = Journal { medium: Chip(flash, PhantomData), region };
        Ok(Self {
            journal,
            head: None,
            window_ms: default_window_ms(shape, region.banks),
            holder: 0,
        })
    }

    /// Sets the window, which trades wear against how far ids can lead after a power cut.
    ///
    /// By default it is the one with which the region lasts 20 years at 10,000 erases a page.
    #[must_use]
    pub fn with_window_ms(self, window_ms: u32) -> Self {
        Self { window_ms, ..self }
    }

    /// The stored worker id and window. An error unless the region is provisioned.
    pub async fn identity(&mut self) -> Result<Identity, FlashError<F::Error>> {
        self.mount().await?.1.ok_or(FlashError::NotProvisioned)
    }

    /// Gives a blank or foreign region its worker id, erasing as needed. Any other is refused.
    ///
    /// No id will carry a time before `not_before`. If the worker id was ever used before, that
    /// must be later than all of its ids.
    pub async fn provision(
        &mut self,
        worker: u32,
        not_before: UnixMillis,
    ) -> Result<(), FlashError<F::Error>> {
        let (head, _) = match self.mount().await {
            Ok((_, Some(_))) => return Err(FlashError::AlreadyProvisioned),
            Err(FlashError::NotProvisioned | FlashError::Foreign) => {
                (self.journal.format().await?, None)
            }
            mounted => mounted?,
        };
        let identity = Identity { worker, window_end: not_before };
        self.store(head, &identity, &identity).await
    }

    /// Erases the region, and with it the only record of which ids were issued.
    pub async fn wipe(&mut self) -> Result<(), FlashError<F::Error>> {
        (self.head, self.holder) = (None, self.holder.wrapping_add(1));
        self.journal.wipe().await
    }

    /// Gives back the flash.
    pub fn into_inner(self) -> F {
        self.journal.medium.0
    }

    async fn mount(&mut self) -> Result<(Head, Option<Identity>), FlashError<F::Error>> {
        let (mut buffer, mut newest) = (Buffer([0; SMALL]), None);
        let note = |record: &[u8]| {
            newest = Some(Identity::decode(record).ok_or(FlashError::Damaged)?);
            Ok(())
        };
        Ok((self.journal.mount(&mut buffer.0, note).await?, newest))
    }

    async fn store(
        &mut self,
        mut head: Head,
        old: &Identity,
        new: &Identity,
    ) -> Result<(), FlashError<F::Error>> {
        self.head = None;
        let record = &mut Buffer([0; SMALL]).0;
        if self.journal.is_full(&head) {
            let mut fresh = self.journal.begin_switch(&head).await?;
            old.encode(record)?;
            self.journal.append(&mut fresh, record).await?;
            self.journal.finish_switch(&head, &fresh, record).await?;
            head = fresh;
        }
        new.encode(record)?;
        self.journal.append(&mut head, record).await?;
        self.head = Some(head);
        Ok(())
    }

    /// Stores a new end for the window of the holder of `grant`.
    async fn move_end(
        &mut self,
        grant: &Grant,
        end: UnixMillis,
    ) -> Result<(), FlashError<F::Error>> {
        let head = match self.head {
            Some(head) => head,
            None => self.mount().await?.0,
        };
        let identity = |window_end| Identity { worker: grant.worker, window_end };
        self.store(head, &identity(grant.window.until), &identity(end)).await
    }
}

#[form(AFIT)]
impl<F: NorFlash> WorkerIdSource for FlashWorker<F> {
    type Error = FlashError<F::Error>;

    /// Any earlier grant is lost by this, and its window is never granted again.
    async fn acquire(&mut self, request: &WindowRequest) -> Result<Grant, Self::Error> {
        self.holder = self.holder.wrapping_add(1);
        let (head, old) = self.mount().await?;
        let old @ Identity { worker, window_end } = old.ok_or(FlashError::NotProvisioned)?;
        let window = request.window_after(window_end);
        self.store(head, &old, &Identity { worker, window_end: window.until }).await?;
        Ok(Grant::new(worker, window, Scope::Global, self.holder.into()))
    }

    async fn extend(
        &mut self,
        grant: &Grant,
        request: &WindowRequest,
    ) -> Result<Extension, Self::Error> {
        if grant.token != self.holder.into() {
            return Ok(Extension::Lost);
        }
        let mut extended = *grant;
        extended.window.until = request.extended_end(grant.window.until);
        self.move_end(grant, extended.window.until).await?;
        Ok(Extension::Granted(extended))
    }

    async fn release(&mut self, grant: &Grant, used_until: UnixMillis) -> Result<(), Self::Error> {
        if grant.token != self.holder.into() {
            return Ok(());
        }
        self.holder = self.holder.wrapping_add(1);
        self.move_end(grant, grant.end_after_release(used_until)).await
    }

    fn min_window_ms(&self) -> u32 {
        self.window_ms
    }
}
