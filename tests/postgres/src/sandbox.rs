//! A temporary folder and a process in it, neither of which outlives the test.

use std::{
    ffi::OsStr,
    fs::{self, File, Permissions},
    io::Write,
    os::unix::{
        fs::{MetadataExt, PermissionsExt, chown},
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

const NOBODY: u32 = 65534;

/// Each line that it reads names the processes that are running. Its input ends when the test
/// does, however that comes about. SIGQUIT makes PostgreSQL end its children, and PgBouncer exit.
const WATCHDOG: &str = r#"
while read -r line; do running=$line; done
if [ -n "$running" ]; then kill -QUIT $running; kill -CONT $running; sleep 1; fi
rm -rf "$0"
"#;

pub struct Sandbox {
    pub folder: PathBuf,
    process: Option<Child>,
    watchdog: Child,
}

impl Sandbox {
    pub fn new() -> Self {
        let folder = tempfile::Builder::new().prefix("tallymark-pg-").tempdir().unwrap().keep();
        hand_over(&folder, 0o700);
        let mut watchdog = Command::new("sh");
        // In a group of its own, as a test runner kills the whole group of a test that hangs.
        watchdog.args(["-c", WATCHDOG]).arg(&folder).process_group(0);
        watchdog.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Self { folder, process: None, watchdog: watchdog.spawn().unwrap() }
    }

    pub fn write(&self, name: &str, contents: &[u8]) {
        fs::write(self.folder.join(name), contents).unwrap();
        hand_over(&self.folder.join(name), 0o600);
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.folder.join("log")).unwrap_or_default()).into()
    }

    pub fn start(&mut self, command: &mut Command, mut is_ready: impl FnMut() -> bool) {
        let log = File::options().create(true).append(true).open(self.folder.join("log")).unwrap();
        command.current_dir(&self.folder).stdout(Stdio::null()).stderr(log).process_group(0);
        let id = self.process.insert(command.spawn().expect("the server to start")).id();
        self.watch(&[id]);
        let started = Instant::now();
        while !is_ready() {
            let has_ended = self.process.as_mut().unwrap().try_wait().unwrap().is_some();
            if has_ended {
                self.process = None;
                self.watch(&[]);
            }
            let is_late = started.elapsed() > Duration::from_secs(60);
            assert!(!has_ended && !is_late, "the server did not start:\n{}", self.log());
            thread::sleep(Duration::from_millis(3));
        }
    }

    pub fn id(&self) -> Option<u32> {
        self.process.as_ref().map(Child::id)
    }

    /// Stops the process and its children, and returns their ids.
    pub fn freeze(&self) -> Vec<u32> {
        let Some(parent) = self.id() else { return Vec::new() };
        // The parent comes first, so that it neither starts nor reaps a child meanwhile.
        signal("STOP", &[parent]);
        crate::wait_until("it to stop", || matches!(status(parent), Some(('T' | 'Z', _))));
        let family = family(parent);
        self.watch(&family);
        signal("STOP", &family);
        family
    }

    pub fn thaw(&self) {
        let parent = self.id().expect("a running server");
        let family = family(parent);
        self.watch(&[parent]);
        signal("CONT", &family);
    }

    pub fn kill(&mut self) {
        let family = self.freeze();
        let Some(mut process) = self.process.take() else { return };
        signal("KILL", &family);
        self.watch(&[]);
        process.wait().unwrap();
        let has_ended = |&id: &u32| matches!(status(id), None | Some(('Z' | 'X', _)));
        crate::wait_until("its children to end", || family.iter().all(has_ended));
    }

    /// Sends the signal, and waits for the process to end.
    pub fn end_by(&mut self, name: &str) {
        let mut process = self.process.take().expect("a running server");
        signal(name, &[process.id()]);
        process.wait().unwrap();
        self.watch(&[]);
    }

    fn watch(&self, ids: &[u32]) {
        let line = Vec::from_iter(ids.iter().map(u32::to_string)).join(" ") + "\n";
        self.watchdog.stdin.as_ref().unwrap().write_all(line.as_bytes()).unwrap();
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.kill();
        // A fork of the test may hold the watchdog's input open, so it is not left to do this.
        let _ = fs::remove_dir_all(&self.folder);
        let _ = self.watchdog.kill().and_then(|()| self.watchdog.wait());
    }
}

/// PostgreSQL and PgBouncer refuse to run as root.
pub fn unprivileged(program: impl AsRef<OsStr>) -> Command {
    let mut command =
        Command::new(if is_lone_root() { "unshare".as_ref() } else { program.as_ref() });
    command.env_clear().env("PATH", std::env::var_os("PATH").unwrap_or_default());
    command.current_dir("/").stdin(Stdio::null());
    if is_lone_root() {
        command.arg(format!("--map-user={NOBODY}")).arg(program);
    } else if user() == 0 {
        command.uid(NOBODY).gid(NOBODY);
    }
    command
}

#[track_caller]
pub fn run(command: &mut Command) {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
}

pub fn hand_over(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
    if user() == 0 && !is_lone_root() {
        chown(path, Some(NOBODY), Some(NOBODY)).unwrap();
    }
}

/// As in the soak's user namespace, where root is the only user, but can take another name.
fn is_lone_root() -> bool {
    let users = fs::read_to_string("/proc/self/uid_map").unwrap_or_default();
    matches!(Vec::from_iter(users.split_whitespace())[..], ["0", _, "1"])
}

pub fn user() -> u32 {
    fs::metadata("/proc/self").unwrap().uid()
}

/// A child may have ended by itself, so a failure is none.
pub fn signal(name: &str, ids: &[u32]) {
    let mut kill = Command::new("sh");
    kill.args(["-c", r#"kill -s "$0" "$@""#, name]).args(ids.iter().map(u32::to_string));
    kill.stderr(Stdio::null()).status().unwrap();
}

fn family(parent: u32) -> Vec<u32> {
    let entries = fs::read_dir("/proc").unwrap().flatten();
    let ids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    ids.filter(|&id| id == parent || status(id).is_some_and(|(_, of)| of == parent)).collect()
}

/// The state and the parent of a process.
fn status(id: u32) -> Option<(char, u32)> {
    let line = fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
    let mut fields = line.rsplit_once(") ")?.1.split(' ');
    Some((fields.next()?.parse().ok()?, fields.next()?.parse().ok()?))
}
