//! Our client, against a stand-in for a server of the first release.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    thread,
};

use serde_json::json;
use tallymark::{
    CounterOp, CounterStore, Day, Error, ErrorKind, Hold, HoldItem, HoldOp, HoldState, JournalKeep,
    JournalQuery, Request, StockOp, Store, StoreSettings, Transaction,
};
use tallymark_redis_rig::racing;

use super::{http::ask, rig::Serving};
use crate::support::Home;

const NEXT: CounterOp = CounterOp::Next { step: 1, last_used: None };

/// It refuses in that release's words, and passes other batches on to `server`.
fn through_an_older(server: &Serving) -> Store {
    let (listener, port) = (TcpListener::bind("127.0.0.1:0").unwrap(), server.port);
    let url = format!("http://{}?timeout=60s", listener.local_addr().unwrap());
    thread::spawn(move || listener.incoming().flatten().for_each(|stream| answer(&stream, port)));
    tallymark::open(&url).unwrap()
}

fn answer(mut stream: &TcpStream, port: u16) {
    let mut reader = BufReader::new(stream);
    let lines = reader.by_ref().lines().map_while(Result::ok);
    let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = String::new();
    reader.take(length.unwrap_or(0)).read_to_string(&mut body).unwrap();
    let problem = |status: u16, code: &str, detail: &str| {
        (status, json!({ "status": status, "code": code, "detail": detail }).to_string())
    };
    let (status, reply) = match head.first().map(String::as_str) {
        Some("POST /v1/batch HTTP/1.1") if body.contains("api_level") => {
            let detail = "in the body: api_level: unknown field `api_level`, expected `operations`";
            problem(400, "bad_request", detail)
        }
        Some("POST /v1/batch HTTP/1.1") => (200, ask(port, "POST /v1/batch", &body).unwrap().body),
        _ => problem(404, "not_found", "there is no such route; see /v1/openapi.json"),
    };
    let _ = write!(stream, "HTTP/1.0 {status} X\r\nContent-Length: {}\r\n\r\n{reply}", reply.len());
}

#[track_caller]
fn assert_older<T: std::fmt::Debug>(outcome: Result<T, impl Into<Error>>) {
    let error = outcome.map_err(Into::into).unwrap_err();
    assert!(
        error.kind() == ErrorKind::Unsupported && error.to_string().contains("older release"),
        "{error:?}"
    );
}

#[test]
fn what_it_lacks_is_refused_as_a_whole() {
    let home = Home::on_sqlite();
    let server = Serving::start(&home, "");
    let (mut store, next) = (through_an_older(&server), Request::counter("c", NEXT));
    let items = [HoldItem { name: "s", units: 1, completed: 0 }];
    let changed = Hold::new(HoldState::Open, None).with_revision(1);
    let name = "n".repeat(200);
    for new in [
        next.with_note("why"),
        Request::number("{N}", Day::Today),
        Request::stock("s", StockOp::Count(1)),
        Request::hold("h", HoldOp::Change { items: &[("s", 1)], revision: None }),
        Request::hold("h", HoldOp::CompleteSoFar(&[("s", 1)])),
        // That release would restore it, without its revision.
        Request::hold("h", HoldOp::Restore { hold: changed, items: &items }),
    ] {
        // So many that the new one is not in the first body.
        let requests = [vec![Request::counter(&name, NEXT); 9_999], vec![new]].concat();
        store.batch(&requests).unwrap().into_iter().for_each(assert_older);
    }
    assert_older(store.transaction(Transaction::new(&[next])));
    assert_older(store.journal(&JournalQuery::new()));
    assert_older(store.keep_journal(JournalKeep::Forever));
    assert_eq!(store.settings().unwrap(), StoreSettings::NONE);
    assert_eq!(server.json("GET /v1/journal", "")["entries"], json!([]));
    assert_eq!(store.next("c").unwrap(), 1);
}

#[test]
fn one_callers_new_request_does_not_fail_those_of_others() {
    let home = Home::on_sqlite();
    let server = Serving::start(&home, "");
    let store = through_an_older(&server);
    racing(8, |caller| {
        for _ in 0..25 {
            match caller % 2 {
                0 => assert!(store.clone().next("c").unwrap() > 0),
                _ => assert_older(store.clone().next_number("{N}", Day::Today)),
            }
        }
    });
    assert_eq!(server.json("GET /v1/counters/c", "")["value"], "100");
}
