//! The store while replies, scripts and data get lost.

use std::{
    ops::ControlFlow,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::Duration,
};

use tallymark::{
    CounterOp, CounterStore, Entry, ErrorKind::*, HoldStore, JournalKeep, JournalQuery, Outcome,
    Request, Store,
};
use tallymark_redis_rig::{Mischief, Proxy, Server, wait_until};

use crate::{DATA, INDEX, assert_distinct, assert_fails, open};

#[test]
fn counters_are_exact_wherever_a_double_or_a_carry_would_not_be() {
    let server = Server::start("");
    let mut store = open(&server.url());
    let edges = [
        0,
        1,
        999_999_999,
        1_000_000_000,
        10i64.pow(14),
        1 << 53,
        9_223_372_036_000_000_000,
        i64::MAX,
    ];
    let near = |edge: i64| {
        [edge, -edge].into_iter().flat_map(|edge| [-1, 0, 1].map(|by| edge.saturating_add(by)))
    };
    let values = Vec::from_iter(edges.into_iter().flat_map(near));
    for (&from, &step) in values.iter().flat_map(|from| values.iter().map(move |step| (from, step)))
    {
        store.set_counter("n", from).unwrap();
        let expected = from.checked_add(step).filter(|_| step != 0);
        assert_eq!(store.next_by("n", step, None).ok(), expected, "{from} + {step}");
    }
}

#[test]
fn equal_steps_in_a_row_are_answered_and_journalled_as_if_each_came_alone() {
    for keep in [JournalKeep::Off, JournalKeep::Forever] {
        let server = Server::start("");
        let mut store = open(&server.url());
        store.keep_journal(keep).unwrap();
        let mut changes = 0;
        for from in [-3, 999_999_998, (1 << 53) - 2, i64::MAX - 4, i64::MIN + 4, i64::MAX] {
            for (step, last_used, note) in
                [(1, None, None), (-2, None, Some("why")), (3, Some(7), None)]
            {
                store.set_counter("n", from).unwrap();
                let op = CounterOp::Next { step, last_used };
                let mut request = Request::counter("n", op);
                request.note = note;
                let mut requests = vec![request; 6];
                requests[4] = Request::counter("n", CounterOp::Get);
                requests.extend([request; 2]);
                let mut state = Some(from);
                for (request, answer) in requests.iter().zip(store.batch(&requests).unwrap()) {
                    let op = if request.is_read() { CounterOp::Get } else { op };
                    let expected = op.apply(state).ok().inspect(|&(after, _)| state = after);
                    let value = answer.ok().map(|reply| reply.outcome);
                    assert_eq!(value, expected.map(|it| Outcome::Counter(it.1)), "{from} + {step}");
                    changes += usize::from(expected.is_some() && !request.is_read());
                }
                assert_eq!(store.counter("n").unwrap(), state);
                changes += 1;
            }
        }
        if keep == JournalKeep::Forever {
            let page = store.journal(&JournalQuery::new().name("n").limit(1000));
            assert_eq!(page.unwrap().entries.len(), changes);
        }
    }
}

#[test]
fn a_batch_of_nothing_but_equal_steps_is_exact_and_is_applied_once() {
    let server = Server::start("");
    let proxy = Proxy::to(server.port);
    let mut store = open(&format!("{}?timeout=3s", proxy.url()));
    for from in [-300, i64::from(i32::MAX) - 300, 10i64.pow(14) - 1, 1 << 53] {
        for step in [1, -7, 99_999_999_999, 10i64.pow(14) - 1] {
            store.set_counter("n", from).unwrap();
            proxy.set(Mischief::CutReplies(1));
            let request = Request::counter("n", CounterOp::Next { step, last_used: None });
            let answers = store.batch(&[request; 600]).unwrap();
            let values = answers.into_iter().map(|answer| answer.unwrap().outcome);
            let expected = (1..=600).map(|times| Outcome::Counter(from + times * step));
            assert!(values.eq(expected) && proxy.is_calm(), "{from} + {step}");
            assert_eq!(store.counter("n").unwrap(), Some(from + 600 * step));
        }
    }
}

