use std::{fs, io, path::Path};

use tallymark_std::{Error, ErrorKind, IoContext};

use super::LockFile;

/// Takes the lock under which files are added to `folder`, creating the folder if need be.
pub(crate) fn lock_folder(folder: &Path) -> Result<LockFile, Error> {
    let path = folder.join(".lock");
    let lock = match LockFile::open(&path)? {
        Some(lock) => lock,
        // Made last, so that finding it proves that the folder will outlast a power cut.
        None => {
            create_folder(folder)?;
            LockFile::open_or_create(&path)?
        }
    };
    lock.wait_exclusive()?;
    Ok(lock)
}

/// Whether records were ever added to `folder`. A mount point with nothing mounted exists too.
pub fn has_had_records(folder: &Path) -> Result<bool, Error> {
    // A copy made with `*` lacks the lock file.
    let is_ours = |name: &String| {
        name == ".lock" || [".counter", ".stock"].iter().any(|end| name.ends_with(end))
    };
    Ok(file_names(folder)?.iter().any(is_ours))
}

/// Creates `folder` and its parents, so that they outlast a power cut.
pub fn create_folder(folder: &Path) -> Result<(), Error> {
    fs::create_dir_all(folder).doing("create the folder", folder)?;
    for parent in folder.ancestors().skip(1) {
        use io::ErrorKind::{InvalidInput, PermissionDenied, ReadOnlyFilesystem, Unsupported};
        match sync(parent).as_ref().map_err(io::Error::kind) {
            // Nothing was created in a parent that we cannot read or write.
            Ok(()) | Err(PermissionDenied | ReadOnlyFilesystem | InvalidInput | Unsupported) => {}
            Err(kind) => return Err(io::Error::from(kind)).doing("sync the folder", parent),
        }
    }
    Ok(())
}

/// Makes the names in `folder` durable.
pub fn sync_folder(folder: &Path) -> Result<(), Error> {
    sync(folder).doing("sync the folder", folder)
}

/// Windows cannot open a folder this way, and NTFS journals names itself.
fn sync(folder: &Path) -> io::Result<()> {
    if cfg!(windows) { Ok(()) } else { fs::File::open(folder)?.sync_all() }
}

/// The names in `folder` that are UTF-8, as all of ours are; none if it does not exist.
pub(crate) fn file_names(folder: &Path) -> Result<Vec<String>, Error> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.doing("list", folder)?,
    };
    let names =
        entries.filter_map(|entry| entry.map(|e| e.file_name().into_string().ok()).transpose());
    names.collect::<io::Result<_>>().doing("list", folder)
}

/// Refuses a path with white space around it, unless it exists. A file of variables that was saved on
/// Windows gives such paths, and each would start again from nothing.
pub fn check_no_stray_space(path: &Path) -> Result<(), Error> {
    let text = path.to_string_lossy();
    if text.trim() == text || path.exists() {
        return Ok(());
    }
    let message = format!("the path {text:?} begins or ends with white space; remove that");
    Err(Error::new(ErrorKind::InvalidInput, message))
}
