//! Worker ids: those of an idworker server's folder, or of another pool.

use std::path::Path;

use serde_json::json;
use tallymark::{ErrorKind, Store};
use tallymark_file::IdworkerFolder;
use tallymark_pool::{Imported, PoolSnapshot, WorkerPool};

use super::Arguments;
use crate::{
    failure::{Failure, warn},
    output::Output,
};

const FEW_LEFT: usize = 50;

pub fn of_folder(path: &Path) -> Result<PoolSnapshot, Failure> {
    let folder = IdworkerFolder::read(path)?;
    folder.warnings.iter().for_each(warn);
    Ok(PoolSnapshot::of_hosts(folder.owners, folder.last_allocated)?)
}

pub fn import(
    contents: &PoolSnapshot,
    arguments: &Arguments,
    store: &Store,
    output: &mut Output,
) -> Result<(), Failure> {
    if arguments.force || arguments.without_holds {
        return Err(Failure::bad_input("--force and --without-holds do not go with worker ids"));
    }
    let pool = WorkerPool::of(store).map_err(|error| match error.kind() {
        ErrorKind::Unsupported => {
            Failure::bad_input(format!("{error}; give the server's own --store"))
        }
        _ => error.into(),
    })?;
    let Imported { added, unchanged, conflicts, free } =
        pool.import(contents, !arguments.file.is_dir(), arguments.dry_run)?;
    if free < FEW_LEFT {
        warn(format_args!(
            "{free} permanent worker ids are left; `serve --permanent-workers` and `--lease-workers` move the ranges"
        ));
    }
    for entry in &conflicts {
        let owners: Vec<_> = entry.owners.iter().map(|owner| &owner.name).collect();
        let retired = if entry.is_retired { ", and is retired" } else { "" };
        warn(format_args!(
            "worker id {} is in conflict: it has the owners {owners:?}{retired}",
            entry.worker
        ));
    }
    let conflicts = conflicts.len();
    output.result(
        format_args!("added={added} unchanged={unchanged} conflicts={conflicts} free={free}"),
        || json!({ "added": added, "unchanged": unchanged, "conflicts": conflicts, "free": free }),
    )
}