#[test]
fn a_change_whose_reply_is_lost_is_applied_once() {
    let server = Server::start("");
    let proxy = Proxy::to(server.port);
    let mut store = open(&format!("{}?timeout=3s", proxy.url()));
    store.init("s", 100, false).unwrap();
    for (round, mischief) in
        (1..).zip([Mischief::CutReplies(1), Mischief::CutReplies(3), Mischief::SwallowReply])
    {
        let key = round.to_string();
        let disturb = || {
            assert!(proxy.is_calm());
            proxy.set(mischief);
        };
        disturb();
        assert_eq!(store.next("n").unwrap(), round);
        disturb();
        assert!(store.create_hold(&key, &[("s", 1)], None).unwrap().changed);
        disturb();
        assert_eq!(store.reserve("s", 2).unwrap(), 2);
    }
    assert_eq!(
        (store.counter("n").unwrap(), store.stock("s").unwrap().unwrap().reserved()),
        (Some(3), 9)
    );
}

#[test]
fn a_request_that_arrives_late_is_not_applied_again_even_after_its_token_is_gone() {
    let server = Server::with_clock();
    let proxy = Proxy::to(server.port);
    let mut store = open(&proxy.url());
    store.next("n").unwrap();
    proxy.set(Mischief::DelayRequest);
    assert_eq!(store.next("n").unwrap(), 2);
    proxy.deliver_late();
    assert_eq!(store.next("n").unwrap(), 3);
    proxy.deliver_late();

    server.set_clock(20_000, 0);
    assert_eq!(open(&server.url()).next("n").unwrap(), 4);
    let tokens = server.run::<Vec<String>>(&format!("HKEYS {DATA}"));
    assert_eq!(tokens.iter().filter(|field| field.starts_with('t')).count(), 1);
    proxy.deliver_late();
    assert_eq!(store.next("n").unwrap(), 5);
}

#[test]
fn past_its_deadline_a_change_is_of_unknown_outcome_and_a_key_settles_it() {
    let server = Server::start("");
    let proxy = Proxy::to(server.port);
    let mut store = open(&format!("{}?timeout=500ms", proxy.url()));
    store.next("n").unwrap();
    proxy.set(Mischief::CutReplies(u32::MAX));
    assert_fails(store.with_key("k").next("n"), OutcomeUnknown, "outcome unknown");
    assert_fails(store.counter("n"), Unavailable, "127.0.0.1");
    proxy.set(Mischief::Outage);
    assert_fails(store.next("n"), Unavailable, "127.0.0.1");
    proxy.set(Mischief::None);
    assert_eq!([store.with_key("k").next("n").unwrap(), store.next("n").unwrap()], [2, 3]);
}

#[test]
fn it_goes_on_after_script_flush_and_an_operation_is_one_call() {
    let server = Server::start("");
    let mut store = open(&server.url());
    for value in 1..=3 {
        assert_eq!(store.next("n").unwrap(), value);
        server.run::<()>("SCRIPT FLUSH");
    }
    store.init("s", 1, false).unwrap();
    server.run::<()>("CONFIG RESETSTAT");
    store.create_hold("h", &[("s", 1)], None).unwrap();
    store.with_key("k").complete_hold("h").unwrap();
    assert!(server.says("INFO commandstats", "cmdstat_evalsha:calls=2,"));
}

#[test]
fn lost_keys_are_reported_and_never_a_quiet_zero() {
    for loss in ["FLUSHALL".into(), format!("DEL {DATA}"), format!("DEL {INDEX}")] {
        let server = Server::start("");
        let (mut writer, mut reader) = (open(&server.url()), open(&server.url()));
        writer.init("s", 1, false).unwrap();
        reader.stock("s").unwrap();
        server.run::<()>(&loss);
        assert_fails(open(&format!("{}?create=false", server.url())).next("n"), RolledBack, DATA);
        assert_eq!(open(&server.url()).next_by("n", 99, None).is_ok(), loss == "FLUSHALL");
        assert_fails(writer.next("n"), RolledBack, "evict");
        assert_fails(reader.stock("s"), RolledBack, "evict");
    }
}

