use core::ops::Range;

use tallymark_core::{Extension, Grant, Scope, UnixMillis, WindowRequest};

use super::{
    NorFlash, WorkerIdSource,
    journal::{Head, Journal},
    maybe_async,
    medium::{Chip, RecordSet},
};
use crate::{
    FlashError, Identity,
    geometry::Kind,
    record::{Buffer, SMALL_BUFFER, WORKER_LEN},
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
    /// The newest record, while there is a `head`.
    stored: Identity,
    window_ms: u32,
    /// Counts acquisitions and releases, and is the present holder's token.
    holder: u32,
}

#[derive(Debug)]
struct OneIdentity;

impl RecordSet for OneIdentity {
    const KIND: Kind = Kind::Worker;
    const RECORD_LEN: u32 = WORKER_LEN;
    const NAMES: u32 = 1;
}

#[maybe_async(AFIT)]
impl<F: NorFlash> FlashWorker<F> {
    /// Takes `region`, two or more whole pages given as offsets into `flash`. Nothing is read yet.
    pub fn new(flash: F, region: Range<u32>) -> Result<Self, FlashError<F::Error>> {
        let journal = Journal::on_chip(flash, region)?;
        let window_ms = default_window_ms(&Chip::<F, OneIdentity>::GEOMETRY, journal.region.banks);
        Ok(Self {
            journal,
            head: None,
            stored: Identity { worker: 0, window_end: UnixMillis(0) },
            window_ms,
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
        self.mount().await.map(|_| self.stored)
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
        Identity::check_time(not_before)?;
        let mounted = self.mount().await;
        self.head = Some(self.journal.provision(mounted).await?);
        self.stored.worker = worker;
        self.store(not_before).await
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

    /// Makes `stored` what the flash holds.
    async fn mount(&mut self) -> Result<Head, FlashError<F::Error>> {
        if let Some(head) = self.head {
            return Ok(head);
        }
        let mut is_provisioned = false;
        let note = |record: &[u8]| {
            self.stored = Identity::decode(record).ok_or(FlashError::Damaged)?;
            is_provisioned = true;
            Ok(())
        };
        let head = self.journal.mount(&mut Buffer([0; SMALL_BUFFER]).0, note).await?;
        self.head = is_provisioned.then_some(head);
        self.head.ok_or(FlashError::NotProvisioned)
    }

    /// Moves the window's end.
    async fn store(&mut self, window_end: UnixMillis) -> Result<(), FlashError<F::Error>> {
        let (mut head, new) = (self.mount().await?, Identity { window_end, ..self.stored });
        self.head = None;
        let record = &mut Buffer([0; SMALL_BUFFER]).0;
        while self.journal.is_full(&head) {
            self.journal.begin_switch(&mut head).await?;
            self.stored.encode(record)?;
            self.journal.append(&mut head, record).await?;
            self.journal.finish_switch(&mut head, record).await?;
        }
        new.encode(record)?;
        self.journal.append(&mut head, record).await?;
        (self.head, self.stored) = (Some(head), new);
        Ok(())
    }
}

#[maybe_async(AFIT)]
impl<F: NorFlash> WorkerIdSource for FlashWorker<F> {
    type Error = FlashError<F::Error>;

    /// Any earlier grant is lost by this, and its window is never granted again.
    async fn acquire(&mut self, request: &WindowRequest) -> Result<Grant, Self::Error> {
        self.holder = self.holder.wrapping_add(1);
        let Identity { worker, window_end } = self.identity().await?;
        // Before writing: the generator would refuse the grant, and its retries would wear the flash.
        request.layout.check_worker(worker).map_err(|_| FlashError::WorkerOutsideLayout)?;
        let window = request.window_after(window_end);
        self.store(window.until).await?;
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
        extended.window.until = request.extended_end(self.identity().await?.window_end);
        self.store(extended.window.until).await?;
        Ok(Extension::Granted(extended))
    }

    async fn release(&mut self, grant: &Grant, used_until: UnixMillis) -> Result<(), Self::Error> {
        if grant.token != self.holder.into() {
            return Ok(());
        }
        self.holder = self.holder.wrapping_add(1);
        self.store(grant.end_after_release(used_until)).await
    }

    fn min_window_ms(&self) -> u32 {
        self.window_ms
    }
}
