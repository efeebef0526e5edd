//! Installing Debian's packages.

use std::{
    process::{Command, Stdio},
    thread::sleep,
    time::{Duration, Instant},
};

use crate::run::{Outcome, command, output, show};

const LOCK_TIMEOUT: Duration = Duration::from_secs(20 * 60);
const RETRY_AFTER: Duration = Duration::from_secs(2);

pub fn install(packages: &[&str]) -> Outcome {
    if packages.is_empty() {
        return Ok(());
    }
    let packages = packages.join(" ");
    let apt = updated(&packages)?;
    let install = format!("{apt} install --yes --no-install-recommends {packages}");
    when_unlocked(&mut command(&install), LOCK_TIMEOUT)
}

/// Renews apt's lists, and gives the command that installs.
pub fn updated(packages: &str) -> Outcome<String> {
    output(&mut command("apt-get --version"))
        .ok_or(format!("there is no apt-get; install what Debian calls {packages}"))?;
    let sudo = if output(&mut command("id -u")).as_deref() == Some("0") { "" } else { "sudo" };
    // In English, so that its message about a lock can be recognised.
    let apt = format!("{sudo} env LC_ALL=C DEBIAN_FRONTEND=noninteractive apt-get -qq");
    when_unlocked(&mut command(&format!("{apt} update")), LOCK_TIMEOUT).map(|()| apt)
}

/// apt's own `DPkg::Lock::Timeout` does not cover the locks on its lists and its downloads.
fn when_unlocked(apt: &mut Command, timeout: Duration) -> Outcome {
    let (shown, started, mut has_told) = (show(apt), Instant::now(), false);
    eprintln!("\n==> {shown}");
    loop {
        let ran = apt.stdout(Stdio::inherit()).output();
        let ran = ran.map_err(|error| format!("cannot run `{shown}`: {error}"))?;
        let errors = String::from_utf8_lossy(&ran.stderr);
        if ran.status.success() {
            eprint!("{errors}");
            return Ok(());
        }
        if !errors.contains("Could not get lock") || started.elapsed() >= timeout {
            return Err(format!("`{shown}` failed: {errors}"));
        }
        if !std::mem::replace(&mut has_told, true) {
            eprintln!("{errors}waiting for that lock");
        }
        sleep(RETRY_AFTER);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs a stand-in for apt that fails once with `message`.
    fn after(message: &str, timeout: Duration) -> Outcome {
        let folder = tempfile::tempdir().unwrap();
        let script = format!("test -e ran || {{ touch ran; echo '{message}' >&2; exit 100; }}");
        when_unlocked(command("sh -c").arg(script).current_dir(&folder), timeout)
    }

    #[test]
    fn only_a_lock_is_waited_for_and_not_for_ever() {
        let locked = "E: Could not get lock /var/lib/apt/lists/lock. It is held by process 7";
        assert!(after(locked, LOCK_TIMEOUT).is_ok());
        assert!(after(locked, Duration::ZERO).is_err());
        assert!(after("E: Unable to locate package", LOCK_TIMEOUT).is_err());
    }
}
