//! Living in someone else's process.

#![expect(unsafe_code, reason = "forks and signals are libc's")]

use std::{
    io::{self, Read, Write},
    panic::{self, AssertUnwindSafe},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
};

use tallymark::CounterStore;
use tallymark_postgres_rig::Server;

/// Runs `work` in a forked child, and gives its number.
fn in_a_child(work: impl FnOnce() -> i64) -> i64 {
    let (mut reader, mut writer) = io::pipe().unwrap();
    // SAFETY: glibc keeps its allocator usable in a child, and the rest is Tallymark's promise.
    let child = unsafe { libc::fork() };
    if child == 0 {
        // SAFETY: it takes no pointer. It ends a child that hangs.
        unsafe { libc::alarm(60) };
        let told =
            panic::catch_unwind(AssertUnwindSafe(|| writer.write_all(&work().to_le_bytes())));
        // SAFETY: the child must not return into the test, whose drops would end the server.
        unsafe { libc::_exit(i32::from(told.is_err())) };
    }
    let (mut status, mut number) = (0, [0; 8]);
    // SAFETY: `status` outlives the call.
    assert_eq!((unsafe { libc::waitpid(child, &mut status, 0) }, status), (child, 0));
    reader.read_exact(&mut number).unwrap();
    i64::from_le_bytes(number)
}

#[test]
fn children_that_are_forked_while_threads_call_share_the_counter() {
    let server = Server::start("");
    let store = tallymark::open(&server.url().replace("127.0.0.1", "localhost")).unwrap();
    let stop = AtomicBool::new(false);
    let mut numbers = thread::scope(|scope| {
        let count = || {
            let until_stopped = (0..).take_while(|_| !stop.load(Relaxed));
            Vec::from_iter(until_stopped.map(|_| store.clone().next("n").unwrap()))
        };
        let threads = [(); 4].map(|()| scope.spawn(count));
        let forks =
            || Vec::from_iter((0..20).map(|_| in_a_child(|| store.clone().next("n").unwrap())));
        let of_children = scope.spawn(forks).join();
        stop.store(true, Relaxed);
        [threads.map(|thread| thread.join().unwrap()).concat(), of_children.unwrap()].concat()
    });
    numbers.sort_unstable();
    assert!(numbers.iter().copied().eq(1..=numbers.len() as i64));
}

#[test]
fn a_child_that_drops_its_store_leaves_the_session_of_its_parent_alone() {
    let server = Server::start("");
    let mut store = Some(tallymark::open(&server.url()).unwrap());
    assert_eq!(store.as_mut().unwrap().next("n").unwrap(), 1);
    let session =
        server.run("SELECT pid FROM pg_stat_activity WHERE application_name = 'tallymark'");
    assert_eq!(in_a_child(|| store.take().unwrap().next("n").unwrap()), 2);
    assert_eq!(store.as_mut().unwrap().next("n").unwrap(), 3);
    assert_eq!(
        server.run(&format!("SELECT count(*) FROM pg_stat_activity WHERE pid = {session}")),
        "1"
    );
}

#[test]
fn an_orphan_does_not_keep_the_session_of_its_dead_parent() {
    let server = Server::start("");
    let (mut told_to_end, mut tell) = io::pipe().unwrap();
    let first = in_a_child(|| {
        // It is never dropped, as in a process that is killed.
        let store = Box::leak(Box::new(tallymark::open(&server.url()).unwrap()));
        let first = store.next("n").unwrap();
        // SAFETY: as in `in_a_child`. The orphan only waits, for longer than the test does.
        unsafe {
            if libc::fork() == 0 {
                libc::alarm(120);
                libc::_exit(i32::from(told_to_end.read_exact(&mut [0]).is_err()));
            }
        }
        first
    });
    server
        .wait_for("NOT EXISTS (SELECT FROM pg_stat_activity WHERE application_name = 'tallymark')");
    tell.write_all(b".").unwrap();
    assert_eq!(first, 1);
}

#[test]
fn writing_to_a_closed_socket_raises_no_sigpipe() {
    let server = Server::start("");
    let url = format!("{}?host={}", server.url(), server.socket_folder().display());
    let second = in_a_child(|| {
        // SAFETY: this is how a C program has it. Rust ignores the signal.
        unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
        let mut store = tallymark::open(&url).unwrap();
        store.next("n").unwrap();
        let ours = "FROM pg_stat_activity WHERE application_name = 'tallymark'";
        server.run(&format!("SELECT pg_terminate_backend(pid, 10000) {ours}"));
        store.next("n").unwrap()
    });
    assert_eq!(second, 2);
}

#[test]
fn forked_children_log_in_with_nonces_of_their_own() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("postgres://u:p@{}/d?sslmode=disable", listener.local_addr().unwrap());
    // It asks for SCRAM, keeps the client's first message, and rejects the password.
    let first_message = move || {
        let mut socket = &listener.accept().unwrap().0;
        let mut receive = move |tag_len: usize| {
            let mut head = [0; 5];
            socket.read_exact(&mut head[1 - tag_len..]).unwrap();
            let mut body = vec![0; usize::from(u16::from_be_bytes([head[3], head[4]])) - 4];
            socket.read_exact(&mut body).map(|()| body).unwrap()
        };
        receive(0);
        socket.write_all(b"R\0\0\0\x17\0\0\0\x0aSCRAM-SHA-256\0\0").unwrap();
        let message = receive(1);
        socket.write_all(b"E\0\0\0\x17SFATAL\0C28P01\0Mno\0\0").unwrap();
        message
    };
    let server = thread::spawn(move || [(); 3].map(|()| first_message()));
    let is_refused = || i64::from(crate::connecting::next(&url).is_err());
    assert_eq!([is_refused(), in_a_child(is_refused), in_a_child(is_refused)], [1; 3]);
    let [_, first_child, second_child] = server.join().unwrap();
    assert_ne!(first_child, second_child);
}
