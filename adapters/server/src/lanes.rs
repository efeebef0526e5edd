//! The ids that the server makes itself, on worker ids that it leases like any client.

use std::{ops::Range, sync::OnceLock, time::Duration};

use tallymark::{
    AsyncIdGenerator, Codec, Config, ConfigError, Error, ErrorKind, FieldOrder, Format, Id,
    IdError, Layout, MAX_LANES, SharedIdGenerator, SystemClock, UtcOffset,
};
use tallymark_pool::{Leases, PoolConfig, PoolSnapshot, WorkerPool};
use tallymark_std::{Setup, Warner, epoch_warning, off_runtime};
use tokio::time::{sleep, timeout};

use crate::{
    Settings,
    health::Health,
    response::ApiError,
    service::{STORE_TIMEOUT, Service},
};

/// Within the last quarter of a window, so that no request waits for its extension.
const PREPARE_EVERY: Duration = Duration::from_millis(250);
const RELEASE_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct Lanes {
    pub layout: Layout,
    pub health: Health,
    generator: AsyncIdGenerator,
    /// Set once the pool has recorded the offset.
    sid_offset: OnceLock<UtcOffset>,
}

impl Lanes {
    /// Checks the settings that do not depend on the store.
    pub fn check(settings: &Settings) -> Result<(), Error> {
        if !(1..=MAX_LANES).contains(&settings.lanes.into()) {
            return Err(ConfigError::Lanes { max: MAX_LANES as u16 }.into());
        }
        settings.layout.map_or(Ok(()), |layout| generator_config(layout, settings).map(drop))
    }

    pub fn new(pool: &WorkerPool, config: &PoolConfig, settings: &Settings) -> Result<Self, Error> {
        let (pool, size) = (pool.clone(), config.leases.clone().count());
        if usize::from(settings.lanes) > size {
            let message =
                format!("{} lanes do not fit in {size} leased worker ids", settings.lanes);
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        let to_log = || Warner::new(|warning| tracing::warn!("{warning}"));
        let mut setup = Setup::new(generator_config(config.layout, settings)?, move || {
            Leases::with_warner(pool.lease_provider(), to_log())
        });
        setup.warner = to_log();
        epoch_warning(config.layout).iter().for_each(|warning| setup.warner.warn(warning));
        let generator = SharedIdGenerator::unstarted(setup)?.into();
        Ok(Self {
            layout: config.layout,
            health: Health::new("ids"),
            generator,
            sid_offset: OnceLock::new(),
        })
    }

    /// Takes note of what other replicas have done to the pool.
    pub fn follow(&self, snapshot: &PoolSnapshot) -> Result<(), Error> {
        snapshot.sid_offset.inspect(|&offset| _ = self.sid_offset.set(offset));
        let message = "the pool's layout has changed; restart the server";
        (snapshot.config.layout == self.layout)
            .then_some(())
            .ok_or_else(|| Error::new(ErrorKind::Other, message))
    }

    pub fn sid_offset(&self) -> Option<UtcOffset> {
        self.sid_offset.get().copied()
    }

    pub async fn prepare(&self) {
        let generator = self.generator.as_blocking().clone();
        self.health.follow(off_runtime(move || generator.prepare())).await;
    }

    pub async fn one(&self) -> Result<Id, ApiError> {
        match self.generator.as_blocking().next_id_at_once() {
            Some(id) => Ok(id),
            // Boxed, so that the usual request has no large future to move about.
            None => Box::pin(self.with_timeout(self.generator.next_id())).await,
        }
    }

    /// From 1 to `most` consecutive ids.
    pub async fn some(&self, most: u64) -> Result<Range<u64>, ApiError> {
        match self.layout.spec().order {
            FieldOrder::WorkerThenSequence => {
                self.with_timeout(self.generator.next_batch(most)).await.map(|ids| ids.as_range())
            }
            _ => self.one().await.map(|id| id.get()..id.get() + 1),
        }
    }

    async fn with_timeout<T>(
        &self,
        taking: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, ApiError> {
        self.health.check()?;
        match timeout(STORE_TIMEOUT, taking).await {
            Ok(Ok(ids)) => Ok(ids),
            Ok(Err(error)) => Err(crate::health::refusal(error)),
            Err(_) => {
                Err(ApiError::new("unavailable", "the server's lease was not renewed in time"))
            }
        }
    }
}

impl Service {
    pub async fn keep_lanes(&self) {
        loop {
            sleep(PREPARE_EVERY).await;
            if let Some(lanes) = self.lanes.get() {
                lanes.prepare().await;
            }
        }
    }

    /// If the release fails, the leases just run out.
    pub async fn release_lanes(&self) {
        if let Some(lanes) = self.lanes.get() {
            let _ = timeout(RELEASE_TIMEOUT, lanes.generator.release()).await;
        }
    }

    /// The codec for new ids in `format`. The first Sid records its offset in the pool.
    pub async fn codec(&self, format: Format) -> Result<Codec, ApiError> {
        let lanes = self.lanes()?;
        Codec::new(lanes.layout, UtcOffset::UTC).check_format(format).map_err(ApiError::bad)?;
        let given = self.settings.utc_offset;
        let offset = match lanes.sid_offset() {
            _ if !format.is_sid() => UtcOffset::UTC,
            Some(offset) if given.is_none_or(|given| given == offset) => offset,
            _ => {
                let admitted =
                    Box::pin(self.with_pool(move |pool, _| pool.admit_sids(given))).await?;
                *lanes.sid_offset.get_or_init(|| admitted)
            }
        };
        Ok(Codec::new(lanes.layout, offset))
    }
}

fn generator_config(layout: Layout, settings: &Settings) -> Result<Config, Error> {
    let mut config = Config::default();
    (config.layout, config.lanes) = (layout, settings.lanes);
    config.check()?;
    layout.check_time(SystemClock::read()).map_err(IdError::from)?;
    Ok(config)
}
