//! The process that the fault tests start, fork and kill. Its first argument is its role; it takes
//! its settings from `TALLYMARK_*` variables, and prints each result once it is acknowledged.

mod stores;

use std::{
    env,
    fmt::Display,
    fs::OpenOptions,
    io::{self, Read},
    process::{self, exit},
    thread,
};

use nix::{
    fcntl::{FcntlArg, fcntl},
    sys::wait::{WaitStatus, waitpid},
    unistd::{ForkResult, Pid},
};
use tallymark::{Builder, CounterStore, FileStore, Id, SystemClock, UnixMillis};

fn main() {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let builder = Builder::from_env().unwrap();
    // Set up now, or a fork could catch another thread at it.
    let _ = io::stdout();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["ids", clock_error_ms] => {
            let error: i64 = clock_error_ms.parse().unwrap();
            let wrong = move || UnixMillis(SystemClock::read().0.wrapping_add_signed(error));
            let mut ids =
                builder.with_some((error != 0).then_some(wrong), Builder::clock).build().unwrap();
            loop {
                say(ids.next_id().unwrap());
            }
        }
        ["hold"] => {
            let mut ids = builder.build().unwrap();
            say((0..100_000).map(|_| ids.next_id().unwrap()).last().unwrap());
            wait_for_the_test();
        }
        ["no-setup"] => no_setup(),
        ["fork", "own"] => {
            let mut ids = builder.build().unwrap();
            fork_twice(move || ids.next_id().unwrap());
        }
        ["fork", "shared"] => {
            let ids = builder.build_shared().unwrap();
            fork_twice(move || ids.next_id().unwrap());
        }
        ["fork", "no-setup"] => fork_twice(|| tallymark::next_id().unwrap()),
        ["fork", "busy", folder] => fork_among_busy_threads(&builder, folder),
        ["fork", "lingering"] => {
            let mut ids = builder.build().unwrap();
            let id = ids.next_id().unwrap();
            if fork().is_none() {
                say(id);
            }
            wait_for_the_test();
        }
        ["fork", "store", url] => stores::fork_among_busy_threads(url),
        ["fork", "orphan", url] => stores::fork_an_orphan(url),
        ["fork", "memory"] => stores::fork_with_a_store_in_memory(),
        ["checkout", url, first_order] => stores::checkout(url, first_order.parse().unwrap()),
        ["sales", url, first_order] => stores::sales(url, first_order.parse().unwrap()),
        ["cached", url, _] => stores::cached(url),
        ["count", folder] => on_threads(folder, |store| say(store.next("n").unwrap())),
        ["sell", folder] => on_threads(folder, |store| {
            if store.reserve("s", 1).unwrap() == 1 {
                say(store.complete("s", 1).unwrap().completed());
            }
        }),
        ["lock-like-java", path] => lock_like_java(path),
        _ => panic!("unknown role: {arguments:?}"),
    }
}

/// One write, with no lock that a fork could catch.
fn say(result: impl Display) {
    if nix::unistd::write(io::stdout(), format!("{result}\n").as_bytes()).is_err() {
        exit(0);
    }
}

fn wait_for_the_test() {
    io::stdin().read_to_end(&mut Vec::new()).unwrap();
}

/// The child's pid, or `None` in the child.
#[expect(unsafe_code, reason = "forking is what is under test")]
fn fork() -> Option<Pid> {
    // SAFETY: glibc keeps its allocator usable in a child, and the rest is Tallymark's promise.
    match unsafe { nix::unistd::fork() }.unwrap() {
        ForkResult::Parent { child } => Some(child),
        ForkResult::Child => None,
    }
}

fn await_success(child: Pid) {
    assert_eq!(waitpid(child, None), Ok(WaitStatus::Exited(child, 0)));
}

fn no_setup() {
    let blocking = [tallymark::next_sid().unwrap(), tallymark::next_short_sid().unwrap()];
    blocking.into_iter().for_each(say);
    say(tallymark::next_id().unwrap());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
    runtime.block_on(async {
        say(tallymark::nonblocking::next_sid().await.unwrap());
        say(tallymark::nonblocking::next_short_sid().await.unwrap());
        say(tallymark::nonblocking::next_id().await.unwrap());
    });
}

/// Prints `PID ID` lines. Each fork comes mid-burst, while the fast path is open.
fn fork_twice(mut next: impl FnMut() -> Id) {
    let mut ids = Vec::new();
    let mut children = Vec::new();
    for _ in 0..2 {
        ids.extend((0..10_000).map(|_| next()));
        match fork() {
            Some(child) => children.push(child),
            None => {
                (ids, children) = (Vec::new(), Vec::new());
                break;
            }
        }
    }
    ids.extend((0..10_000).map(|_| next()));
    children.into_iter().for_each(await_success);
    ids.push(next());
    ids.iter().for_each(|id| say(format_args!("{} {id}", process::id())));
}

/// Forks while other threads hold the generator's and the store's locks.
fn fork_among_busy_threads(builder: &Builder, folder: &str) {
    let ids = builder.clone().window(std::time::Duration::from_millis(20)).build_shared().unwrap();
    let store = FileStore::open(folder).unwrap();
    fork_while_threads_do(move || {
        say(ids.next_id().unwrap());
        say(store.clone().next("n").unwrap());
    });
}

/// Each child does `work` once, while three threads of the parent do it without end.
fn fork_while_threads_do(work: impl Fn() + Clone + Send + 'static) {
    for _ in 0..3 {
        let work = work.clone();
        thread::spawn(move || {
            loop {
                work();
            }
        });
    }
    for _ in 0..100 {
        match fork() {
            Some(child) => await_success(child),
            None => {
                work();
                exit(0);
            }
        }
    }
}

fn on_threads(folder: &str, work: impl Fn(&mut FileStore) + Sync) {
    let store = FileStore::open(folder).unwrap();
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                loop {
                    work(&mut store.clone());
                }
            });
        }
    });
}

/// `FileChannel.tryLock` is this call.
fn lock_like_java(path: &str) {
    let file = OpenOptions::new().read(true).append(true).create(true).open(path).unwrap();
    let lock =
        libc::flock { l_type: libc::F_WRLCK as _, l_whence: 0, l_start: 0, l_len: 0, l_pid: 0 };
    say(if fcntl(&file, FcntlArg::F_SETLK(&lock)).is_ok() { "locked" } else { "busy" });
    wait_for_the_test();
}
