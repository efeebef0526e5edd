//! A damaged record fails only the requests that need it.

use std::{
    collections::BTreeMap,
    ops::ControlFlow::{Break, Continue},
    time::Duration,
};

use tallymark::{
    CounterOp, CounterStore, Error, ErrorKind::Damaged, HoldOp, HoldState, HoldStore, Op, Request,
    Stock, StockOp, Store,
};
use tallymark_redis_rig::{Mischief, Proxy, Server, racing};

use crate::{DATA, HOUR_MS, MINUTE, assert_fails};

/// A counter, a stock, a hold and a request key named `bad`, and the same named `good`.
fn shop() -> (Server, Store) {
    let server = Server::with_clock();
    let mut store = tallymark::open(&server.url()).unwrap();
    for name in ["bad", "good"] {
        store.with_key(name).next(name).unwrap();
        store.init(name, 10, false).unwrap();
        store.create_hold(name, &[(name, 2)], MINUTE).unwrap();
    }
    (server, store)
}

/// `None` deletes the field.
fn put(server: &Server, field: &str, value: Option<&[u8]>) {
    let mut command = redis::cmd(if value.is_some() { "HSET" } else { "HDEL" });
    command.arg(DATA).arg(field).arg(value).exec(&mut server.connection().unwrap()).unwrap();
}

/// Without the fields that each call changes.
fn records(server: &Server) -> BTreeMap<String, Vec<u8>> {
    let mut all: BTreeMap<String, Vec<u8>> = server.run(&format!("HGETALL {DATA}"));
    all.retain(|field, _| !field.starts_with(['#', 't']));
    all
}

fn names_in_snapshot(store: &Store) -> (Vec<String>, Result<(), Error>) {
    let mut names = Vec::new();
    let outcome = store.snapshot(|entry| {
        names.push(entry.name().to_owned());
        Continue(())
    });
    (names, outcome)
}

