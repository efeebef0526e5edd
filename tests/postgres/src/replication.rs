//! Standbys and failover.

use crate::{Server, wait_until};

impl Server {
    /// An asynchronous standby that has caught up. If this server was given a higher
    /// `max_connections`, `settings` must have it too.
    pub fn standby(&self, settings: &str) -> Self {
        let standby = Self::prepare(&format!("primary_conninfo = '{}'\n{settings}", self.source()));
        standby.write("standby.signal", "");
        let standby = standby.started();
        self.wait_to_feed(&standby);
        standby.catch_up_with(self);
        standby
    }

    /// From now on a commit waits for any one of `standbys`, or for none if there are none.
    pub fn wait_for_any_of(&self, standbys: &[&Self]) {
        let names = Vec::from_iter(standbys.iter().map(|standby| standby.name())).join(", ");
        if names.is_empty() {
            return self.set("synchronous_standby_names", "");
        }
        self.set("synchronous_standby_names", &format!("ANY 1 ({names})"));
        self.wait_for("EXISTS (SELECT FROM pg_stat_replication WHERE sync_state = 'quorum')");
        // Commits wait only once the checkpointer has reloaded, which it does before this.
        self.run("CHECKPOINT");
    }

    /// Waits until this standby has replayed all that `primary` has flushed.
    pub fn catch_up_with(&self, primary: &Self) {
        let end = primary.run("SELECT pg_current_wal_flush_lsn()");
        self.wait_for(&format!("pg_last_wal_replay_lsn() >= '{end}'"));
    }

    /// How much of the log this standby has. A failover must promote the one that has most.
    pub fn received_bytes(&self) -> u64 {
        let end = "greatest(pg_last_wal_receive_lsn(), pg_last_wal_replay_lsn())";
        self.run(&format!("SELECT {end} - '0/0'")).parse().unwrap()
    }

    /// This standby receives nothing more.
    pub fn detach(&self) {
        self.set("primary_conninfo", "");
        self.wait_for("NOT EXISTS (SELECT FROM pg_stat_wal_receiver)");
    }

    pub fn promote(&self) {
        self.run("SELECT pg_promote(wait => false)");
        self.wait_for("NOT pg_is_in_recovery()");
    }

    /// Points this standby at another primary, which must have all that the standby has.
    pub fn follow(&self, primary: &Self) {
        self.set("primary_conninfo", &primary.source());
        primary.wait_to_feed(self);
    }

    /// Its `application_name` as a standby.
    pub fn name(&self) -> String {
        format!("server_{}", self.port)
    }

    fn source(&self) -> String {
        format!("host={} port={} user=postgres", self.socket_folder().display(), self.port)
    }

    fn wait_to_feed(&self, standby: &Self) {
        let name = standby.name();
        let state =
            format!("SELECT state FROM pg_stat_replication WHERE application_name = '{name}'");
        wait_until("the standby to stream", || self.run(&state) == "streaming");
    }
}
