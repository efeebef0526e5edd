use std::{error, fmt, sync::Arc};

use tallymark_core::{
    Config, Extension, Grant, UnixMillis, UtcOffset, WindowRequest, WorkerIdSource,
};

use crate::{Error, ErrorKind, Warner};

pub(super) type BoxedSource = Box<dyn WorkerIdSource<Error = Error> + Send>;

/// Everything a generator is made from. `tallymark::Builder` fills it in.
#[derive(Clone)]
#[non_exhaustive]
pub struct Setup {
    /// The core's settings.
    pub config: Config,
    /// The offset of Sids.
    pub utc_offset: UtcOffset,
    /// Asked before the first Sid of each acquisition, and may refuse the offset.
    pub check_sids: Option<Arc<dyn Fn() -> Result<(), Error> + Send + Sync>>,
    /// Replaces the system clock, and is then read for every id.
    pub clock: Option<Arc<dyn Fn() -> UnixMillis + Send + Sync>>,
    /// Where warnings go.
    pub warner: Warner,
    pub(super) new_source: Arc<dyn Fn() -> BoxedSource + Send + Sync>,
}

impl Setup {
    /// `new_source` is called once per process, as a forked child needs a source of its own.
    pub fn new<S>(config: Config, new_source: impl Fn() -> S + Send + Sync + 'static) -> Self
    where
        S: WorkerIdSource + Send + 'static,
        S::Error: Into<Box<dyn error::Error + Send + Sync>>,
    {
        Self {
            config,
            utc_offset: UtcOffset::UTC,
            check_sids: None,
            clock: None,
            warner: Warner::default(),
            new_source: Arc::new(move || Box::new(WithOurError(new_source()))),
        }
    }
}

impl fmt::Debug for Setup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Setup").field("config", &self.config).finish_non_exhaustive()
    }
}

struct WithOurError<S>(S);

impl<S> WorkerIdSource for WithOurError<S>
where
    S: WorkerIdSource,
    S::Error: Into<Box<dyn error::Error + Send + Sync>>,
{
    type Error = Error;

    fn acquire(&mut self, request: &WindowRequest) -> Result<Grant, Error> {
        self.0.acquire(request).map_err(our_error)
    }

    fn extend(&mut self, grant: &Grant, request: &WindowRequest) -> Result<Extension, Error> {
        self.0.extend(grant, request).map_err(our_error)
    }

    fn release(&mut self, grant: &Grant, used_until: UnixMillis) -> Result<(), Error> {
        self.0.release(grant, used_until).map_err(our_error)
    }

    fn min_window_ms(&self) -> u32 {
        self.0.min_window_ms()
    }
}

fn our_error(cause: impl Into<Box<dyn error::Error + Send + Sync>>) -> Error {
    Error::from_cause(ErrorKind::Other, cause)
}
