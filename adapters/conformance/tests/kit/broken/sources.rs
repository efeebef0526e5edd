use std::{
    convert::Infallible,
    sync::{Arc, Mutex},
};

use tallymark::{Extension, Grant, Scope, UnixMillis, WindowRequest, WorkerIdSource};
use tallymark_conformance::{SourceFixture, checks::sources};

const TRUSTS_THE_CLOCK: u8 = 1;
const DOES_NOT_STORE_AN_EXTENSION: u8 = 2;
const EXTENDS_ANY_TOKEN: u8 = 3;
const RELEASES_ANY_TOKEN: u8 = 4;
const LOWERS_THE_END: u8 = 5;

super::finds! { Flawed:
    a_window_that_starts_at_the_clock: TRUSTS_THE_CLOCK,
        sources::the_next_window_starts_after_a_released_one, "overlaps";
    racing_windows_that_overlap: TRUSTS_THE_CLOCK, sources::racing_sources_never_share_a_window, "overlapping";
    an_extension_that_is_not_stored: DOES_NOT_STORE_AN_EXTENSION,
        sources::a_window_outlives_its_source_and_a_clock_set_back, "overlaps";
    a_stale_grant_that_extends: EXTENDS_ANY_TOKEN,
        sources::a_stale_grant_cannot_extend_or_release, "a stale grant was extended";
    a_stale_grant_that_releases: RELEASES_ANY_TOKEN, sources::a_stale_grant_cannot_extend_or_release, "overlaps";
    a_stale_release_in_a_history: RELEASES_ANY_TOKEN, sources::no_history_makes_windows_overlap, "overlaps";
    an_extension_that_lowers_the_end: LOWERS_THE_END,
        sources::extending_an_old_copy_of_a_grant_never_lowers_the_end, "overlaps";
}

/// One worker id, which goes to whoever asked last. It keeps the present token and the window's end.
#[derive(Clone, Default)]
struct Flawed<const FLAW: u8>(Arc<Mutex<(u64, UnixMillis)>>);

impl<const FLAW: u8> WorkerIdSource for Flawed<FLAW> {
    type Error = Infallible;

    fn acquire(&mut self, request: &WindowRequest) -> Result<Grant, Infallible> {
        let (token, end) = &mut *self.0.lock().unwrap();
        let window =
            request.window_after(if FLAW == TRUSTS_THE_CLOCK { request.now } else { *end });
        (*token, *end) = (*token + 1, window.until);
        Ok(Grant::new(1, window, Scope::Global, *token))
    }

    fn extend(&mut self, grant: &Grant, request: &WindowRequest) -> Result<Extension, Infallible> {
        let ((token, end), mut grant) = (&mut *self.0.lock().unwrap(), *grant);
        if grant.token != *token && FLAW != EXTENDS_ANY_TOKEN {
            return Ok(Extension::Lost);
        }
        let last_end = if FLAW == LOWERS_THE_END { grant.window.until } else { *end };
        grant.window.until = request.extended_end(last_end);
        if FLAW != DOES_NOT_STORE_AN_EXTENSION {
            *end = grant.window.until;
        }
        Ok(Extension::Granted(grant))
    }

    fn release(&mut self, grant: &Grant, used_until: UnixMillis) -> Result<(), Infallible> {
        let (token, end) = &mut *self.0.lock().unwrap();
        if grant.token == *token || FLAW == RELEASES_ANY_TOKEN {
            (*token, *end) = (*token + 1, grant.end_after_release(used_until));
        }
        Ok(())
    }
}

impl<const FLAW: u8> SourceFixture for Flawed<FLAW> {
    type Source = Self;

    fn open(&self) -> Self {
        self.clone()
    }
}
