//! The programs, the stores and the books of one scene.

use std::{
    collections::BTreeSet,
    net::UdpSocket,
    ops::Range,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::{Arc, Mutex},
};

use tallymark::{Builder, CounterStore};
use tallymark_postgres_rig::Server as Postgres;
use tallymark_redis_rig::{Server as Redis, free_port, wait_until};

use super::{Verdict, load::Load};
use crate::{books::count_distinct, process::Process};

/// It sorts last, so that a copy that is cut short lacks it.
pub const COUNTER: &str = "voucher";

pub struct Stage {
    /// The program under test.
    pub program: Program,
    pub released: Program,
    books: Arc<Mutex<Books>>,
    /// How many values and ids the closed books had.
    earlier: [u64; 2],
    postgres: Option<Postgres>,
    redis: Option<Redis>,
    stores: u32,
    ports: Vec<UdpSocket>,
    folder: tempfile::TempDir,
}

#[derive(Clone, PartialEq)]
pub struct Program {
    path: PathBuf,
    home: PathBuf,
}

#[derive(Default)]
struct Books {
    values: BTreeSet<i64>,
    repeated: Option<i64>,
    ids: Vec<Range<u64>>,
}

impl Books {
    /// Returns whether there was one.
    fn note(&mut self, value: Option<i64>) -> bool {
        self.repeated = self.repeated.or(value.filter(|&value| !self.values.insert(value)));
        value.is_some()
    }
}

impl Program {
    /// `words` are split at spaces.
    pub fn command(&self, words: &str) -> Command {
        let mut command = Command::new(&self.path);
        command.args(words.split(' ')).env_clear().current_dir(&self.home);
        command.envs([("HOME", &self.home), ("TALLYMARK_CLAIM_DIR", &self.home)]);
        command
    }

    pub fn run(&self, words: &str) -> Result<String, String> {
        output(&mut self.command(words))
    }

    /// Kills it as soon as `is_due` says so, unless it has ended.
    pub fn run_until(&self, words: &str, mut is_due: impl FnMut() -> bool) {
        let mut command = self.command(words);
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        wait_until(words, || is_due() || child.try_wait().unwrap().is_some());
        child.kill().and_then(|()| child.wait()).unwrap();
    }

    pub fn serve(&self, port: u16, options: &str) -> Process {
        let words = format!("serve --port={port} --log-level=off {options}");
        let server = Process::start(self.command(&words), None);
        wait_until("a server", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
        server
    }
}

pub fn output(command: &mut Command) -> Result<String, String> {
    let ran = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if ran.status.success() { Ok(text(ran.stdout)) } else { Err(text(ran.stderr)) }
}

pub fn url_of(port: u16) -> String {
    format!("http://127.0.0.1:{port}?timeout=500ms")
}

impl Stage {
    pub fn new(program: &Path, released: &Path) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let [program, released] = [program, released]
            .map(|path| Program { path: path.into(), home: folder.path().into() });
        Self {
            program,
            released,
            books: Arc::default(),
            earlier: [0; 2],
            postgres: None,
            redis: None,
            stores: 0,
            ports: Vec::new(),
            folder,
        }
    }

    /// The last release has no `backup`, `restore` or `move`, so its operator exports and imports.
    pub fn is_released(&self) -> bool {
        self.program == self.released
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn port(&mut self) -> u16 {
        let (port, claim) = free_port();
        self.ports.push(claim);
        port
    }

    pub fn sqlite(&mut self) -> String {
        self.stores += 1;
        format!("sqlite:{}.db", self.path(&self.stores.to_string()).display())
    }

    pub fn redis(&mut self) -> String {
        self.stores += 1;
        format!(
            "{}?group={}",
            self.redis.get_or_insert_with(|| Redis::start("")).url(),
            self.stores
        )
    }

    pub fn any_store(&mut self) -> String {
        if fastrand::bool() { self.sqlite() } else { self.redis() }
    }

    /// Any that the program under test can fill.
    pub fn any_target(&mut self) -> String {
        if self.is_released() || fastrand::u8(..3) > 0 {
            return self.any_store();
        }
        self.stores += 1;
        let url = self.postgres.get_or_insert_with(|| Postgres::start("")).url();
        format!("{url}?schema=store_{}", self.stores)
    }

    /// Takes values with a new process each time.
    pub fn count_with(&self, program: &Program, store: &str) -> Load {
        let mut command = program.command(&format!("counter next {COUNTER} --store {store}"));
        let books = self.books.clone();
        Load::start(move || {
            let value = output(&mut command).ok().map(|text| text.trim().parse().unwrap());
            books.lock().unwrap().note(value)
        })
    }

    pub fn count_through(&self, port: u16) -> Load {
        let (mut store, books) = (tallymark::open(&url_of(port)).unwrap(), self.books.clone());
        Load::start(move || {
            let value = store.next(COUNTER).ok();
            books.lock().unwrap().note(value)
        })
    }

    /// One generator, which keeps its lease for as long as it can.
    pub fn lease_through(&self, port: u16) -> Load {
        let (builder, books) =
            (Builder::new().lease(url_of(port)).on_warning(|_| {}), self.books.clone());
        let mut generator = None;
        Load::start(move || {
            generator = generator.take().or_else(|| builder.build().ok());
            let ids = generator.as_mut().and_then(|it| it.next_batch(u64::MAX).ok());
            ids.map(|ids| books.lock().unwrap().ids.push(ids.as_range())).is_some()
        })
    }

    /// With no client running. Half of the time the operator does not bother to repair the store, and
    /// so answers for the values that it has forgotten.
    pub fn resume(&self, store: &str) -> Verdict {
        let mut books = self.books.lock().unwrap();
        if fastrand::bool() {
            let last = books.values.last().unwrap_or(&0);
            self.program.run(&format!("counter set {COUNTER} {last} --store {store}"))?;
        }
        self.program.run(&format!("resume --store {store}"))?;
        let known = tallymark::open(store).unwrap().counter(COUNTER).unwrap();
        books.values.retain(|&value| Some(value) <= known);
        Ok(())
    }

    /// Before another store is used, whose values and ids have nothing to do with these.
    pub fn close_the_books(&mut self) -> Verdict {
        self.earlier = self.audit()?;
        self.books = Arc::default();
        Ok(())
    }

    /// Gives the numbers of values and of ids.
    pub fn audit(&self) -> Result<[u64; 2], String> {
        let books = self.books.lock().unwrap();
        books.repeated.map_or(Ok(()), |value| Err(format!("the value {value} was repeated")))?;
        let ids = count_distinct(books.ids.clone())?;
        Ok([self.earlier[0] + books.values.len() as u64, self.earlier[1] + ids])
    }
}
