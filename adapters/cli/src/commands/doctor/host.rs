//! The checks of this machine: its clock, its folders and its worker ids.

use std::path::Path;

use tallymark::{
    Error, FileSystem, Layout, Scope, UnixMillis, WorkerFolder, WorkerInfo, inspect_folder,
};
use tallymark_std::epoch_warning;

use super::{Report, Status};
use crate::{commands::worker::FAR_AHEAD_MS, times::roughly};

const TEN_YEARS_MS: u64 = 3_652 * 86_400_000;

impl Report {
    pub(super) fn layout(&mut self, layout: Layout, now: UnixMillis) {
        let last = layout.last_valid_time();
        let (status, message) = match (layout.check_time(now), last.since(now)) {
            (Err(error), _) => {
                (Status::Fail, format!("{error}; set the clock, or change --layout"))
            }
            (_, left_ms @ ..TEN_YEARS_MS) => (
                Status::Warn,
                format!(
                    "{layout} ends in {}, at {last}; plan a move to another layout",
                    roughly(left_ms)
                ),
            ),
            _ => (Status::Ok, format!("{layout} is valid until {last}")),
        };
        self.add(status, "layout", message);
        if let Some(warning) = epoch_warning(layout) {
            self.add(Status::Warn, "layout", warning);
        }
    }

    pub(super) fn folder(&mut self, check: &str, flag: &str, path: &Path) {
        let (found, shown) = (inspect_folder(path), path.display());
        let (status, message) = match found.writing {
            Err(error) => (Status::Fail, format!("{error}; make it writable, or change {flag}")),
            Ok(()) if found.inspected == path => (Status::Ok, format!("{shown} is writable")),
            Ok(()) => (Status::Ok, format!("{shown} does not exist yet, and can be created")),
        };
        self.add(status, check, message);

        let (status, message) = match found.locking {
            Some(Ok(())) => (Status::Ok, "a lock excludes a second process".into()),
            Some(Err(error)) => (Status::Fail, format!("{error}; point {flag} at a local disk")),
            None => (Status::Skip, "no test file could be created".into()),
        };
        self.add(status, &format!("{check} locking"), message);

        let (status, message) = match found.file_system {
            FileSystem::Local => (Status::Ok, "local".into()),
            FileSystem::Network(name) => (
                Status::Warn,
                format!("{name} may drop locks or delay writes; point {flag} at a local disk"),
            ),
            FileSystem::Volatile(name) => (
                Status::Warn,
                format!(
                    "{name} is lost on a reboot or with its container; point {flag} at a persistent disk"
                ),
            ),
            _ => (Status::Skip, "this system does not report the type".into()),
        };
        self.add(status, &format!("{check} file system"), message);
    }

    pub(super) fn workers(&mut self, folder: &WorkerFolder, now: UnixMillis) -> Result<(), Error> {
        let workers = folder.list()?;
        let held = workers.iter().filter(|info| info.held).count();
        self.add(Status::Ok, "worker ids", format!("{} stored, {held} held", workers.len()));
        let (mut far_ahead, mut host_only) = (false, Vec::new());
        for WorkerInfo { worker, state, .. } in &workers {
            let Ok(state) =
                state.as_ref().map_err(|error| self.add(Status::Fail, "worker ids", error))
            else {
                continue;
            };
            host_only.extend((state.scope() == Scope::Host).then_some(*worker));
            let lead_ms = state.window_end().since(now);
            if lead_ms > FAR_AHEAD_MS {
                far_ahead = true;
                let message = format!(
                    "worker id {worker} is {} ahead; check the clock, then run `tallymark worker repair`",
                    roughly(lead_ms)
                );
                self.add(Status::Warn, "clock lead", message);
            }
        }
        if !far_ahead {
            self.add(Status::Ok, "clock lead", "no window is far ahead of the clock");
        }
        if let Some(first) = host_only.first() {
            let message = format!(
                "{} of them, such as {first}, are unique on this host only; if other hosts share \
                 these ids, use a --server, or give each process a --worker",
                host_only.len()
            );
            self.add(Status::Warn, "worker ids", message);
        }
        for layout in folder.other_layouts()? {
            self.add(
                Status::Skip,
                "worker ids",
                format!("check the others with --layout {layout}"),
            );
        }
        if let Some(offset) = folder.sid_offset()? {
            self.add(
                Status::Ok,
                "Sids",
                format!("this folder's Sids have the UTC offset {offset}"),
            );
        }
        if folder.expects_java()? {
            let message = "Java uses this folder or is set up to, so ids never lead the clock and Sids need --utc-offset";
            self.add(Status::Ok, "idworker", message);
        }
        Ok(())
    }
}
