//! More holds fall due than one step expires.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed},
    },
    thread,
    time::Duration,
};

use serde_json::json;
use tallymark::{
    Answer, CounterStore, Error, HoldOp, InMemory, Request, StockOp, Store, Transaction,
    backend::{Backend, Call, CallAnswer, Span, Table, Visit},
};
use tallymark_redis_rig::wait_until;
use tallymark_server::{Server, Settings};
use tokio::{runtime::Runtime, sync::oneshot};

use super::{
    http::{Response, ask},
    rig::Serving,
};
use crate::support::Home;

crate::on_each_store!(a_stock_reads_right_at_once_and_a_write_waits_for_its_expiry);

fn a_stock_reads_right_at_once_and_a_write_waits_for_its_expiry(store: &str) {
    let home = Home::on_sqlite();
    let mut server = Serving::start(&home, store);
    let mut client = tallymark::open(&format!("{}?timeout=60s", server.url)).unwrap();
    client.init("seats", 10_000, false).unwrap();
    let (keys, ttl) =
        (Vec::from_iter((0..10_000).map(|at| at.to_string())), Duration::from_secs(2));
    let create = HoldOp::Create { items: &[("seats", 1)], ttl: Some(ttl) };
    // In parts, so that none outlasts the store's timeout on a loaded machine.
    for part in Vec::from_iter(keys.iter().map(|key| Request::hold(key, create))).chunks(1000) {
        client.batch(part).unwrap().into_iter().for_each(|created| _ = created.unwrap());
    }
    server.stop();
    thread::sleep(ttl);
    server.restart();

    assert_eq!(server.json("GET /v1/stocks/seats", "")["available"], 10_000);
    thread::scope(|scope| {
        scope.spawn(|| assert_eq!(client.reserve("seats", 4000).unwrap(), 4000));
        assert_eq!(
            server.json("POST /v1/stocks/seats/reserve", r#"{"units":6000}"#)["moved"],
            6000
        );
    });
    assert_eq!((server.text("/readyz"), server.logged("down")), ("ok\n".into(), vec![]));
}

/// A store whose stock `hot` has a backlog for as long as a test wants.
#[derive(Debug)]
struct Behind(Store, Arc<Backlog>);

#[derive(Debug, Default)]
struct Backlog {
    is_over: AtomicBool,
    postponed: AtomicUsize,
}

impl Backend for Behind {
    fn run(&self, requests: &[Request<'_>]) -> Vec<Answer> {
        self.0.run(requests)
    }

    fn run_calls(&self, calls: &[Call<'_>]) -> Vec<CallAnswer> {
        let answer = |call: &Call<'_>| {
            if self.1.is_over.load(Relaxed) || call.needed_stocks().all(|name| name != "hot") {
                return self.0.run_calls(&[*call]).remove(0);
            }
            self.1.postponed.fetch_add(1, Relaxed);
            CallAnswer::Postponed
        };
        calls.iter().map(answer).collect()
    }

    fn list(&self, table: Table, span: Span<'_>, visit: Visit<'_>) -> Result<(), Error> {
        self.0.list(table, span, visit)
    }

    fn wrapped(&self) -> Option<&dyn Backend> {
        Some(&self.0)
    }
}

/// The port, the backlog, and a sender whose drop shuts the server down.
fn serve(runtime: &Runtime) -> (u16, Arc<Backlog>, oneshot::Sender<()>) {
    let (mut store, backlog) = (InMemory::new().open().unwrap(), Arc::<Backlog>::default());
    store.init("hot", 10, false).unwrap();
    let (mut settings, (stop, stopped)) = (Settings::default(), oneshot::channel());
    settings.listen.set_port(0);
    let server = Server::bind(Store::new(Behind(store, backlog.clone())), settings);
    let server = runtime.block_on(server).unwrap();
    let port = server.address().port();
    runtime.spawn(server.run(async { _ = stopped.await }));
    (port, backlog, stop)
}

/// Reserves a unit of `hot`, with a body of this many bytes.
fn reserve(port: u16, bytes: usize) -> Response {
    let body = format!(r#"{{"units":1}}{}"#, " ".repeat(bytes - 11));
    ask(port, "POST /v1/stocks/hot/reserve", &body).unwrap()
}

#[test]
fn a_write_that_waits_keeps_no_permit_from_others_and_is_never_in_doubt() {
    let runtime = Runtime::new().unwrap();
    let (port, backlog, _stop) = serve(&runtime);
    let waiting = thread::spawn(move || reserve(port, 2 << 20));
    wait_until("it to wait", || backlog.postponed.load(Relaxed) > 1);
    let padded = format!("{{}}{}", " ".repeat(1 << 20));
    ask(port, "POST /v1/counters/c/next", &padded).unwrap().ok();
    assert_eq!(reserve(port, 11).is_problem(503, "unavailable")["postponed"], true);

    // Longer than the server waits for a store that is silent.
    thread::sleep(Duration::from_secs(9));
    ask(port, "GET /readyz", "").unwrap().ok();
    backlog.is_over.store(true, Relaxed);
    assert_eq!(waiting.join().unwrap().ok().json()["available"], 9);
}

#[test]
fn a_write_is_told_that_nothing_changed_if_it_will_not_wait_or_the_server_stops() {
    let runtime = Runtime::new().unwrap();
    let (port, backlog, stop) = serve(&runtime);
    let body = json!({ "operations": [{ "op": "stock_reserve", "name": "hot", "units": 1 }] });
    for request in
        ["POST /v1/transactions\nPrefer: wait=0", "POST /v1/batch\nTallymark-Retry-Token: a.1"]
    {
        let refused = ask(port, request, &body.to_string()).unwrap();
        assert_eq!(refused.is_problem(503, "unavailable")["postponed"], true);
    }
    let waiting = thread::spawn(move || reserve(port, 11));
    wait_until("it to wait", || backlog.postponed.load(Relaxed) > 3);
    drop(stop);
    assert_eq!(waiting.join().unwrap().is_problem(503, "unavailable")["postponed"], true);
}

#[test]
fn a_clients_other_callers_go_on_while_some_wait() {
    let runtime = Runtime::new().unwrap();
    let (port, backlog, _stop) = serve(&runtime);
    let mut store = tallymark::open(&format!("http://127.0.0.1:{port}?timeout=60s")).unwrap();
    let (one, shared) = ([Request::stock("hot", StockOp::Reserve(1))], store.clone());
    thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| shared.batch(&one).unwrap().remove(0).unwrap());
            scope.spawn(|| shared.transaction(Transaction::new(&one)).unwrap());
        }
        wait_until("them to wait", || backlog.postponed.load(Relaxed) > 20);
        let values = Vec::from_iter((0..20).map(|_| store.next("c").ok()));
        backlog.is_over.store(true, Relaxed);
        assert!(values.into_iter().eq((1..=20).map(Some)));
    });
    assert_eq!(store.stock("hot").unwrap().unwrap().reserved(), 4);
}
