use std::{
    io::Write,
    path::PathBuf,
    process::{Command, Stdio},
};

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_tallymark");
/// faketime fails if a killed process that had its process id left its shared memory behind.
const FAKETIME: &str = r#"faketime() ( me=$BASHPID; rm -f /dev/shm/{sem.faketime_sem,faketime_shm}_$me; exec faketime "$@" ); "#;

/// An empty home folder, which is also the working folder and holds the store.
pub struct Home {
    folder: tempfile::TempDir,
    store: &'static str,
}

#[derive(Debug)]
pub struct Ran {
    /// `None` after a signal.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Home {
    pub fn new() -> Self {
        Self { folder: tempfile::tempdir().unwrap(), store: "file:store" }
    }

    /// With the default store.
    pub fn on_sqlite() -> Self {
        Self { store: "", ..Self::new() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Runs a shell script, in which `tallymark` is the program.
    pub fn sh(&self, script: &str) -> Ran {
        self.sh_with_input(script, b"")
    }

    pub fn sh_with_input(&self, script: &str, input: &[u8]) -> Ran {
        let mut child = self
            .command(script)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        child.stdin.take().unwrap().write_all(input).unwrap();
        let output = child.wait_with_output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Ran {
            status: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    pub fn command(&self, script: &str) -> Command {
        let folder = PathBuf::from(PROGRAM).with_file_name("");
        let path =
            format!("{}:{}:/usr/sbin:/sbin", folder.display(), std::env::var("PATH").unwrap());
        let mut command = Command::new("bash");
        let script =
            if script.contains("faketime") { [FAKETIME, script].concat() } else { script.into() };
        command.args(["-o", "pipefail", "-c", &script]).current_dir(&self.folder).env_clear();
        command.envs([("HOME", self.folder.path()), ("TALLYMARK_CLAIM_DIR", self.folder.path())]);
        command.env("PATH", path).env("TALLYMARK_STORE", self.store);
        command
    }

    /// Keeps a write transaction open until the connection is dropped, as a stopped process would.
    pub fn lock_sqlite(&self, file: &str) -> rusqlite::Connection {
        let db = rusqlite::Connection::open(self.path(file)).unwrap();
        db.execute_batch("PRAGMA busy_timeout = 60000; BEGIN IMMEDIATE").unwrap();
        db
    }

    /// The output of a script that must succeed.
    #[track_caller]
    pub fn out(&self, script: &str) -> String {
        let ran = self.sh(script);
        assert_eq!(ran.status, Some(0), "{script}: {ran:?}");
        ran.stdout
    }

    #[track_caller]
    pub fn numbers(&self, script: &str) -> Vec<u64> {
        self.out(script).lines().map(|line| line.parse().unwrap()).collect()
    }

    #[track_caller]
    pub fn json(&self, script: &str) -> serde_json::Value {
        serde_json::from_str(&self.out(script)).unwrap()
    }
}

impl Ran {
    /// Checks the status, and that standard error is one line that mentions `what`.
    #[track_caller]
    pub fn failed(&self, status: i32, what: &str) -> &Self {
        let one_line = self.stderr.lines().count() == 1 && self.stderr.contains(what);
        assert!(
            self.status == Some(status) && one_line,
            "expected {status} and {what:?}: {self:?}"
        );
        self
    }
}

/// A command that runs `script` as root in these private namespaces.
pub fn in_namespace(flags: &str, script: &str) -> String {
    format!("unshare -Ur{flags} bash -c '{script}'")
}