#[test]
fn a_stale_replica_is_reported_however_far_others_have_counted_on_it() {
    let mut master = Server::start("");
    let replica = Server::start(&format!("replicaof 127.0.0.1 {}", master.port));
    let proxy = Proxy::to(master.port);
    let (mut early, mut late) = (open(&proxy.url()), open(&proxy.url()));
    early.next("n").unwrap();
    wait_until("the replica", || replica.says(&format!("HGET {DATA} cn"), "1"));
    assert_fails(
        open(&format!("{}?timeout=100ms", replica.url())).counter("n"),
        Unavailable,
        "replica",
    );
    replica.run::<()>("REPLICAOF NO ONE");
    assert_eq!(late.next("n").unwrap(), 2);

    master.kill();
    proxy.point_to(replica.port);
    for value in 2..10 {
        assert_eq!(early.next("n").unwrap(), value);
    }
    assert_fails(late.next("n"), RolledBack, "suspended");
    assert_fails(early.next("n"), RolledBack, "suspended");
}

#[test]
fn kill_9_with_the_append_only_file_loses_and_repeats_nothing() {
    let mut server = Server::start("appendonly yes\nappendfsync always");
    let url = format!("{}?timeout=30s", server.url());
    let mut stores = [(); 4].map(|()| open(&url));
    stores.iter_mut().for_each(|store| store.set_counter("n", 0).unwrap());
    let count = |mut store: Store| {
        thread::spawn(move || Vec::from_iter((0..2000).map(|_| store.next("n").unwrap())))
    };
    let (threads, mut kills) = (stores.map(count), 0);
    while kills < 5 && !threads.iter().all(|thread| thread.is_finished()) {
        thread::sleep(Duration::from_millis(20 + 60 * kills));
        server.restart();
        kills += 1;
    }
    assert!(kills > 1, "the first kill came too late");
    assert_distinct(threads.map(|thread| thread.join().unwrap()).concat());
    assert_eq!(open(&url).counter("n").unwrap(), Some(8000));
}

#[test]
fn a_redis_that_is_out_of_memory_refuses_whole() {
    let server = Server::start("");
    let mut store = open(&server.url());
    store.init("s", 5, false).unwrap();
    server.run::<()>("CONFIG SET maxmemory 1");
    assert_fails(store.create_hold("h", &[("s", 1)], None), Unavailable, "OOM");
    server.run::<()>("CONFIG SET maxmemory 0");
    assert_eq!(
        (store.hold("h").unwrap(), store.stock("s").unwrap().unwrap().available()),
        (None, 5)
    );
}

#[test]
fn old_holds_and_keys_leave_redis() {
    let server = Server::with_clock();
    let mut store = open(&server.url());
    store.init("s", 1, false).unwrap();
    let sizes = [0, 1, 2].map(|day| {
        server.set_clock(day * 90_000_000, 0);
        for key in (0..50).map(|order| format!("{day}/{order}")) {
            store
                .with_key(&key)
                .create_hold(&key, &[("s", 1)], Some(Duration::from_secs(60)))
                .unwrap();
            store.release_hold(&key).unwrap();
        }
        server.run::<u32>(&format!("HLEN {DATA}")) + server.run::<u32>(&format!("ZCARD {INDEX}"))
    });
    assert!(sizes.iter().all(|size| (300..320).contains(size)), "{sizes:?}");
}

