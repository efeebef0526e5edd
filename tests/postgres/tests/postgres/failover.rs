//! Standbys, and what a failover loses.

use std::thread;

use tallymark::{
    CounterStore, ErrorKind, HoldStore, Store, SuspendReason, devices::DeviceRegistry,
};
use tallymark_postgres_rig::{Mischief, Proxy, Server, url_of, wait_until};

use crate::{devices::Kiosk, support::*};

/// A primary and an asynchronous standby. The URL names both.
struct Pair {
    primary: Server,
    standby: Server,
    url: String,
}

impl Pair {
    fn new() -> Self {
        let primary = Server::start("");
        let standby = primary.standby("");
        Self { url: url_of(&[primary.port, standby.port]), primary, standby }
    }

    /// What is committed from now on will be lost.
    fn cut_off_standby(&self) {
        self.standby.catch_up_with(&self.primary);
        self.standby.detach();
    }

    fn fail_over(&mut self) {
        self.primary.kill();
        self.standby.promote();
    }
}

fn is_rolled_back(store: &Store) -> bool {
    store.status().unwrap().has(SuspendReason::RolledBack)
}

#[test]
fn with_a_synchronous_standby_a_handle_goes_on_by_itself() {
    let mut pair = Pair::new();
    pair.primary.wait_for_any_of(&[&pair.standby]);
    let mut store = open(&pair.url, PATIENT);
    assert_eq!(store.with_key("k").next("n").unwrap(), 1);
    let mut cursor = journal_end(&store);
    pair.fail_over();
    assert_eq!([store.with_key("k").next("n").unwrap(), store.next("n").unwrap()], [1, 2]);
    assert_eq!(read_on(&store, &mut cursor).len(), 1);
}

#[test]
fn a_lost_commit_suspends_the_store_and_the_same_handle_goes_on_after_a_resume() {
    let mut pair = Pair::new();
    let mut store = open(&pair.url, PATIENT);
    store.next("n").unwrap();
    pair.cut_off_standby();
    assert_eq!(store.next("n").unwrap(), 2);
    pair.fail_over();

    assert_eq!(kind(store.next("n")), ErrorKind::RolledBack);
    let mut stranger = tallymark::open(&pair.url).unwrap();
    assert_eq!(kind(stranger.next("n")), ErrorKind::RolledBack);
    let mut caller = Caller::begin(&pair.standby);
    assert_eq!(kind_within(caller.store().next("n")), ErrorKind::RolledBack);
    assert!(caller.next_in_sql("n").is_err());
    caller.run("ROLLBACK");

    assert_eq!(store.counter("n").unwrap(), Some(1));
    store.set_counter("n", 2).unwrap();
    stranger.resume(false).unwrap();
    assert_eq!([store.next("n").unwrap(), store.next("n").unwrap()], [3, 4]);
}

#[test]
fn a_handle_proves_a_loss_although_others_have_counted_past_it() {
    let mut pair = Pair::new();
    let (mut veteran, mut bystander) = (open(&pair.url, PATIENT), open(&pair.url, PATIENT));
    pair.cut_off_standby();
    veteran.next("n").unwrap();
    // All that this one ever did is lost.
    let mut newcomer = open(&pair.url, PATIENT);
    let mut sleeper = open(&pair.url, PATIENT);
    pair.fail_over();

    for value in 1..=20 {
        assert_eq!(bystander.next("n").unwrap(), value);
    }
    assert_eq!(kind(newcomer.next("another")), ErrorKind::RolledBack);
    assert_eq!(kind(bystander.next("n")), ErrorKind::RolledBack);
    assert_eq!(kind(veteran.next("n")), ErrorKind::RolledBack);

    // A resume settles the loss, also for a handle that has not yet seen it.
    bystander.resume(false).unwrap();
    let values = [&mut sleeper, &mut veteran, &mut newcomer].map(|store| store.next("n").unwrap());
    assert_eq!(values, [21, 22, 23]);
}

#[test]
fn a_loss_is_refused_while_an_open_writer_keeps_the_store_from_being_suspended() {
    let mut pair = Pair::new();
    let mut store = open(&pair.url, "lock_timeout=150ms");
    pair.cut_off_standby();
    store.next("n").unwrap();
    pair.fail_over();
    let mut caller = Caller::begin(&pair.standby);
    caller.next_in_sql("other").unwrap();

    assert_eq!([kind(store.next("n")), kind(store.next("n"))], [ErrorKind::RolledBack; 2]);
    caller.commit();
    assert_eq!(kind(store.next("n")), ErrorKind::RolledBack);
    assert!(is_rolled_back(&tallymark::open(&pair.url).unwrap()));
}

