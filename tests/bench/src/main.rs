//! Measures Tallymark beside its peers, in one run. Arguments pick groups, or `GROUP/PART`, by name.

mod backlog;
mod bursts;
mod busy_disk;
mod cached;
mod callers;
mod counters;
mod devices;
mod journal;
mod load;
mod pause;
mod pipe;
mod postgres;
mod python;
mod redis;
mod report;
mod scale;
mod server;
mod sqlite;
mod sustained;
mod text;

use std::{path::Path, process::ExitCode};

use tallymark::{Builder, Scope};

/// Prints its rows, working in the scratch folder it is given.
type Group = fn(&Path);

/// `bursts` is last, because the peer's clock thread never stops once started.
const GROUPS: [(&str, Group); 27] = [
    ("sustained", sustained::run),
    ("busy-disk", busy_disk::run),
    ("pipe", pipe::run),
    ("pause", pause::run),
    ("text", text::run),
    ("counters", counters::run),
    ("sqlite/callers", sqlite::by_callers),
    ("sqlite/batches", sqlite::in_batches),
    ("sqlite/http", sqlite::through_a_server),
    ("cached", cached::run),
    ("scale", scale::run),
    ("journal", journal::run),
    ("backlog", backlog::run),
    ("redis", redis::run),
    ("server", server::run),
    ("devices", devices::run),
    ("postgres/counter-1", postgres::counters::one_caller),
    ("postgres/counter-64", postgres::counters::many_callers),
    ("postgres/http", postgres::servers::one),
    ("postgres/holds", postgres::holds::many_callers),
    ("postgres/batches", postgres::holds::in_batches),
    ("postgres/transaction", postgres::counters::in_a_transaction),
    ("postgres/servers", postgres::servers::three),
    ("postgres-scale", postgres::scale::run),
    ("postgres-steady", postgres::steady::run),
    ("python", python::run),
    ("bursts", bursts::run),
];

/// What a group has another process do with a file, under the flag that asks for it.
const PROBES: [(&str, Group); 4] = [
    (busy_disk::WRITER, busy_disk::write_heavily),
    (scale::MEMORY_PROBE, scale::print_peak_memory),
    (journal::READER, journal::print_rate_and_memory),
    (backlog::NEIGHBOUR, backlog::print_p99),
];

fn main() -> ExitCode {
    let wanted: Vec<String> = std::env::args().skip(1).collect();
    if let [flag, path] = &wanted[..]
        && let Some((_, probe)) = PROBES.iter().find(|(name, _)| name == flag)
    {
        probe(path.as_ref());
        return ExitCode::SUCCESS;
    }
    if wanted == [server::EMPTY_SERVER] {
        server::serve_nothing();
    }
    let names = GROUPS.map(|(name, _)| name);
    if let Some(unknown) =
        wanted.iter().find(|wanted| !names.iter().any(|name| picks(wanted, name)))
    {
        eprintln!("no group is named {unknown:?}; choose from {}", names.join(", "));
        return ExitCode::from(2);
    }
    // Beside the program, as the system's temporary folder may be in RAM.
    let program = std::env::current_exe().expect("the program's path");
    report::print_header();
    for (name, run) in GROUPS {
        if wanted.is_empty() || wanted.iter().any(|wanted| picks(wanted, name)) {
            let scratch =
                tempfile::tempdir_in(program.with_file_name("")).expect("a scratch folder");
            run(scratch.path());
        }
    }
    ExitCode::SUCCESS
}

fn picks(wanted: &str, name: &str) -> bool {
    wanted == name || name.split_once('/').is_some_and(|(group, _)| wanted == group)
}

/// Default settings, on real worker files in `scratch`.
fn builder(scratch: &Path) -> Builder {
    Builder::new().worker_dir(scratch).claim_dir(scratch).require_scope(Scope::Host)
}