#[test]
fn a_large_snapshot_is_of_one_moment_while_the_store_changes() {
    let acl = "user reader on >pw ~tallymark:* +eval +evalsha +time +info +hget +hmget +hlen +hgetall \
               +zscore +zrangebylex";
    let server = Server::start(acl);
    let mut store = open(&server.url());
    let names = Vec::from_iter((0..60_000).map(|name| format!("{name:05}")));
    for names in names.chunks(10_000) {
        let set = names.iter().map(|name| Request::counter(name, CounterOp::Set(0)));
        store.batch(&Vec::from_iter(set)).unwrap();
    }
    let reader = open(&format!("redis://reader:pw@127.0.0.1:{}?timeout=30s", server.port));
    let snapshot = || {
        let mut entries = Vec::new();
        let listed = reader.snapshot(|entry| {
            entries.push(entry);
            ControlFlow::Continue(())
        });
        listed.map(|()| entries)
    };
    assert!(snapshot().unwrap().iter().map(Entry::name).eq(&names));
    assert!(!server.says("INFO commandstats", "cmdstat_hgetall"));

    // Each step raises the first, a middle and the last counter.
    let (writer, is_done) = (open(&server.url()), AtomicBool::new(false));
    let [whole, evicting, damaged] = thread::scope(|scope| {
        scope.spawn(|| {
            for step in (1..).take_while(|_| !is_done.load(Relaxed)) {
                let set = |at: usize| Request::counter(&names[at], CounterOp::Set(step));
                writer.batch(&[0, 30_000, 59_999].map(set)).unwrap();
            }
        });
        wait_until("the writer", || store.counter("00000").unwrap() > Some(0));
        let whole = snapshot();
        let used = server.run::<String>("INFO memory");
        let used = used.lines().find_map(|it| it.strip_prefix("used_memory:")).unwrap();
        server.run::<()>("CONFIG SET maxmemory-policy allkeys-lru");
        let limit = used.parse::<u64>().unwrap() + (2 << 20);
        server.run::<()>(&format!("CONFIG SET maxmemory {limit}"));
        let evicting = snapshot();
        server.run::<()>("CONFIG SET maxmemory 0");
        server.run::<()>(&format!("HSET {DATA} c59998 x"));
        let damaged = snapshot();
        is_done.store(true, Relaxed);
        [whole, evicting, damaged]
    });
    let whole = whole.unwrap();
    let value = |at| if let Entry::Counter { value, .. } = whole[at] { value } else { 0 };
    assert!(value(0) > 0 && value(0) == value(30_000) && value(0) == value(59_999));
    assert!(whole.iter().map(Entry::name).eq(&names));
    assert_fails(evicting, Unavailable, "noeviction");
    assert_fails(damaged, Damaged, "c59998");
}

#[test]
fn keys_of_format_1_open_and_newer_ones_are_refused_untouched() {
    let server = Server::start("");
    let fields = [
        ("#format", "1"),
        ("#term", "0123456789abcdef"),
        ("#version", "9"),
        ("cinvoice", "-7"),
        ("stwo words", "10 2 1 2"),
        ("hopen", "-1 open\t2 0 two words\t"),
        ("kfirst", "9000000000000 1c340f30dde40135 -7"),
    ];
    let members = ["#", "cinvoice", "stwo words", "hopen", "kfirst", "d0009000000000000kfirst"]
        .map(|member| (0, member));
    let mut connection = server.connection().unwrap();
    redis::cmd("HSET").arg(DATA).arg(&fields[..]).exec(&mut connection).unwrap();
    redis::cmd("ZADD").arg(INDEX).arg(&members[..]).exec(&mut connection).unwrap();
    let mut store = open(&server.url());
    assert_eq!(store.with_key("first").next_by("invoice", -7, None).unwrap(), -7);
    assert_eq!(store.next("invoice").unwrap(), -6);
    assert!(store.complete_hold("open").unwrap().changed);
    assert_eq!(store.stock("two words").unwrap(), tallymark::Stock::new(10, 0, 3).ok());

    server.run::<()>(&format!("HSET {DATA} #format 3"));
    let before: Vec<String> = server.run(&format!("HGETALL {DATA}"));
    assert_fails(store.next("invoice"), NewerFormat, "upgrade");
    assert_eq!(server.run::<Vec<String>>(&format!("HGETALL {DATA}")), before);
}
