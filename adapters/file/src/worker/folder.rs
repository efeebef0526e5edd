use std::path::{Path, PathBuf};

use tallymark_core::{FieldOrder, Layout};
use tallymark_std::{Error, ErrorKind, IoContext};

use super::java::JAVA_FOLDER;
use crate::os::{check_no_stray_space, file_names};

/// A folder of worker files, as seen by one layout.
///
/// ```text
/// 10.0.0.7.app.lock.0312    idworker's lock file: empty, and for that layout only
/// tallymark/0312            the window and scope of worker id 312
/// tallymark/LAYOUT/0312     the same for any other layout
/// ```
#[derive(Clone, Debug)]
pub struct WorkerFolder {
    root: PathBuf,
    layout: Layout,
    pub(super) claim_dir: Option<PathBuf>,
}

impl WorkerFolder {
    /// The folder at `path`, or at `~/.idworkers`. Nothing is created yet.
    ///
    /// `claim_dir` replaces the place where a host's worker folders keep out of each other's way.
    pub fn new(
        path: Option<&Path>,
        claim_dir: Option<&Path>,
        layout: Layout,
    ) -> Result<Self, Error> {
        path.into_iter().chain(claim_dir).try_for_each(check_no_stray_space)?;
        let absolute = |path: &Path| std::path::absolute(path).doing("find", path);
        let root = match (path, std::env::home_dir()) {
            // A literal `~` folder in each working directory would keep separate state.
            (Some(path), _) if path.starts_with("~") => {
                let message = format!("nothing expands the ~ in {}; write $HOME", path.display());
                return Err(Error::new(ErrorKind::InvalidInput, message));
            }
            (Some(path), _) => absolute(path)?,
            (None, Some(home)) if home.is_absolute() => home.join(JAVA_FOLDER),
            (None, _) => {
                let message = "this user has no home folder; set TALLYMARK_WORKER_DIR";
                return Err(Error::new(ErrorKind::InvalidInput, message));
            }
        };
        if root.exists() && !root.is_dir() {
            let message = format!("{} is not a folder", root.display());
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        Ok(Self { root, layout, claim_dir: claim_dir.map(absolute).transpose()? })
    }

    /// Where the folder is.
    pub fn path(&self) -> &Path {
        &self.root
    }

    /// The layout that its worker ids are for.
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// The other layouts that have worker ids in this folder.
    pub fn other_layouts(&self) -> Result<Vec<Layout>, Error> {
        let layout = |name: &String| match name.split('-').collect::<Vec<_>>()[..] {
            [time, high, low, tick, epoch] => {
                let field = |key: &str| {
                    key.replace('t', "time=").replace('s', "sequence=").replace('w', "worker=")
                };
                format!("{},{},{},tick={tick},epoch={epoch}", field(time), field(high), field(low))
                    .parse()
                    .ok()
            }
            _ => name.parse::<u32>().ok().map(|_| Layout::IDWORKER),
        };
        let mut names = file_names(&self.root.join("tallymark"))?;
        names.sort_unstable();
        let mut layouts: Vec<Layout> =
            names.iter().filter_map(layout).filter(|&other| other != self.layout).collect();
        layouts.dedup();
        Ok(layouts)
    }

    pub(super) fn is_shared_with_java(&self) -> bool {
        self.layout == Layout::IDWORKER
    }

    /// Java's `Sid` can run as worker 0 without any lock.
    pub(super) fn may_choose(&self, worker: u32) -> bool {
        worker <= self.layout.max_worker() && (worker != 0 || !self.is_shared_with_java())
    }

    pub(super) fn state_dir(&self) -> PathBuf {
        let ours = self.root.join("tallymark");
        if self.is_shared_with_java() { ours } else { ours.join(self.layout_key()) }
    }

    pub(super) fn state_path(&self, worker: u32) -> PathBuf {
        self.state_dir().join(state_name(worker))
    }

    /// The worker ids that have a state file.
    pub(super) fn stored_workers(&self) -> Result<Vec<u32>, Error> {
        let ours = |name: &String| name.parse().ok().filter(|&worker| *name == state_name(worker));
        Ok(file_names(&self.state_dir())?.iter().filter_map(ours).collect())
    }

    /// Names the layout by its fields, so that the key stays the same if the layout later gets a name.
    pub(super) fn layout_key(&self) -> String {
        let spec = self.layout.spec();
        let (worker, sequence) = (spec.worker_bits, spec.sequence_bits);
        let low = match spec.order {
            FieldOrder::WorkerThenSequence => format!("w{worker}-s{sequence}"),
            FieldOrder::SequenceThenWorker => format!("s{sequence}-w{worker}"),
        };
        format!("t{}-{low}-{}ms-{}", spec.time_bits, spec.tick_ms, spec.epoch.0)
    }
}

fn state_name(worker: u32) -> String {
    format!("{worker:04}")
}
