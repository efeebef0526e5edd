//! The checks that `doctor` shows: what this deployment can lose, and whether the store is sound.
//!
//! They only read, so they answer even while commits hang.

mod replication;
mod tables;

use std::time::Duration;

use tallymark_std::{
    Finding,
    Severity::{self, Fail, Warn},
};

use crate::{
    Schema,
    connect::{Address, Connection, Failure},
};

const OLDEST_VERSION: u32 = 14;

type Verdict = Result<(Severity, String), Failure>;

struct Inspector<'a> {
    connection: Connection,
    address: &'a Address,
    schema: &'a Schema,
}

/// Uses a new connection, which shows that logging in still works.
pub(crate) fn findings(address: &Address, schema: &Schema) -> Vec<Finding> {
    let mut inspector = match address.connect() {
        Ok(connection) => Inspector { connection, address, schema },
        Err(error) => return vec![Finding::new(Fail, "PostgreSQL", error)],
    };
    let mut findings = Vec::new();
    let mut passes = |check, verdict: Verdict| {
        let (severity, message) = verdict.unwrap_or_else(|why| (Fail, why.to_string()));
        findings.push(Finding::new(severity, check, message));
        severity != Fail
    };
    if passes("PostgreSQL", inspector.server()) {
        passes("PostgreSQL durability", inspector.durability());
        passes("PostgreSQL replication", inspector.replication());
        passes("PostgreSQL autovacuum", inspector.autovacuum());
        if passes("PostgreSQL grants", inspector.grants()) {
            passes("PostgreSQL tables", inspector.tables());
        }
    }
    findings
}

impl Inspector<'_> {
    fn server(&mut self) -> Verdict {
        let (location, version) = (self.address.location(), self.setting("server_version")?);
        let number: u32 = self.setting("server_version_num")?.parse().unwrap_or(0);
        let problem = if number / 10_000 < OLDEST_VERSION {
            format!("is version {version}; {OLDEST_VERSION} or later is needed")
        } else if self.ask("SELECT pg_is_in_recovery()", &[])? == "t" {
            "is a standby, which takes no writes; name its primary in the URL, or both".into()
        } else if self.setting("transaction_read_only")? == "on" {
            "is read-only for this role; set default_transaction_read_only = off".into()
        } else {
            return Ok((Severity::Ok, format!("{location} is version {version}")));
        };
        Ok((Fail, format!("{location} {problem}")))
    }

    fn durability(&mut self) -> Verdict {
        let unlogged = self.tables_where("relpersistence = 'u'")?;
        let (severity, mut message) = if !unlogged.is_empty() {
            let loss = "a crash or a failover empties an unlogged table, and values then repeat";
            (Fail, format!("{loss}; run ALTER TABLE ... SET LOGGED on {unlogged}"))
        } else if self.setting("fsync")? == "off" {
            let loss = "fsync is off, so a power cut can lose changes or damage the database, and \
                        values then repeat; set fsync = on";
            (Warn, loss.to_owned())
        } else if self.setting("full_page_writes")? == "off" {
            let loss = "full_page_writes is off, so a power cut can damage the database unless its \
                        file system never writes part of a page; set full_page_writes = on";
            (Warn, loss.to_owned())
        } else {
            (Severity::Ok, "every change is synced before it is acknowledged".to_owned())
        };
        let level = self.setting("synchronous_commit")?;
        if !["on", "remote_apply"].contains(&&*level) {
            message += &format!(
                "; synchronous_commit is {level}, but Tallymark raises it to on in each transaction \
                 that changes the store"
            );
        }
        Ok((severity, message))
    }

    fn replication(&mut self) -> Verdict {
        let setting = self.setting("synchronous_standby_names")?;
        Ok(replication::judge(&setting, &self.ask(replication::STANDBYS, &[])?))
    }

    fn autovacuum(&mut self) -> Verdict {
        let exempt = self.ask(
            "SELECT string_agg(relname, ', ' ORDER BY relname)
             FROM pg_class, pg_options_to_table(reloptions)
             WHERE relnamespace = to_regnamespace($1)
                 AND CASE option_name WHEN 'autovacuum_enabled' THEN NOT option_value::boolean END",
            &[&self.schema.fill("@schema@")],
        )?;
        let cause = if self.setting("autovacuum")? == "off" {
            "autovacuum is off".into()
        } else if self.setting("track_counts")? == "off" {
            "track_counts is off, which autovacuum needs".into()
        } else if !exempt.is_empty() {
            format!("autovacuum_enabled is off for {exempt}")
        } else {
            return Ok((Severity::Ok, "it is on".into()));
        };
        Ok((Warn, format!("{cause}, so tables keep growing and calls slow down; turn it on")))
    }

    fn setting(&mut self, name: &str) -> Result<String, Failure> {
        self.ask("SELECT current_setting($1)", &[name])
    }

    /// Gives "" for no row, or NULL.
    fn ask(&mut self, statement: &str, parameters: &[&str]) -> Result<String, Failure> {
        self.ask_within(self.address.timeout, statement, parameters)
    }

    fn ask_within(
        &mut self,
        timeout: Duration,
        statement: &str,
        parameters: &[&str],
    ) -> Result<String, Failure> {
        let [reply] = self.connection.pipeline(timeout, [(statement, parameters)]);
        reply.map(Option::unwrap_or_default)
    }
}
