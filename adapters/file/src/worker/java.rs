//! The signs that idworker's Java client uses a folder, or is going to.

use std::path::Path;

use tallymark_std::Error;

use super::WorkerFolder;

/// The Java client's settings, which it looks for in its working folder and its worker folder.
pub const JAVA_PROPERTIES: &str = "idworker-client.properties";
/// Java's worker folder has this name, in whichever home it is given.
pub(super) const JAVA_FOLDER: &str = ".idworkers";

impl WorkerFolder {
    /// Whether idworker's Java client has used this folder. It knows nothing of windows, so ids
    /// must not lead the clock here, and it makes Sids in local time.
    pub fn is_used_by_java(&self) -> Result<bool, Error> {
        let names = self.java_names()?;
        Ok(names.iter().any(|name| self.is_javas(name)))
    }

    /// Whether Java has used this folder, or is set up to. Its settings count, because it leaves no
    /// trace when it reuses a lock file that we made.
    #[doc(hidden)]
    pub fn expects_java(&self) -> Result<bool, Error> {
        let is_set_up = (self.is_shared_with_java() && self.path().join(JAVA_PROPERTIES).exists())
            || (self.could_be_javas() && Path::new(JAVA_PROPERTIES).exists());
        Ok(is_set_up || self.is_used_by_java()?)
    }

    /// Whether Java could be pointed at this folder at all.
    #[doc(hidden)]
    pub fn could_be_javas(&self) -> bool {
        self.is_shared_with_java() && self.path().ends_with(JAVA_FOLDER)
    }

    /// Records that Java has found a lock file of `worker`, which counts as Java's from now on.
    #[doc(hidden)]
    pub fn note_java_found(&self, worker: u32) -> Result<(), Error> {
        let names = self.java_names()?.into_iter().filter(|name| name.worker == worker);
        names.for_each(|name| self.cede_to_java(name.file_name));
        Ok(())
    }
}