#[test]
fn neither_a_callers_transaction_nor_a_read_proves_a_loss() {
    let mut pair = Pair::new();
    let mut store = open(&pair.url, PATIENT);
    pair.cut_off_standby();
    let mut caller = Caller::in_autocommit(&pair.primary);
    for end in ["ROLLBACK", "COMMIT"] {
        caller.run("BEGIN");
        assert_eq!(caller.store().next("n").unwrap(), 1);
        caller.run(end);
    }
    assert_eq!(store.counter("n").unwrap(), Some(1));
    pair.fail_over();

    caller.client = pair.standby.client();
    caller.run("BEGIN");
    assert_eq!(caller.store().next("n").unwrap(), 1);
    caller.run("ROLLBACK");
    assert_eq!(store.next("n").unwrap(), 1);
    assert!(!is_rolled_back(&store));
}

#[test]
fn a_commit_without_a_reply_is_settled_on_the_new_primary_that_reuses_its_transaction_id() {
    // With a key it is a whole step, and without one a single statement.
    for (is_replicated, has_key) in [(false, false), (true, false), (false, true), (true, true)] {
        let mut pair = Pair::new();
        let proxy = Proxy::to(pair.primary.port);
        let mut store = open(&proxy.url(), PATIENT);
        store.set_counter("n", 0).unwrap();
        if !is_replicated {
            pair.cut_off_standby();
        }
        proxy.set(Mischief::CutReplyThenOutage);
        let call = spawn(&store, move |store| {
            if has_key { store.with_key("k").next("n") } else { store.next("n") }.unwrap()
        });
        pair.primary.wait_for("(SELECT value = 1 FROM tallymark.counters WHERE name = 'n')");
        let id = pair.primary.run("SELECT xmin FROM tallymark.counters WHERE name = 'n'");
        if is_replicated {
            pair.cut_off_standby();
        }
        pair.fail_over();

        let mut other = open(&pair.standby.url(), PATIENT);
        let others = [(); 9].map(|()| other.next("n").unwrap());
        assert_eq!(pair.standby.run(&format!("SELECT txid_status({id})")), "committed");
        proxy.point_to(pair.standby.port);
        proxy.set(Mischief::None);
        assert_eq!((call.join().unwrap(), others[0]), if is_replicated { (1, 2) } else { (10, 1) });
        assert_eq!(store.next("n").unwrap(), 11);
    }
}

const WAITING: &str = "FROM pg_stat_activity WHERE wait_event = 'SyncRep'";

/// Cancels the wait of the one commit that waits for the standby.
fn cancel_wait(primary: &Server) {
    primary.wait_for(&format!("EXISTS (SELECT {WAITING})"));
    primary.run(&format!("SELECT pg_cancel_backend(pid) {WAITING}"));
}

#[track_caller]
fn assert_waits_for_standby<T>(primary: &Server, calls: &[&thread::JoinHandle<T>]) {
    let has_answered = || calls.iter().any(|call| call.is_finished());
    let blocked = format!("SELECT count(*) {WAITING} OR wait_event_type = 'Lock'");
    wait_until("the waits", || has_answered() || primary.run(&blocked) == calls.len().to_string());
    assert!(!has_answered(), "a commit that the standby lacks was acknowledged");
}

#[test]
fn a_cancelled_wait_and_its_repeats_are_acknowledged_only_when_the_standby_has_them() {
    let mut pair = Pair::new();
    pair.primary.wait_for_any_of(&[&pair.standby]);
    let [mut store, other] = [(); 2].map(|()| open(&pair.url, PATIENT));
    pair.cut_off_standby();
    let next = |store: &mut Store| store.with_key("k").next("n").unwrap();
    let first = spawn(&store, next);
    cancel_wait(&pair.primary);
    pair.primary.wait_for("EXISTS (SELECT FROM tallymark.counters WHERE name = 'n')");
    assert_waits_for_standby(&pair.primary, &[&first]);

    let repeat = spawn(&other, next);
    assert_waits_for_standby(&pair.primary, &[&first, &repeat]);
    pair.standby.follow(&pair.primary);
    assert_eq!([first, repeat].map(|call| call.join().unwrap()), [1, 1]);
    pair.fail_over();
    assert_eq!(store.next("n").unwrap(), 2);
}

