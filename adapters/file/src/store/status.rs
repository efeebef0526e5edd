//! The store's status. It is in the file `suspended` while the store is, and otherwise in `status`,
//! so a change in an open store only has to look for one name.

use std::{
    fs,
    io::{self, Write},
    path::Path,
};

use tallymark_core::Stock;
use tallymark_std::{Error, ErrorKind, IoContext, StoreStatus, SuspendReason};

use super::entry::Stored;
use crate::{
    os::{LockFile, create_folder, file_names, lock_folder, sync_folder},
    record::{DRAFT, is_unreadable, newer_format},
};

const SUSPENDED: &str = "suspended";
const OPEN: &str = "status";
const HEAD: &str = "tallymark-status ";

pub(super) fn read(folder: &Path) -> Result<StoreStatus, Error> {
    match read_file(&folder.join(SUSPENDED))? {
        Some(status) => Ok(status),
        None => Ok(read_file(&folder.join(OPEN))?.unwrap_or_default()),
    }
}

/// The status if the store is suspended, and otherwise one that admits everything.
pub(super) fn suspension(folder: &Path) -> Result<StoreStatus, Error> {
    Ok(read_file(&folder.join(SUSPENDED))?.unwrap_or_default())
}

pub(super) fn replace(folder: &Path, old: &StoreStatus, new: &StoreStatus) -> Result<bool, Error> {
    // A resume with a mistyped name must not create a store.
    if !new.is_suspended() && !folder.exists() {
        return Ok(*old == StoreStatus::default());
    }
    create_folder(folder)?;
    let _changing = lock_folder(folder)?;
    if read(folder)? != *old {
        return Ok(false);
    }
    // In this order, the status says `moved` for as long as any record does.
    let is_moved = new.has(SuspendReason::Moved);
    if old.has(SuspendReason::Moved) && !is_moved {
        mark_moved(folder, false)?;
    }
    write_file(folder, if new.is_suspended() { SUSPENDED } else { OPEN }, new)?;
    if old.is_suspended() && !new.is_suspended() {
        let marker = folder.join(SUSPENDED);
        fs::remove_file(&marker).doing("remove", &marker)?;
        sync_folder(folder)?;
    }
    if is_moved {
        mark_moved(folder, true)?;
    }
    Ok(true)
}

/// Keeps older releases out, or lets them in again. They check each record's version, and they
/// cannot add a name while a folder is in the place of their draft.
fn mark_moved(folder: &Path, is_moved: bool) -> Result<(), Error> {
    let draft = folder.join(DRAFT);
    match (is_moved, draft.is_dir()) {
        (true, false) => {
            let _ = fs::remove_file(&draft);
            fs::create_dir(&draft).doing("create", &draft)?;
        }
        (false, true) => fs::remove_dir(&draft).doing("remove", &draft)?,
        _ => {}
    }
    sync_folder(folder)?;
    mark_records::<i64>(folder, is_moved)?;
    mark_records::<Stock>(folder, is_moved)
}

fn mark_records<E: Stored>(folder: &Path, is_moved: bool) -> Result<(), Error> {
    for name in file_names(folder)?.iter().filter(|name| E::is_file_name(name)) {
        let Some(file) = LockFile::open(&folder.join(name))? else { continue };
        file.wait_exclusive()?;
        match E::KIND.read(&file) {
            // No release takes a value from it.
            Err(error) if is_unreadable(&error) => {}
            record => E::KIND.mark_moved(&file, &record?, is_moved)?,
        }
    }
    Ok(())
}

fn read_file(path: &Path) -> Result<Option<StoreStatus>, Error> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        read => read.doing("read", path)?,
    };
    let line = String::from_utf8_lossy(&bytes);
    let parts =
        line.strip_prefix(HEAD).map(|rest| rest.trim_end_matches(['\r', '\n']).splitn(3, ' '));
    match parts.into_iter().flatten().collect::<Vec<_>>()[..] {
        ["1", crc, text] if crc == checksum(text) => text.parse().map(Some),
        [version, ..] if version.parse().is_ok_and(|number: u32| number > 1) => {
            Err(newer_format(path))
        }
        _ => {
            let remedy = "check the store's figures, then remove that file";
            Err(Error::new(ErrorKind::Damaged, format!("{} is damaged; {remedy}", path.display())))
        }
    }
}

fn write_file(folder: &Path, name: &str, status: &StoreStatus) -> Result<(), Error> {
    let (draft, path, text) = (folder.join(".status-draft"), folder.join(name), status.to_string());
    let written = fs::File::create(&draft).and_then(|mut file| {
        file.write_all(format!("{HEAD}1 {} {text}\n", checksum(&text)).as_bytes())?;
        file.sync_data()
    });
    written.and_then(|()| fs::rename(&draft, &path)).doing("write", &path)?;
    sync_folder(folder)
}

fn checksum(text: &str) -> String {
    format!("crc32={:08x}", crc32fast::hash(text.as_bytes()))
}
