use std::{error, fmt, path::PathBuf, sync::Arc, time::Duration};

use tallymark_file::WorkerFiles;
use tallymark_pool::{Leases, WorkerPool, check_layout};
use tallymark_std::{Setup, Warner, epoch_warning};

use crate::{
    ClockPolicy, Codec, Config, ConfigError, Error, ErrorKind, Format, IdError, IdGenerator,
    Layout, MAX_LANES, Scope, SharedIdGenerator, SystemClock, TickPolicy, UnixMillis, UtcOffset,
    Warning, WorkerFolder, WorkerIdSource, chain::WorkerChain, schemes::open_for_leases,
    server::ServerSettings,
};

/// Unless told otherwise, a generator that never leads waits for the clock for up to a window and this long.
const TOLERANCE_MS: u32 = 3_000;

/// Makes generators. Every setting is optional, and is checked on building.
///
/// ```
/// use tallymark::{Builder, Layout, Scope};
///
/// # let folder = tempfile::tempdir()?;
/// let mut ids = Builder::new().layout(Layout::TWITTER).worker(7).worker_dir(folder.path()).build()?;
/// let (first, second) = (ids.next_id()?, ids.next_id()?);
/// assert!(first < second);
/// assert_eq!(Layout::TWITTER.decode(first)?.worker, 7);
/// assert_eq!(ids.scope(), Some(Scope::Global));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Builder {
    config: Config,
    layout: Option<Layout>,
    lease: Option<String>,
    server: ServerSettings,
    clock_policy: Option<ClockPolicy>,
    required_scope: Option<Scope>,
    worker: Option<u32>,
    worker_dir: Option<PathBuf>,
    claim_dir: Option<PathBuf>,
    utc_offset: Option<UtcOffset>,
    format: Format,
    clock: Option<Arc<dyn Fn() -> UnixMillis + Send + Sync>>,
    warner: Warner,
    /// Holds a custom source, until the other settings are known.
    custom: Option<Setup>,
}

impl Builder {
    /// The default settings. The environment is not read: see [`from_env`](Self::from_env).
    pub fn new() -> Self {
        Self::default()
    }

    /// The layout of the ids. Default: [`Layout::IDWORKER`], or with a [lease](Self::lease) the pool's.
    pub fn layout(mut self, layout: Layout) -> Self {
        self.config.layout = layout;
        Self { layout: Some(layout), ..self }
    }

    /// Replaces the worker folder by leases from the pool at `url`, such as `postgres://HOST/DATABASE`,
    /// `redis://HOST` or `http://HOST:PORT`. The pool then decides how long a window is.
    pub fn lease(self, url: impl Into<String>) -> Self {
        Self { lease: Some(url.into()), ..self }
    }

    /// Takes permanent worker ids from the Tallymark or idworker server at `url`, and keeps them in
    /// the worker folder. Needs the `http` feature. A fixed worker id, a lease or a source wins over it.
    ///
    /// Default: in the `idworker` layout, the `server.address` of an `idworker-client.properties` in
    /// the working folder or the worker folder. `none` contacts no server.
    pub fn server(mut self, url: impl Into<String>) -> Self {
        self.server.url = Some(url.into());
        self
    }

    /// The token for a [server](Self::server) or its [leases](Self::lease), unless the URL has one.
    pub fn token(mut self, token: impl Into<String>) -> Self {
        self.server.token = Some(token.into());
        self
    }

    /// Uses the worker ids that the server has for this address and user although the folder lacks
    /// them, as Java does. Ids repeat if another host has the same address and user, as containers
    /// often do. Default: off.
    pub fn take_over(mut self, takes_over: bool) -> Self {
        self.server.takes_over = takes_over;
        self
    }

    /// Uses exactly this worker id, which you keep unique among hosts. It still gets a lock and a
    /// window in the worker folder.
    pub fn worker(self, worker: u32) -> Self {
        Self { worker: Some(worker), ..self }
    }

    /// The folder of worker files. Default: `~/.idworkers`.
    pub fn worker_dir(self, folder: impl Into<PathBuf>) -> Self {
        Self { worker_dir: Some(folder.into()), ..self }
    }