#[test]
fn neither_an_answer_nor_its_repeat_is_given_until_the_standby_has_the_loan() {
    let mut pair = Pair::new();
    pair.primary.wait_for_any_of(&[&pair.standby]);
    let [mut store, other] = [(); 2].map(|()| open(&pair.url, PATIENT));
    store.init("s", 20, false).unwrap();
    let report = Kiosk::add(&store, "k", "s", 5).gateway.report().unwrap();
    pair.cut_off_standby();
    let answer = move |store: &mut Store| store.devices().answer(&report).unwrap();
    let first = spawn(&store, answer.clone());
    cancel_wait(&pair.primary);
    pair.primary.wait_for("EXISTS (SELECT FROM tallymark.holds)");
    assert_waits_for_standby(&pair.primary, &[&first]);

    let repeat = spawn(&other, answer);
    assert_waits_for_standby(&pair.primary, &[&first, &repeat]);
    pair.standby.follow(&pair.primary);
    assert_eq!(first.join().unwrap(), repeat.join().unwrap());
    pair.fail_over();
    assert_eq!(figures(&mut store, "s"), [15, 5, 0]);
}

#[test]
fn a_loan_that_a_failover_took_back_is_taken_off_sale_by_the_next_report() {
    let mut pair = Pair::new();
    let mut store = open(&pair.url, PATIENT);
    store.init("s", 20, false).unwrap();
    let mut kiosk = Kiosk::add(&store, "k", "s", 5);
    pair.cut_off_standby();
    kiosk.sync(&store).unwrap();
    assert_eq!(kiosk.sell_all(), 5);
    pair.fail_over();
    kiosk.sync(&store).unwrap();
    assert!(is_rolled_back(&store));
    assert_eq!((kiosk.sell_all(), figures(&mut store, "s")), (0, [15, 0, 5]));
}

#[test]
fn a_cancelled_wait_is_noticed_in_one_statement_and_where_warnings_are_turned_off() {
    for messages in ["notice", "error"] {
        let pair = Pair::new();
        pair.primary.set("client_min_messages", messages);
        pair.primary.wait_for_any_of(&[&pair.standby]);
        let mut store = open(&pair.url, PATIENT);
        store.set_counter("n", 0).unwrap();
        pair.cut_off_standby();
        let call = spawn(&store, |store| store.next("n").unwrap());
        cancel_wait(&pair.primary);
        pair.primary.wait_for("SELECT value = 1 FROM tallymark.counters WHERE name = 'n'");
        assert_waits_for_standby(&pair.primary, &[&call]);
        pair.standby.follow(&pair.primary);
        assert_eq!((call.join().unwrap(), store.counter("n").unwrap()), (1, Some(1)));
    }
}

#[test]
fn a_repeat_in_a_callers_transaction_makes_its_commit_wait_for_the_standby() {
    let pair = Pair::new();
    pair.primary.wait_for_any_of(&[&pair.standby]);
    open(&pair.url, PATIENT).init("s", 5, false).unwrap();
    pair.cut_off_standby();
    let change = |is_hold: bool| {
        let mut caller = Caller::begin(&pair.primary);
        caller.run("SET synchronous_commit = local");
        thread::spawn(move || {
            match is_hold {
                true => _ = caller.store().create_hold("h", &[("s", 1)], None).unwrap(),
                false => _ = caller.store().with_key("k").next("n").unwrap(),
            }
            caller.commit();
        })
    };
    for is_hold in [false, true, false, true] {
        let call = change(is_hold);
        assert_waits_for_standby(&pair.primary, &[&call]);
        cancel_wait(&pair.primary);
        call.join().unwrap();
    }
}

#[test]
fn a_cancelled_wait_that_is_never_confirmed_is_unknown_and_its_loss_is_no_rollback() {
    let mut pair = Pair::new();
    pair.primary.wait_for_any_of(&[&pair.standby]);
    let [mut store, mut other] =
        [(); 2].map(|()| open(&pair.url, "timeout=700ms&lock_timeout=700ms"));
    pair.cut_off_standby();
    let first = spawn(&store, |store| store.with_key("k").next("n"));
    cancel_wait(&pair.primary);
    assert_eq!(kind(first.join().unwrap()), ErrorKind::OutcomeUnknown);
    let repeat = kind(other.with_key("k").next("n"));
    assert!(matches!(repeat, ErrorKind::OutcomeUnknown | ErrorKind::Unavailable), "{repeat:?}");

    pair.fail_over();
    assert_eq!([store.next("n").unwrap(), other.with_key("k").next("n").unwrap()], [1, 2]);
}
