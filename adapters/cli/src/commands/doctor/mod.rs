mod host;
mod leases;
mod redis;
mod server;
mod store;

use std::path::Path;

use clap::Args;
use serde_json::json;
use tallymark::{Finding, Layout, Severity, SystemClock};
use tallymark_pool::{PoolSnapshot, check_layout};

use crate::{
    args::{Global, LayoutOption, SourceOptions},
    failure::{Failure, escape_controls},
    output::Output,
};

#[derive(Debug, Args)]
pub struct Arguments {
    #[command(flatten)]
    ids: LayoutOption,
    #[command(flatten)]
    source: SourceOptions,
}

pub fn run(arguments: &Arguments, global: &Global, output: &mut Output) -> Result<(), Failure> {
    let (given, now) = (arguments.ids.given(), SystemClock::read());
    let SourceOptions { server, lease, icicle } = &arguments.source;
    // It is printed later, but the pool decides which layout is checked.
    let mut of_leases = Report::default();
    let of_pool = lease.as_ref().map(|url| of_leases.leases(url, global)).transpose()?.flatten();
    let of_icicle = (!icicle.is_empty()).then_some(Layout::ICICLE);
    let mut report = Report::default();
    report.layout(given.or(of_pool).or(of_icicle).unwrap_or(Layout::IDWORKER), now);
    if let Some(Err(error)) = of_pool.map(|layout| check_layout(layout, given)) {
        report.add(Status::Fail, "layout", error);
    }
    let needs_no_folder = server.is_none() && (lease.is_some() || !icicle.is_empty());
    match global.builder(given).worker_folder() {
        found if needs_no_folder && !found.as_ref().is_ok_and(|it| it.path().exists()) => {
            let message = "there is none, and leases and Icicle nodes do not use one";
            report.add(Status::Skip, "worker folder", message);
        }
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
        Ok(store) if !global.has_store_url() && !store.folder().is_some_and(Path::exists) => {
            report.add(Status::Skip, "store", "none is set, and the default one has not been used");
        }
        Ok(store) => report.store(store, global),
        Err(Failure::Failed(why)) => report.add(Status::Fail, "store", why),
        Err(Failure::BadInput(why)) if !global.has_store_url() => {
            report.add(Status::Skip, "store", why)
        }
        Err(failure) => return Err(failure),
    }
    report.0.extend(of_leases.0);
    if !icicle.is_empty() {
        report.icicle(icicle)?;
    }
    report.print(output)
}

/// Logs what is wrong with the folder of a server's store. The server checks the store itself.
pub fn log_store_folder(folder: &Path) {
    let mut report = Report::default();
    report.folder("store", "--store", folder);
    for (status, check, reason) in report.0 {
        match status {
            Status::Ok | Status::Skip => {}
            Status::Warn => tracing::warn!(check, reason, "doctor"),
            Status::Fail => tracing::error!(check, reason, "doctor"),
        }
    }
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
        for mut finding in findings {
            if finding.check == PoolSnapshot::CLOCK_CHECK {
                finding.message += " with `tallymark worker repair --pool`";
            }
            let status = match finding.severity {
                Severity::Ok => Status::Ok,
                Severity::Warn => Status::Warn,
                Severity::Fail => Status::Fail,
            };
            self.add(status, &format!("{prefix}{}", finding.check), finding.message);
        }
    }

    fn print(&self, output: &mut Output) -> Result<(), Failure> {
        for (status, check, message) in &self.0 {
            let status = format!("{status:?}").to_lowercase();
            output.result(
                format_args!("{status:4}  {check}: {}", escape_controls(message)),
                || json!({ "status": status, "check": check, "message": message }),
            )?;
        }
        match self.0.iter().filter(|(status, ..)| *status == Status::Fail).count() {
            0 => Ok(()),
            failed => Err(Failure::Failed(format!("{failed} of the checks failed"))),
        }
    }
}