    /// Where this host's worker folders keep out of each other's way. Only generators with the
    /// same setting do, so set it to isolate a test. Default: a place that all users share.
    pub fn claim_dir(self, folder: impl Into<PathBuf>) -> Self {
        Self { claim_dir: Some(folder.into()), ..self }
    }

    /// How many worker ids to hold, up to [`MAX_LANES`]. See [`Config::lanes`]. Default: 1.
    pub fn lanes(mut self, lanes: u16) -> Self {
        self.config.lanes = lanes;
        self
    }

    /// Refuses worker ids of a weaker scope. [`Scope::Host`] accepts any, as the default does, and
    /// turns off the warning about it.
    pub fn require_scope(self, scope: Scope) -> Self {
        Self { required_scope: Some(scope), ..self }
    }

    /// Default: [`ClockPolicy::Lead`]; in a folder that idworker for Java uses,
    /// [`ClockPolicy::NeverLead`] with a tolerance of the window and three seconds.
    pub fn clock_policy(self, policy: ClockPolicy) -> Self {
        Self { clock_policy: Some(policy), ..self }
    }

    /// Default: [`TickPolicy::Wait`].
    pub fn tick_policy(mut self, policy: TickPolicy) -> Self {
        self.config.tick_policy = policy;
        self
    }

    /// See [`Config::window_ms`], whose range it is held to. Default: two seconds.
    pub fn window(mut self, window: Duration) -> Self {
        self.config.window_ms = window.as_millis().try_into().unwrap_or(u32::MAX);
        self
    }

    /// See [`Config::spread`]. Default: off.
    pub fn spread(mut self, spread: u16) -> Self {
        self.config.spread = spread;
        self
    }

    /// The offset of Sids. Default: UTC; in a folder that expects Java, it must be given.
    pub fn utc_offset(self, offset: UtcOffset) -> Self {
        Self { utc_offset: Some(offset), ..self }
    }

    /// Makes building fail, rather than the first call, if ids cannot be had in this form.
    pub fn require_format(self, format: Format) -> Self {
        Self { format, ..self }
    }

    /// Replaces the system clock. It is read for every id.
    pub fn clock(self, now: impl Fn() -> UnixMillis + Send + Sync + 'static) -> Self {
        Self { clock: Some(Arc::new(now)), ..self }
    }

