//! Puts a backup in its file whole, or leaves the file as it was.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::Path,
};

use tallymark::{Error, ErrorKind, Store};
use tallymark_file::sync_folder;
use tallymark_std::IoContext;

use super::{
    Backup, BackupReport, backup, begins,
    draft::{new_draft, remove_abandoned_drafts},
};
use crate::{Event, error::invalid};

/// Writes a [`backup`] beside `path`, syncs it, and renames it to `path`.
///
/// It replaces an earlier backup, but no other file, and not with the backup of a store that is
/// suspended or has lost all its entries: a mistake or a loss must not destroy the way back.
/// A pipe or a device is simply written to. It removes the drafts that killed backups have left in the folder.
///
/// Only its owner can read the file, unless it has no secrets and replaces one that others could read.
pub fn backup_to_file(
    store: &Store,
    path: impl AsRef<Path>,
    on_event: impl FnMut(Event),
) -> Result<BackupReport, Error> {
    let given = path.as_ref();
    let earlier = match fs::metadata(given) {
        Err(why) if why.kind() == io::ErrorKind::NotFound => None,
        found => Some(found.doing("write", given)?),
    };
    let path = match &earlier {
        None => std::path::absolute(given),
        Some(it) if it.is_file() => fs::canonicalize(given),
        Some(it) if it.is_dir() => {
            return Err(invalid(format!("{} is a folder; name a file in it", given.display())));
        }
        Some(_) => return backup(store, File::create(given).doing("write", given)?, on_event),
    };
    let path = path.doing("write", given)?;
    let replaces = earlier.as_ref().is_some_and(|it| it.len() > 0);
    if replaces && !is_backup(&path).doing("read", given)? {
        let name = given.display();
        return Err(invalid(format!("{name} exists and is not a backup; choose another name")));
    }

    let folder = path.parent().unwrap_or(&path);
    remove_abandoned_drafts(folder);
    let draft =
        new_draft(folder).map_err(|why| io::Error::from(why.kind())).doing("write", given)?;
    let report = backup(store, draft.as_file(), on_event)?;
    let is_emptied = || report.entries == 0 && (!report.has_pool || has_entries(&path));
    if replaces && (store.status()?.is_suspended() || is_emptied()) {
        let message = format!(
            "the store is empty or suspended, so {} was left as it is; check the store's URL, or \
             choose another name",
            given.display()
        );
        return Err(Error::new(ErrorKind::Refused, message));
    }
    // With secrets it stays as it was created, for its owner alone.
    if let Some(earlier) = earlier.filter(|_| report.devices == 0) {
        draft.as_file().set_permissions(earlier.permissions()).doing("write", given)?;
    }
    draft.as_file().sync_all().doing("sync", given)?;
    draft.persist(&path).map_err(io::Error::from).doing("write", given)?;
    sync_folder(folder).map(|()| report)
}

/// A server's store may rightly have only a pool. A backup that cannot be read is worth nothing.
fn has_entries(earlier: &Path) -> bool {
    Backup::open(earlier, |_| {}).is_ok_and(|backup| backup.report().entries > 0)
}

fn is_backup(path: &Path) -> io::Result<bool> {
    let mut start = Vec::new();
    File::open(path)?.take(64).read_to_end(&mut start)?;
    Ok(begins(&start))
}
