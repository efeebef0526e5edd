mod redis;
mod server;
mod store;

use std::path::Path;

use clap::Args;
use serde_json::json;
use tallymark::{
    Error, FileSystem, Finding, Layout, Scope, Severity, SystemClock, UnixMillis, WorkerFolder,
    WorkerInfo, inspect_folder,
};
use tallymark_http::is_http_url;

use super::worker::FAR_AHEAD_MS;
use crate::{
    args::{Global, LayoutOption, SourceOptions},
    failure::{Failure, harmless},
    output::Output,
    times::roughly,
};

const TEN_YEARS_MS: u64 = 3_652 * 86_400_000;

#[derive(Debug, Args)]
pub struct Arguments {
    #[command(flatten)]
    ids: LayoutOption,
    #[command(flatten)]
    source: SourceOptions,
}

pub fn run(arguments: &Arguments, global: &Global, output: &mut Output) -> Result<(), Failure> {
    let (layout, now) = (arguments.ids.layout(), SystemClock::read());
    let mut report = Report::default();
    report.layout(layout, now);
    match global.builder(Some(layout)).worker_folder() {
        Ok(folder) => {
            report.folder("worker folder", "--worker-dir", folder.path());
            if let Err(error) = report.workers(&folder, now) {
                report.add(Status::Fail, "worker ids", error);
            }
            report.server(arguments.source.server.as_deref(), &folder, global)?;
        }
        Err(error) => report.add(Status::Fail, "worker folder", error),
    }
    match global.open_store() {
        Ok(store) if !global.names_a_store() && !store.folder().is_some_and(Path::exists) => {
            report.add(Status::Skip, "store", "none is set, and the default one has not been used");
        }
        Ok(store) => report.store(store),
        Err(Failure::Failed(why)) => report.add(Status::Fail, "store", why),
        Err(Failure::BadInput(why)) if !global.names_a_store() => {
            report.add(Status::Skip, "store", why)
        }
        Err(failure) => return Err(failure),
    }
    match &arguments.source.lease {
        Some(url) if is_http_url(url) => report.server_pool(&global.client(url)?),
        Some(url) => report.pool(url)?,
        None => {}
    }
    if !arguments.source.icicle.is_empty() {
        report.icicle(&arguments.source.icicle)?;
    }
    report.print(output)
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Status {
    Ok,
    Skip,
    Warn,
    Fail,
}

#[derive(Default)]
struct Report(Vec<(Status, String, String)>);

impl Report {
    fn add(&mut self, status: Status, check: &str, message: impl ToString) {
        self.0.push((status, check.to_owned(), message.to_string()));
    }

    fn findings(&mut self, prefix: &str, findings: Vec<Finding>) {
        for finding in findings {
            let status = match finding.severity {
                Severity::Ok => Status::Ok,
                Severity::Warn => Status::Warn,
                Severity::Fail => Status::Fail,
            };
            self.add(status, &format!("{prefix}{}", finding.check), finding.message);
        }
    }

    fn layout(&mut self, layout: Layout, now: UnixMillis) {
        let last = layout.last_valid_time();
        let (status, message) = match (layout.check_time(now), last.since(now)) {
            (Err(error), _) => {
                (Status::Fail, format!("{error}; set the clock, or change --layout"))
            }
            (_, left_ms @ ..TEN_YEARS_MS) => (
                Status::Warn,
                format!("{layout} ends in {}, at {last}; plan a move to another", roughly(left_ms)),
            ),
            _ => (Status::Ok, format!("{layout} is valid until {last}")),
        };
        self.add(status, "layout", message);
    }

    fn folder(&mut self, check: &str, flag: &str, path: &Path) {
        let (found, shown) = (inspect_folder(path), path.display());
        let (status, message) = match found.writing {
            Err(error) => (Status::Fail, format!("{error}; make it writable, or change {flag}")),
            Ok(()) if found.inspected == path => (Status::Ok, format!("{shown} is writable")),
            Ok(()) => (Status::Ok, format!("{shown} does not exist yet, and can be created")),
        };
        self.add(status, check, message);

        let (status, message) = match found.locking {
            Some(Ok(())) => (Status::Ok, "a lock keeps a second holder out".into()),
            Some(Err(error)) => (Status::Fail, format!("{error}; point {flag} at a local disk")),
            None => (Status::Skip, "no file could be made to try".into()),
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
                    "{name} is lost on a reboot or with its container; point {flag} at a disk that lasts"
                ),
            ),
            _ => (Status::Skip, "this system does not tell its kind".into()),
        };
        self.add(status, &format!("{check} file system"), message);
    }

    fn workers(&mut self, folder: &WorkerFolder, now: UnixMillis) -> Result<(), Error> {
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
            self.add(Status::Ok, "Sids", format!("this folder's have the UTC offset {offset}"));
        }
        if folder.is_used_by_java()? {
            let message =
                "Java uses this folder, so ids never lead the clock and Sids need --utc-offset";
            self.add(Status::Ok, "idworker", message);
        }
        Ok(())
    }

    fn print(&self, output: &mut Output) -> Result<(), Failure> {
        for (status, check, message) in &self.0 {
            let status = format!("{status:?}").to_lowercase();
            output.result(
                format_args!("{status:4}  {check}: {}", harmless(message)),
                || json!({ "status": status, "check": check, "message": message }),
            )?;
        }
        match self.0.iter().filter(|(status, ..)| *status == Status::Fail).count() {
            0 => Ok(()),
            failed => Err(Failure::Failed(format!("{failed} of the checks failed"))),
        }
    }
}