    /// Replaces the worker folder by a source of your own. `new_source` is called once for each
    /// generator, and again in a forked child. No folder then guards the offset of Sids.
    pub fn source<S>(self, new_source: impl Fn() -> S + Send + Sync + 'static) -> Self
    where
        S: WorkerIdSource + Send + 'static,
        S::Error: Into<Box<dyn error::Error + Send + Sync>>,
    {
        Self { custom: Some(Setup::new(self.config, new_source)), ..self }
    }

    /// Sends warnings to `handler`, which must not use the generator. Default: standard error.
    pub fn on_warning(self, handler: impl Fn(&Warning) + Send + Sync + 'static) -> Self {
        Self { warner: Warner::new(handler), ..self }
    }

    /// Makes a generator with one owner, and acquires its worker ids.
    pub fn build(&self) -> Result<IdGenerator, Error> {
        IdGenerator::start(self.setup()?)
    }

    /// Makes a generator that threads share, and acquires its worker ids.
    pub fn build_shared(&self) -> Result<SharedIdGenerator, Error> {
        SharedIdGenerator::start(self.setup()?)
    }

    /// Makes a generator for tokio, and acquires its worker ids.
    #[cfg(feature = "tokio")]
    pub async fn build_async(&self) -> Result<crate::AsyncIdGenerator, Error> {
        let builder = self.clone();
        crate::AsyncIdGenerator::start(move || builder.setup()).await
    }

    /// The worker folder that these settings name, to list or repair.
    pub fn worker_folder(&self) -> Result<WorkerFolder, Error> {
        WorkerFolder::new(self.worker_dir.as_deref(), self.claim_dir.as_deref(), self.config.layout)
    }

    pub(crate) fn setup(&self) -> Result<Setup, Error> {
        let mut config = self.config;
        if self.lease.is_some() && (self.worker.is_some() || self.custom.is_some()) {
            let message = "a lease cannot be combined with a fixed worker id or another source";
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        let token = self.server.token.as_deref();
        let store = self.lease.as_ref().map(|url| open_for_leases(url, token)).transpose()?;
        let pool = store.as_ref().map(WorkerPool::unchecked);
        if let Some(pool) = &pool {
            config.layout = check_layout(pool.lease_provider().layout()?, self.layout)?;
        }
        epoch_warning(config.layout).iter().for_each(|warning| self.warner.warn(warning));
        self.check(&config)?;
        config.required_scope = self.required_scope.unwrap_or(config.required_scope);
        config.clock_policy = self.clock_policy.unwrap_or(config.clock_policy);
        let mut setup = match (self.custom.clone(), pool) {
            (Some(mut custom), _) => {
                custom.config = config;
                custom
            }
            (None, Some(pool)) => self.on_leases(config, pool),
            (None, None) => self.on_worker_files(config)?,
        };
        setup.utc_offset = self.utc_offset.unwrap_or_default();
        setup.clock = self.clock.clone();
        setup.warner = self.warner.clone();
        Ok(setup)
    }

    /// With a tolerance that lets a restart after a crash wait out the old window.
    pub(crate) fn never_lead(&self) -> ClockPolicy {
        ClockPolicy::NeverLead { tolerance_ms: self.config.window_ms.saturating_add(TOLERANCE_MS) }
    }

    /// Everything that can be refused before a file is touched.
    fn check(&self, config: &Config) -> Result<(), Error> {
        let (layout, lanes) = (config.layout, config.lanes);
        let max = layout.max_worker().min(MAX_LANES as u32 - 1) as u16 + 1;
        if !(1..=max).contains(&lanes) {
            return Err(ConfigError::Lanes { max }.into());
        }
        config.check()?;
        Codec::new(layout, UtcOffset::UTC).check_format(self.format)?;
        if let Some(worker) = self.worker {
            layout.check_worker(worker)?;
            if lanes > 1 || self.custom.is_some() {
                let message =
                    "a fixed worker id cannot be combined with more lanes or another source";
                return Err(Error::new(ErrorKind::InvalidInput, message));
            }
        }
        let now = self.clock.as_ref().map_or_else(SystemClock::read, |clock| clock());
        Ok(layout.check_time(now).map_err(IdError::from)?)
    }

    fn on_leases(&self, config: Config, pool: WorkerPool) -> Setup {
        let (sid_pool, offset) = (pool.clone(), self.utc_offset.unwrap_or_default());
        let warner = self.warner.clone();
        let leases = move || Leases::with_warner(pool.lease_provider(), warner.clone());
        let mut setup = Setup::new(config, leases);
        setup.check_sids =
            Some(Arc::new(move || sid_pool.lease_provider().admit_sid_offset(offset)));
        setup
    }

    fn on_worker_files(&self, mut config: Config) -> Result<Setup, Error> {
        let folder = self.worker_folder()?;
        match self.clock_policy {
            None if folder.expects_java()? => config.clock_policy = self.never_lead(),
            Some(ClockPolicy::Lead) if folder.expects_java()? => {
                self.warner.warn(&Warning::LeadBesideJava);
            }
            _ => {}
        }

        let (sid_folder, offset) = (folder.clone(), self.utc_offset);
        if self.format.is_sid() {
            folder.check_sid_offset(offset)?;
        }

        let (fixed, warner) = (self.worker, self.warner.clone());
        let host_scope_warner = self.required_scope.is_none().then(|| warner.clone());
        let server = if fixed.is_some() { &ServerSettings::none() } else { &self.server };
        #[cfg(feature = "http")]
        let new_allocator = server.step(&folder, &warner)?;
        #[cfg(not(feature = "http"))]
        server.refuse()?;
        let mut setup = Setup::new(config, move || WorkerChain {
            #[cfg(feature = "http")]
            server: new_allocator(),
            files: WorkerFiles::new(folder.clone(), warner.clone()),
            fixed,
            host_scope_warner: host_scope_warner.clone(),
        });
        setup.check_sids = Some(Arc::new(move || sid_folder.admit_sids(offset)));
        Ok(setup)
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("config", &self.config)
            .field("worker", &self.worker)
            .field("worker_dir", &self.worker_dir)
            .finish_non_exhaustive()
    }
}
