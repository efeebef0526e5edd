use std::time::Duration;

use tallymark::{
    Error, Layout, UnixMillis, UtcOffset,
    backend::{HeldLease, LeaseGrant, LeaseProvider, LeaseRequest},
};
use tallymark_conformance::{
    LeaseFixture,
    checks::{leases, pools::OnPool},
};

use crate::memory::OnHeap;

const FORGETS_WHAT_WAS_USED: u8 = 1;
const RENEWS_ANY_TOKEN: u8 = 2;

super::finds! { Flawed:
    a_release_that_lowers_the_end_too_far: FORGETS_WHAT_WAS_USED,
        leases::the_next_lease_starts_after_a_released_one, "overlaps";
    a_stale_token_that_renews: RENEWS_ANY_TOKEN,
        leases::a_holder_that_was_replaced_cannot_renew_or_release, "a stale token renewed";
}

#[derive(Default)]
struct Flawed<const FLAW: u8>(OnPool<OnHeap>);

#[derive(Debug)]
struct Provider<const FLAW: u8>(Box<dyn LeaseProvider>);

impl<const FLAW: u8> LeaseProvider for Provider<FLAW> {
    fn location(&self) -> String {
        self.0.location()
    }

    fn layout(&mut self) -> Result<Layout, Error> {
        self.0.layout()
    }

    fn admit_sid_offset(&mut self, offset: UtcOffset) -> Result<(), Error> {
        self.0.admit_sid_offset(offset)
    }

    fn acquire(&mut self, request: &LeaseRequest) -> Result<LeaseGrant, Error> {
        self.0.acquire(request)
    }

    fn renew(
        &mut self,
        held: &[HeldLease],
        retry_for: Option<Duration>,
    ) -> Result<Vec<Option<UnixMillis>>, Error> {
        let anyway = (FLAW == RENEWS_ANY_TOKEN).then_some(UnixMillis(1 << 50));
        Ok(self.0.renew(held, retry_for)?.into_iter().map(|end| end.or(anyway)).collect())
    }

    fn release(
        &mut self,
        held: HeldLease,
        used_until: UnixMillis,
        retry_for: Option<Duration>,
    ) -> Result<(), Error> {
        let end = if FLAW == FORGETS_WHAT_WAS_USED { UnixMillis(0) } else { used_until };
        self.0.release(held, end, retry_for)
    }
}

impl<const FLAW: u8> LeaseFixture for Flawed<FLAW> {
    fn open(&self) -> Box<dyn LeaseProvider> {
        Box::new(Provider::<FLAW>(self.0.open()))
    }

    fn now(&self) -> UnixMillis {
        self.0.now()
    }

    fn pass_time(&self, time: Duration) {
        self.0.pass_time(time);
    }
}
