//! Which server a worker folder uses: the one that is named, or the one that Java's settings name.

use std::{fs, io, path::Path};

use tallymark_core::Layout;
use tallymark_file::{JAVA_PROPERTIES, WorkerFolder};
use tallymark_std::{Error, ErrorKind, IoContext};

use crate::Client;

/// The server at `url`; none if that is `none`; and with no `url`, Java's.
pub fn choose_server(
    url: Option<&str>,
    token: Option<&str>,
    folder: &WorkerFolder,
) -> Result<Option<Client>, Error> {
    match url {
        Some(url) if url.trim().eq_ignore_ascii_case("none") => Ok(None),
        Some(url) => Client::new(url, token).map(Some),
        None if folder.layout() == Layout::IDWORKER => configured(folder.path(), token),
        None => Ok(None),
    }
}

/// From the file in the working folder, or else the one in `worker_dir`.
fn configured(worker_dir: &Path, token: Option<&str>) -> Result<Option<Client>, Error> {
    // The working folder may be anyone's, so a server that it names is not given the token.
    for (path, token) in [(JAVA_PROPERTIES.into(), None), (worker_dir.join(JAVA_PROPERTIES), token)]
    {
        let bytes = match fs::read(&path) {
            Err(error) if is_absent(&error, &path) => continue,
            read => read.doing("read", &path)?,
        };
        let invalid = |why: &dyn std::fmt::Display| {
            Error::new(ErrorKind::InvalidInput, format!("{}: {why}", path.display()))
        };
        let text = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
        // Read as Latin-1 it would seem to name no server, and a fallback would be used in silence.
        if text.contains(&0) {
            return Err(invalid(&"it is UTF-16, or is not text; save it as UTF-8"));
        }
        let properties = java_properties::read(text).map_err(|why| invalid(&why))?;
        if let Some(url) = properties.get("server.address").filter(|url| !url.trim().is_empty()) {
            return Client::new(url, token).map(Some).map_err(|why| invalid(&why));
        }
    }
    Ok(None)
}

/// A service's working folder is often one that it may not search.
fn is_absent(error: &io::Error, path: &Path) -> bool {
    error.kind() == io::ErrorKind::NotFound || !path.exists()
}
