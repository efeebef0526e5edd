//! Finds out which of the programs that a command needs are missing, and installs them.

mod apt;
pub mod list;
#[path = "../../../tests/postgres/src/programs.rs"]
mod postgres_programs;
mod promtool;

use std::{
    path::Path,
    process::{Command, Stdio},
};

use crate::run::{Outcome, cargo, command, output, run, tools_dir};

pub struct Tool {
    name: &'static str,
    source: Source,
}

/// Where there is a `probe`, it is a command that succeeds if the tool works.
enum Source {
    /// Something that the kernel must allow. `program` is what the probe needs.
    Permission {
        program: &'static str,
        probe: &'static str,
    },
    Debian {
        package: &'static str,
        probe: &'static str,
    },
    /// A package of Debian's whose programs can be in several places.
    Searched {
        package: &'static str,
        is_present: fn() -> bool,
    },
    Rustup {
        probe: &'static str,
    },
    Crate {
        version: &'static str,
    },
    Custom {
        is_present: fn() -> bool,
        install: fn() -> Outcome,
    },
}

/// Fails with the name of every missing tool, unless `install` can supply them.
pub fn ensure(groups: &[&[Tool]], install: bool) -> Outcome {
    ensure_beside(None, groups, install)
}

/// The same. If there is something to install, `head_start` runs meanwhile, since installing leaves
/// the cores idle. It may fail for want of a tool, so a later step must do the same work again.
pub fn ensure_beside(head_start: Option<Command>, groups: &[&[Tool]], install: bool) -> Outcome {
    let mut tools: Vec<&Tool> = groups.iter().copied().flatten().collect();
    tools.sort_by_key(|tool| tool.name);
    tools.dedup_by_key(|tool| tool.name);
    let missing: Vec<&Tool> = tools.iter().copied().filter(|tool| tool.is_missing()).collect();
    if missing.is_empty() {
        return Ok(());
    }
    refuse_if_forbidden(&tools)?;
    if !install {
        let advice = "`cargo xtask test-all --install`, or a step with --install, installs them";
        return Err(format!("missing: {}\n{advice}", names(&missing)));
    }
    eprintln!("installing what is missing: {}", names(&missing));
    let running = head_start.and_then(|mut it| it.stderr(Stdio::null()).spawn().ok());
    let installed = install_all(missing, &tools);
    if let Some(mut running) = running {
        match installed {
            Ok(()) => eprintln!("installed; waiting for the build that began meanwhile"),
            Err(_) => _ = running.kill(),
        }
        _ = running.wait();
    }
    installed
}

fn install_all(missing: Vec<&Tool>, tools: &[&Tool]) -> Outcome {
    // These come first, as npm and pip are among them.
    apt::install(&missing.iter().filter_map(|tool| tool.debian_package()).collect::<Vec<_>>())?;
    refuse_if_forbidden(tools)?;
    missing.iter().try_for_each(|tool| tool.install())?;
    match &missing.into_iter().filter(|tool| tool.is_missing()).collect::<Vec<_>>()[..] {
        [] => Ok(()),
        broken => Err(format!("installed, and still not working: {}", names(broken))),
    }
}

/// Installs exactly these packages under `prefix`.
pub fn from_conda_forge(prefix: &Path, packages: &[String]) -> Outcome {
    let create =
        "micromamba create --yes --quiet --override-channels --channel conda-forge --no-deps";
    run(command(create).arg("--prefix").arg(prefix).args(packages))
}

impl Tool {
    fn is_missing(&self) -> bool {
        match self.source {
            Source::Permission { program, probe } => {
                succeeds(&format!("{program} --version")) && !succeeds(probe)
            }
            Source::Debian { probe, .. } | Source::Rustup { probe } => !succeeds(probe),
            Source::Crate { .. } => !succeeds(&format!("{} --version", self.name)),
            Source::Searched { is_present, .. } | Source::Custom { is_present, .. } => {
                !is_present()
            }
        }
    }

    fn debian_package(&self) -> Option<&'static str> {
        match self.source {
            Source::Debian { package, .. } | Source::Searched { package, .. } => Some(package),
            _ => None,
        }
    }

    fn install(&self) -> Outcome {
        match self.source {
            Source::Permission { .. } | Source::Debian { .. } | Source::Searched { .. } => Ok(()),
            Source::Rustup { .. } => run(command("rustup component add").arg(self.name)),
            Source::Crate { version } => install_crate(self.name, version),
            Source::Custom { install, .. } => install(),
        }
    }
}

/// Compiling one takes minutes, so conda-forge's build is tried first.
fn install_crate(name: &str, version: &str) -> Outcome {
    let prefix = tools_dir().join(name);
    from_conda_forge(&prefix, &[format!("{name}={version}")]).or_else(|why| {
        eprintln!("{why}; compiling it instead");
        let mut install = cargo(&format!("install --locked --debug {name}@{version} --root"));
        run(install.arg(prefix).env("CARGO_PROFILE_DEV_DEBUG", "false"))
    })
}

fn refuse_if_forbidden(tools: &[&Tool]) -> Outcome {
    let is_permission = |tool: &&Tool| matches!(tool.source, Source::Permission { .. });
    let permissions = tools.iter().copied().filter(is_permission);
    match &permissions.filter(|tool| tool.is_missing()).collect::<Vec<_>>()[..] {
        [] => Ok(()),
        forbidden => Err(format!("this system must allow {}", names(forbidden))),
    }
}

fn succeeds(probe: &str) -> bool {
    output(&mut command(probe)).is_some()
}

fn names(tools: &[&Tool]) -> String {
    tools.iter().map(|tool| tool.name).collect::<Vec<_>>().join(", ")
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

    use super::*;

    const fn probed(name: &'static str, probe: &'static str) -> Tool {
        Tool { name, source: Source::Debian { package: name, probe } }
    }

    #[test]
    fn every_missing_tool_is_named_once() {
        let groups: [&[Tool]; 2] = [
            &[probed("b", "false"), probed("c", "true")],
            &[probed("a", "false"), probed("b", "false")],
        ];
        assert!(ensure(&groups, false).unwrap_err().starts_with("missing: a, b\n"));
    }

    #[test]
    fn a_head_start_is_waited_for_and_may_fail_but_does_not_delay_an_error() {
        static IS_INSTALLED: AtomicBool = AtomicBool::new(false);
        let tool = |install| {
            let is_present = || IS_INSTALLED.load(Relaxed);
            [Tool { name: "a", source: Source::Custom { is_present, install } }]
        };
        let failing = tool(|| Err("no network".into()));
        let outcome = ensure_beside(Some(command("sleep infinity")), &[&failing], true);
        assert_eq!(outcome.unwrap_err(), "no network");

        let (folder, mut build) = (tempfile::tempdir().unwrap(), command("sh -c"));
        build.arg("sleep 0.1; touch built; false").current_dir(&folder);
        let working = tool(|| {
            IS_INSTALLED.store(true, Relaxed);
            Ok(())
        });
        assert_eq!(ensure_beside(Some(build), &[&working], true), Ok(()));
        assert!(folder.path().join("built").exists());
    }

    #[test]
    fn a_missing_permission_fails_before_anything_is_installed() {
        let forbidden = Source::Permission { program: "cargo", probe: "false" };
        let other = Source::Custom { is_present: || false, install: || Err("installed".into()) };
        let tools = [Tool { name: "a", source: other }, Tool { name: "b", source: forbidden }];
        assert_eq!(ensure(&[&tools], true).unwrap_err(), "this system must allow b");
    }
}
