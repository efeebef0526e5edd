//! Creating a pool, at a server's start or by an operator's command.

use tallymark_std::{Error, ErrorKind};

use crate::{
    PoolConfig, PoolConfigUpdate, PoolSnapshot, WorkerPool,
    config::{self, Start},
    fields::Fields,
};

/// Icicle's shard ids can be left out of a pool of any layout.
const LAST_SHARD: u32 = 1023;

impl WorkerPool {
    /// As [`open`](Self::open), but for an operator who asks for a pool, and so gets one even where
    /// the URL says `create=false`. The worker ids in `leave_out` are never leased.
    pub fn init(
        &self,
        update: &PoolConfigUpdate,
        leave_out: &[u32],
    ) -> Result<PoolSnapshot, Error> {
        let start = self.start()?;
        self.step(true, |fields| {
            let old = PoolConfig::read(fields)?;
            let config = fields.create_or_update(update, start).map_err(|error| match &old {
                Some(old)
                    if matches!(error.kind(), ErrorKind::InvalidInput | ErrorKind::Refused) =>
                {
                    old.refuse_change(error)
                }
                _ => error,
            })?;
            leave_out.iter().try_for_each(|&worker| fields.leave_out(&config, worker))?;
            PoolSnapshot::read(fields, config)
        })
    }
}

impl PoolConfig {
    fn refuse_change(&self, why: Error) -> Error {
        let Self { layout, leases, lease_time, .. } = self;
        let (first, last) = (leases.start(), leases.end());
        let message = format!(
            "the pool exists, with layout {layout}, worker ids {first}-{last} and leases of \
             {lease_time:?}, and cannot take these settings: {why}"
        );
        Error::with_source(ErrorKind::Refused, message, why)
    }
}

impl Fields<'_> {
    pub(crate) fn create_or_update(
        &mut self,
        update: &PoolConfigUpdate,
        start: Start,
    ) -> Result<PoolConfig, Error> {
        if self.format()?.is_none() {
            self.status.check_no_move_into()?;
        }
        if update.is_first
            && let Some(not_before) = self.without_restored_lead()?
        {
            self.put("not_before", not_before);
        }
        self.identify()?;
        config::apply_update(self, update, start)
    }

    fn leave_out(&mut self, config: &PoolConfig, worker: u32) -> Result<(), Error> {
        if worker > LAST_SHARD {
            config.layout.check_worker(worker)?;
        }
        let lease = self.lease_record(worker)?;
        if lease.until.max(lease.expires) > self.now && !self.is_left_out(worker)? {
            let message = format!("worker id {worker} is on lease, or has ids ahead of the clock");
            return Err(Error::new(ErrorKind::Refused, message));
        }
        self.put(&format!("x{worker}"), 1);
        Ok(())
    }
}
