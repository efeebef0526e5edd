use tallymark::{
    Layout,
    redis::{Icicle, Pool, inspect},
};

use super::{Report, Status};
use crate::failure::Failure;

impl Report {
    pub(super) fn redis_pool(&mut self, url: &str) -> Result<Option<Layout>, Failure> {
        let pool = Pool::at(url)?;
        self.findings("lease ", pool.inspect());
        let info = match pool.info() {
            Ok(info) => info,
            Err(error) => {
                self.add(Status::Fail, "pool", error);
                return Ok(None);
            }
        };
        let usable = info.workers.clone().filter(|worker| !info.left_out.contains(worker)).count();
        self.pool_use(info.leased as usize, usable, info.layout);
        Ok(Some(info.layout))
    }

    pub(super) fn icicle(&mut self, urls: &[String]) -> Result<(), Failure> {
        for url in urls {
            self.findings("Icicle ", inspect(url)?);
        }
        match Icicle::connect(urls).map(|icicle| icicle.nodes()) {
            Ok(nodes) => {
                for (name, shard) in
                    nodes.into_iter().filter_map(|(name, shard)| Some((name, shard?)))
                {
                    self.add(Status::Ok, "Icicle", format!("{name} has shard id {shard}"));
                }
            }
            Err(error) => self.add(Status::Fail, "Icicle", error),
        }
        Ok(())
    }
}
