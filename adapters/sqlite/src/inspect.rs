use rusqlite::MAIN_DB;
use tallymark_std::{Error, ErrorKind, Finding, Severity};

use crate::{
    database::{DatabaseFile, Intent},
    error::SqlError,
    journal::Journal,
    pool,
    schema::Version,
    settings, stock_holds,
};

/// Has SQLite walk every page and index.
pub(crate) fn file(database: &DatabaseFile) -> Finding {
    match check(database) {
        Ok(message) => Finding::new(Severity::Ok, "database", message),
        Err(error) => Finding::new(Severity::Fail, "database", error),
    }
}

fn check(database: &DatabaseFile) -> Result<String, Error> {
    let shown = database.path().display();
    if !database.exists()? {
        return Ok(format!("{shown} does not exist yet; the first change creates it"));
    }
    // Reads go on while a process is stopped inside a transaction.
    if database.transact(Intent::Write, |db, _| Ok(db.is_readonly(MAIN_DB)?))? {
        return Err(Error::new(ErrorKind::Io, format!("this user may not write {shown}")));
    }
    database.check_has_one_name()?;
    database.freeze()?.read(|db| {
        match db.query_row("PRAGMA integrity_check(1)", [], |row| row.get::<_, String>(0))? {
            verdict if verdict == "ok" => {
                pool::read(db)?;
                let version = Version::read(db)?;
                if version.is_newest() {
                    settings::read(db)?;
                    Journal::new(db).check()?;
                    stock_holds::check(db)?;
                }
                Ok(format!("{shown} is sound, at schema version {}", version.number))
            }
            verdict => Err(SqlError::Damaged(verdict.replace('\n', " "))),
        }
    })
}