/// Each of `values` in `field` fails `needy` and the snapshot, and nothing else.
fn assert_isolated(field: &str, values: &[&[u8]], needy: &[Request<'_>]) {
    let (server, mut store) = shop();
    let sound = records(&server).remove(field).unwrap();
    let (next, get) =
        (Request::counter("good", CounterOp::Next { step: 1, last_used: None }), StockOp::Get);
    for value in values {
        println!("{field} = {}", value.escape_ascii());
        put(&server, field, Some(value));
        let (mut expected, count) = (records(&server), store.counter("good").unwrap().unwrap());
        let batch = [&[next], needy, &[next, Request::stock("good", get)]].concat();
        for (request, answer) in batch.iter().zip(store.batch(&batch).unwrap()) {
            match needy.contains(request) {
                true => assert_fails(answer, Damaged, field),
                false => _ = answer.unwrap(),
            }
        }
        expected.insert("cgood".into(), (count + 2).to_string().into());
        assert_eq!(records(&server), expected);

        let (names, outcome) = names_in_snapshot(&store);
        assert_eq!(names.len(), 7, "{names:?}");
        assert_fails(outcome, Damaged, field);
    }
    put(&server, field, Some(&sound));
    store.batch(&needy[..1]).unwrap().remove(0).unwrap();
    names_in_snapshot(&store).1.unwrap();
}

#[test]
fn a_damaged_counter_fails_only_its_own_requests() {
    let next = CounterOp::Next { step: 1, last_used: Some(5) };
    let needy = [CounterOp::Get, next, CounterOp::Create(1), CounterOp::Delete]
        .map(|op| Request::counter("bad", op).with_key("new"));
    let values: [&[u8]; _] =
        [b"1.5", b"x", b"9223372036854775808", b"-9223372036854775809", b"1\ncother\t2", b"\xff"];
    assert_isolated("cbad", &values, &needy);
}

#[test]
fn a_damaged_stock_fails_only_the_requests_that_need_it() {
    let both = HoldOp::Create { items: &[("good", 1), ("bad", 1)], ttl: None };
    let on_stock = [StockOp::Get, StockOp::Reserve(1), StockOp::Reset(1), StockOp::Delete]
        .map(|op| Request::stock("bad", op));
    let on_hold = [("new", both), ("bad", HoldOp::Complete), ("bad", HoldOp::Release)]
        .map(|(key, op)| Request::hold(key, op).with_key("new"));
    let values: [&[u8]; _] =
        [b"x", b"8 2 0", b"8 2 0 3", b"9007199254740990 2 0 2", b"8 2 0 2\n", b"8 \xff 0 2"];
    assert_isolated("sbad", &values, &[&on_stock[..], &on_hold].concat());
}

#[test]
fn a_damaged_hold_fails_only_its_own_requests() {
    let again = HoldOp::Create { items: &[("bad", 2)], ttl: None };
    let needy = [HoldOp::Get, again, HoldOp::Complete, HoldOp::Release];
    let values: [&[u8]; _] = [
        b"x",
        b"12 x",
        b"12 opem\t2 0 bad\t",
        b"-2 open\t2 0 bad\t",
        b"-1 released\t2 0 bad\t",
        b"99999999999999999999 open\t2 0 bad\t",
        b"-1 open\t2 0 bad",
        b"-1 open\t1 0 good\tx 0 bad\t",
        b"-1 open\t2 1 bad\t",
        b"-1 open\t1 0 bad\t1 0 bad\t",
        b"-1 open\t2 0 b\nd\t",
        b"9000000000000 completed\t2 3 bad\t",
        b"-1 open 0 5\t2 0 bad\t",
        b"-1 open 4294967296 - - - -\t2 0 bad\t",
        b"-1 open 0 - - x -\t2 0 bad\t",
        b"-1 open 0 - - - - \t2 0 bad\t",
        b"-1 open 0 - - - - a\nb\t2 0 bad\t",
        b"9000000000000 completed 0 - - - -\t2 0 bad\t",
    ];
    assert_isolated("hbad", &values, &needy.map(|op| Request::hold("bad", op)));
}

#[test]
fn a_damaged_request_key_fails_only_the_requests_that_carry_it() {
    let reserve = Request::stock("good", StockOp::Reserve(1)).with_key("bad");
    let values: [&[u8]; _] = [
        b"x",
        b"12 ",
        b"9000000000000 1c34 1",
        b"9000000000000 1c340f30dde40135 x",
        b"9000000000000 1c340f30dde40135 1\n+2",
        b"9000000000000 1c340f30dde40135 1 8 2 0 3",
        b"9000000000000 1c340f30dde40135 \xff",
        b"9000000000000 1c340f30dde40135 n 2026 1",
        b"9000000000000 1c340f30dde40135 ;1;x",
        b"9000000000000 1c340f30dde40135 ;h opem - 0",
    ];
    assert_isolated("kbad", &values, &[Request::new("bad", Op::GetKey), reserve]);
}

#[test]
fn callers_that_share_a_commit_do_not_share_damage() {
    let (server, store) = shop();
    put(&server, "cbad", Some(b"x"));
    racing(8, |thread| {
        for _ in 0..50 {
            match thread % 2 {
                0 => _ = store.clone().next("good").unwrap(),
                _ => assert_fails(store.clone().next("bad"), Damaged, "cbad"),
            }
        }
    });
    assert_eq!(store.clone().counter("good").unwrap(), Some(201));
}

#[test]
fn a_late_copy_of_a_failed_request_is_not_applied_after_the_repair() {
    let (server, mut direct) = shop();
    let proxy = Proxy::to(server.port);
    let mut store = tallymark::open(&proxy.url()).unwrap();
    store.next("good").unwrap();
    put(&server, "cbad", Some(b"x"));
    proxy.set(Mischief::DelayRequest);
    assert_fails(store.next("bad"), Damaged, "cbad");
    direct.set_counter("bad", 7).unwrap();
    proxy.deliver_late();
    assert_eq!(store.next("bad").unwrap(), 8);
}

#[test]
fn a_due_hold_waits_for_its_stock_to_be_repaired_and_others_expire() {
    for value in [Some(&b"x"[..]), Some(b"9 1 0 1"), None] {
        let (server, mut store) = shop();
        store.create_hold("both", &[("good", 3), ("bad", 3)], MINUTE).unwrap();
        put(&server, "sbad", value);
        assert_fails(store.complete_hold("both"), Damaged, "sbad");
        server.set_clock(HOUR_MS, 0);

        assert_eq!(store.hold("good").unwrap().unwrap().state(), HoldState::Expired);
        let good = store.stock("good").unwrap().unwrap();
        assert_eq!((good.available(), good.held()), (7, 3));
        let before = records(&server);
        assert_fails(store.hold("both"), Damaged, "sbad");
        assert_fails(store.stock("bad"), Damaged, "sbad");
        assert_fails(store.init("bad", 5, true), Damaged, "sbad");
        assert_fails(store.create_hold("new", &[("bad", 5)], None), Damaged, "sbad");
        let (names, outcome) = names_in_snapshot(&store);
        assert_eq!(names.len(), 8, "{names:?}");
        assert_fails(outcome, Damaged, "sbad");
        assert_eq!(records(&server), before);

        // As the manual says: the open holds give the stock's last figure.
        let mut held = 0;
        let listed = store.list_holds("", &mut |_, hold, items| {
            let on_bad = items.iter().filter(|item| hold.is_open() && item.name == "bad");
            held += on_bad.map(|item| item.units).sum::<u64>();
            Continue(())
        });
        listed.unwrap();
        put(&server, "sbad", Some(format!("{} {held} 0 {held}", 10 - held).as_bytes()));
        for name in ["bad", "good"] {
            assert_eq!(store.stock(name).unwrap(), Stock::new(10, 0, 0).ok());
        }
    }
}

#[test]
fn a_damaged_hold_that_is_due_can_be_put_back_or_deleted() {
    for is_put_back in [true, false] {
        let (server, mut store) = shop();
        let sound = records(&server).remove("hbad").unwrap();
        put(&server, "hbad", Some(b"x"));
        server.set_clock(HOUR_MS, 0);
        assert_eq!(store.stock("good").unwrap(), Stock::new(10, 0, 0).ok());
        assert_eq!(store.stock("bad").unwrap().unwrap().held(), 2);

        put(&server, "hbad", is_put_back.then_some(&sound));
        if !is_put_back {
            put(&server, "sbad", Some(b"10 0 0 0"));
        }
        assert_eq!(store.stock("bad").unwrap(), Stock::new(10, 0, 0).ok());
        names_in_snapshot(&store).1.unwrap();
    }
}

#[test]
fn ten_thousand_stuck_holds_do_not_keep_a_later_one_from_expiring() {
    let (server, mut store) = shop();
    store.init("many", 10_000, false).unwrap();
    let keys = Vec::from_iter((0..10_000).map(|key| key.to_string()));
    let create = HoldOp::Create { items: &[("many", 1)], ttl: MINUTE };
    store.batch(&Vec::from_iter(keys.iter().map(|key| Request::hold(key, create)))).unwrap();
    store.create_hold("later", &[("good", 8)], Some(Duration::from_secs(600))).unwrap();
    put(&server, "smany", Some(b"x"));
    put(&server, "sbad", Some(b"10 0 0 0"));
    server.set_clock(HOUR_MS, 0);

    server.run::<()>("CONFIG RESETSTAT");
    assert_eq!(store.stock("good").unwrap(), Stock::new(10, 0, 0).ok());
    assert!(server.says("INFO commandstats", "cmdstat_evalsha:calls=2,"));
    assert_eq!(store.reserve("good", 10).unwrap(), 10);
    store.expire_due_holds().unwrap();
    assert_fails(store.reserve("bad", 1), Damaged, "sbad");

    put(&server, "smany", Some(b"0 10000 0 10000"));
    assert_eq!(store.stock("many").unwrap(), Stock::new(10_000, 0, 0).ok());
}

#[test]
fn listings_of_many_pages_visit_every_sound_entry_before_they_fail() {
    let (server, mut store) = shop();
    for names in Vec::from_iter((0..51_000).map(|name| format!("n{name}"))).chunks(10_000) {
        let set = names.iter().map(|name| Request::counter(name, CounterOp::Set(1)));
        store.batch(&Vec::from_iter(set)).unwrap();
    }
    put(&server, "cbad", Some(b"x"));
    put(&server, "hbad", Some(b"-1 open\t2 0 b\xffd\t"));
    let (names, outcome) = names_in_snapshot(&store);
    assert_eq!(names.len(), 51_006);
    assert_fails(outcome, Damaged, "cbad");

    let mut count = 0;
    let listed = store.list_counters("", &mut |_, _| {
        count += 1;
        Continue(())
    });
    assert_fails(listed, Damaged, "cbad");
    assert_eq!(count, 51_001);
    store.list_counters("bad", &mut |_, _| Break(())).unwrap();
    assert_fails(store.read_hold("bad", &mut |_, _, _| ()), Damaged, "hbad");
}
