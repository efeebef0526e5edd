//! What a transaction needs when the tables are missing, or the outcome of its commit is in doubt.

use std::{
    thread,
    time::{Duration, Instant},
};

use tallymark_std::{Error, ErrorKind, outcome_unknown};

use super::{
    PostgresBackend,
    link::{Link, Mode, millis},
};
use crate::step::check_format;

const PAUSE: Duration = Duration::from_millis(50);

/// Waits for the commit if it is still under way, and otherwise keeps it from ever being made.
const FENCE: &str = "INSERT INTO @schema@.proofs AS it VALUES ($1::integer, $2::bigint, 0, $3::bigint) \
    ON CONFLICT (day, id) DO UPDATE SET fence = excluded.fence \
    RETURNING CASE WHEN it.last_commit = it.fence THEN concat(it.last_value) END";

impl PostgresBackend {
    pub(super) fn create_tables(&self) -> Result<(), Error> {
        let mut session = self.sessions.get().take(&self.address)?;
        let mut link = Link::new(self, &mut session.connection, Mode::Patient);
        if link.query(&self.schema.look_statement(), &[])?.as_deref() != Some("missing") {
            // The table may be the application's, with other columns.
            let select = "SELECT to_jsonb(it) ->> 'format' FROM @schema@.store it \
                WHERE to_jsonb(it) ? 'only_row'";
            let message =
                "its table `store` is not Tallymark's, or has no row; choose another schema";
            let format = link
                .run(select, &[])?
                .ok_or_else(|| self.error(ErrorKind::InvalidInput, message))?;
            check_format(&format).map_err(|error| self.error(error.kind(), error))?;
        } else if self.schema.creates {
            link.query(&self.schema.create_statement(), &[])?;
        } else {
            let error = self.schema.missing();
            return Err(self.error(error.kind(), error));
        }
        link.query("COMMIT", &[])?;
        session.give_back();
        Ok(())
    }

    /// `None` if the commit was not made, and otherwise the last value that its connection counted.
    ///
    /// The answer comes with a later commit, so a standby that confirms it has the earlier one too.
    pub(super) fn find_commit(&self, proof: &str, doubt: &Error) -> Result<Option<String>, Error> {
        let deadline = Instant::now() + self.address.timeout;
        while let Some(left) = deadline.checked_duration_since(Instant::now()) {
            match self.fence(proof, left) {
                Ok(found) => return Ok(found),
                Err(_) => thread::sleep(PAUSE),
            }
        }
        Err(outcome_unknown(doubt.clone()))
    }

    fn fence(&self, proof: &str, timeout: Duration) -> Result<Option<String>, Error> {
        let mut session = self.sessions.get().take(&self.address)?;
        let mut link = Link::new(self, &mut session.connection, Mode::Patient);
        link.timeout = timeout;
        link.prefix(&format!("SET LOCAL lock_timeout = {}", millis(timeout)));
        link.prefix("SET LOCAL synchronous_commit = on");
        let found = link.run(FENCE, &Vec::from_iter(proof.split('\t')))?;
        link.query("COMMIT", &[])?;
        if let Some(warning) = session.connection.take_warning() {
            return Err(self.error(ErrorKind::Unavailable, warning));
        }
        session.give_back();
        Ok(found)
    }
}
