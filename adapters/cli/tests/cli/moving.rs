//! `move`.

use std::{
    collections::HashSet,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    thread,
    time::Duration,
};

use tallymark::{
    CounterStore, Error, ErrorKind, HoldState, HoldStore, InMemory, Store, SuspendReason,
    SystemClock, UnixMillis,
};
use tallymark_redis_rig::{Server as Redis, wait_until};
use tallymark_transfer::{Event, Stage, move_store};

use crate::{
    backup::{SAME_AS_SHOP, shop},
    server::rig::Serving,
    support::Home,
};

/// `state URL` prints `empty`, `open` or `suspended`, and changes nothing.
const STATE: &str = r#"state() {
    tallymark stock reserve absent 1 --store "$1" 2> /dev/null
    case $? in
        3) test -z "$(tallymark counter list --store "$1")" && echo empty || echo open;;
        1) echo suspended;;
    esac
}"#;

/// Kills a move at its first call of `syscall`, another `step` calls later, and so on. `NTH` in a URL
/// is that number. `fill` and `check` are scripts, for the old store and the new.
fn kill_at_each(
    home: &Home,
    (syscall, step): (&str, usize),
    [from, to]: [&str; 2],
    [fill, check]: [&str; 2],
) {
    let mut seen = Vec::<String>::new();
    for nth in (1..).step_by(step) {
        let [from, to] = [from, to].map(|url| url.replace("NTH", &format!("{syscall}{nth}")));
        let script = format!(
            "{STATE}; export TALLYMARK_STORE='{from}'; to='{to}'; {{ {fill}; }} > /dev/null || exit
            strace -o /dev/null -e inject={syscall}:signal=KILL:when={nth} tallymark move --to $to > /dev/null
            echo $? $(state $TALLYMARK_STORE) $(state $to)
            tallymark move --to $to > /dev/null || exit
            test $(state $TALLYMARK_STORE)-$(state $to) = suspended-open && TALLYMARK_STORE=$to && {check}"
        );
        seen.push(home.out(&script).trim().into());
        if seen.last().is_some_and(|state| !state.starts_with("137 ")) {
            break;
        }
    }
    seen.dedup();
    let steps = ["137 open suspended", "137 suspended suspended", "137 suspended open"];
    let allowed = [&["137 open empty"], &steps[..], &["0 suspended open"]].concat();
    let places = seen.iter().map(|state| allowed.iter().position(|it| it == state));
    assert!(places.clone().is_sorted() && places.clone().all(|it| it.is_some()), "{seen:?}");
    assert!(seen.contains(&steps[1].into()) && seen.contains(&allowed[4].into()), "{seen:?}");
}

const FILL: &str = "tallymark restore shop.backup && tallymark resume";

#[test]
fn a_move_between_sqlite_files_that_is_killed_at_any_commit_is_finished_by_the_next() {
    let copy = "cp .local/share/tallymark/store.db ${TALLYMARK_STORE#sqlite:}";
    kill_at_each(
        &shop(),
        ("fsync", 1),
        ["sqlite:NTH.db", "sqlite:new-NTH.db"],
        [copy, SAME_AS_SHOP],
    );
}

#[test]
fn a_move_within_redis_that_is_killed_after_any_change_is_finished_by_the_next() {
    let redis = Redis::start("");
    let urls = ["NTH", "new-NTH"].map(|group| format!("{}?group={group}", redis.url()));
    // Each change follows two commands or more that change nothing, so no state is passed over.
    kill_at_each(&shop(), ("sendto", 3), [&urls[0], &urls[1]], [FILL, SAME_AS_SHOP]);
}

#[test]
fn a_move_between_folders_that_is_killed_at_any_sync_is_finished_by_the_next() {
    let fill = "tallymark counter set n 41 && tallymark stock init s 3";
    let check = "test $(tallymark counter next n)-$(tallymark stock reserve s 3) = 42-3";
    kill_at_each(&Home::new(), ("fdatasync", 1), ["file:NTH", "file:new-NTH"], [fill, check]);
}

/// Takes an invoice number and sells a seat, in calls that are safe to repeat.
fn sell(store: &mut Store, order: &str) -> Result<i64, Error> {
    let invoice = store.with_key(order).next("invoice")?;
    store.create_hold(order, &[("seats", 1)], Some(Duration::from_secs(600)))?;
    Ok(store.complete_hold(order).map(|_| invoice)?)
}

#[test]
fn a_move_under_load_repeats_and_loses_nothing() {
    let (home, redis) = (Home::on_sqlite(), Redis::start(""));
    let sqlite = |name| format!("sqlite:{}", home.path(name).display());
    let server = Serving::start(&home, "--store sqlite:first.db");
    let urls = [server.url.clone(), redis.url(), sqlite("last.db")];
    home.out("tallymark stock init seats 1000000 --store sqlite:first.db");
    let (sold, limit) = (AtomicU64::new(0), AtomicU64::new(u64::MAX));
    let shopper = |name: usize| {
        let (mut stores, mut at) = (urls.each_ref().map(|url| tallymark::open(url).unwrap()), 0);
        let sell_anywhere = |order| loop {
            match sell(&mut stores[at], &format!("{name}/{order}")) {
                Ok(invoice) => break (sold.fetch_add(1, Relaxed), invoice).1,
                Err(error) => assert_eq!(error.kind(), ErrorKind::Suspended, "{error}"),
            }
            at += usize::from(stores[at].status().unwrap().has(SuspendReason::Moved));
            thread::sleep(Duration::from_millis(2));
        };
        Vec::from_iter(
            (0..).take_while(|_| sold.load(Relaxed) < limit.load(Relaxed)).map(sell_anywhere),
        )
    };
    let ids = |url: &str| home.sh(&format!("tallymark id -n 100 --lease {url} --json"));
    let (mut invoices, moves) = thread::scope(|scope| {
        let shoppers = [0, 1, 2].map(|name| scope.spawn(move || shopper(name)));
        let moves = [0, 1].map(|at| {
            let before = (sold.load(Relaxed), ids(&urls[at]));
            wait_until("sales", || sold.load(Relaxed) > before.0 + 30);
            let moved =
                home.sh(&format!("tallymark move --store {} --to {}", urls[at], urls[at + 1]));
            (before.1, moved)
        });
        limit.store(sold.load(Relaxed) + 30, Relaxed);
        (shoppers.map(|it| it.join().unwrap()).concat(), moves)
    });
    invoices.sort_unstable();
    assert!(invoices.iter().copied().eq(1..=invoices.len() as i64), "{invoices:?}");
    let seats = tallymark::open(&urls[2]).unwrap().stock("seats").unwrap().unwrap();
    assert_eq!((seats.completed(), seats.reserved()), (invoices.len() as u64, 0));

    let leased = moves.iter().flat_map(|(ids, _)| ids.stdout.lines());
    assert_eq!(HashSet::<&str>::from_iter(leased).len(), 200, "{moves:?}");
    for old in &urls[..2] {
        home.sh(&format!("tallymark counter set invoice 1 --store {old}")).failed(1, "(moved)");
        ids(old).failed(1, "moved");
    }
}

#[test]
fn a_target_that_will_not_do_is_refused_and_both_stores_stay_open() {
    let (home, redis) = (shop(), Redis::start(""));
    home.out(&format!(
        "set -e; ln -s .local/share/tallymark/store.db link.db; tallymark redis init {0}
        tallymark counter next n --store sqlite:used.db; tallymark export --pool > pool
        tallymark import pool --store sqlite:owners.db",
        redis.url()
    ));
    let alias = format!("{}/0?timeout=9s", redis.url());
    for (arguments, status, why) in [
        ("--to sqlite:link.db", 3, "this very store"),
        (&format!("--store {} --to '{alias}'", redis.url()), 3, "is this very store;"),
        ("--to sqlite:used.db", 3, "not empty"),
        ("--to sqlite:owners.db", 3, "permanent worker ids"),
        ("--to file:files", 2, "holds and request keys"),
        ("--store sqlite:owners.db --to file:files", 2, "pool of worker ids"),
        ("--store sqlite:mistyped.db --to sqlite:new.db", 3, "is empty"),
        ("--to new.db", 2, "sqlite:FILE"),
    ] {
        home.sh(&format!("tallymark move {arguments}")).failed(status, why);
    }
    assert!(["files", "mistyped.db", "new.db"].iter().all(|name| !home.path(name).exists()));
    for store in ["", "sqlite:used.db", "sqlite:owners.db", &redis.url()] {
        home.out(&format!("TALLYMARK_STORE={store} tallymark counter next n"));
    }
}

#[test]
fn a_finished_move_copies_nothing_again_and_has_no_second_target() {
    let home = shop();
    assert!(
        home.out("tallymark move --to sqlite:new.db").starts_with("entries=38 pool=true journal=")
    );
    home.out("tallymark counter delete n --store sqlite:new.db");
    home.sh("tallymark move --to sqlite:new.db").failed(0, "finished already");
    home.sh("tallymark counter get n --store sqlite:new.db").failed(3, "");
    home.sh("tallymark move --to sqlite:other.db").failed(3, "new.db already");
    home.sh("tallymark move --store sqlite:new.db --to sqlite:.local/share/tallymark/store.db")
        .failed(3, "has itself moved");
    home.out("rm new.db*");
    home.sh("tallymark move --to sqlite:new.db").failed(3, "that move's mark");
}

/// Runs `disturb` when the move first begins this stage.
fn move_and(from: &Store, to: &Store, stage: Stage, disturb: impl FnOnce()) -> Result<u64, Error> {
    let mut disturb = Some(disturb);
    let on_event = |event| {
        if matches!(event, Event::Started(now, _) if now == stage)
            && let Some(disturb) = disturb.take()
        {
            disturb();
        }
    };
    move_store(from, to, on_event).map(|report| report.entries)
}

fn in_memory() -> Store {
    InMemory::new().open().unwrap()
}

#[test]
fn a_source_that_is_resumed_by_force_keeps_its_stale_copy_closed() {
    for changes in [true, false] {
        let (mut old, mut new) = (in_memory(), in_memory());
        old.next("n").unwrap();
        let resume = || {
            old.resume(true).unwrap();
            changes.then(|| old.clone().next("n").unwrap());
        };
        let first = move_and(&old, &new, Stage::Comparing, resume).unwrap_err();
        let again = move_store(&old, &new, |_| {}).unwrap_err();
        assert_eq!([first.kind(), again.kind()], [ErrorKind::Refused; 2]);
        assert!(old.next("n").is_ok() && new.next("n").is_err());
        assert_eq!(move_store(&old, &in_memory(), |_| {}).unwrap().entries, 1);
    }
}

#[test]
fn a_target_that_someone_else_writes_to_stays_closed() {
    for name in ["m", "n", "o"] {
        let (mut old, mut new) = (in_memory(), in_memory());
        old.set_counter("n", 41).unwrap();
        let add = [tallymark::Request::counter(name, tallymark::CounterOp::Create(7))];
        let repair = || assert!(new.batch(&add).unwrap()[0].is_ok());
        let error = move_and(&old, &new, Stage::Writing, repair).unwrap_err();
        assert!(error.to_string().contains(&format!("counter {name:?}")), "{error}");
        assert!(old.next("n").is_err() && new.next("n").is_err());
    }
}

#[test]
fn a_run_that_another_overtakes_writes_nothing_to_the_open_store() {
    for stage in [Stage::Writing, Stage::Comparing] {
        let (mut old, mut new) = (in_memory(), in_memory());
        old.next("n").unwrap();
        let overtake = || {
            move_store(&old, &new, |_| {}).unwrap();
            new.clone().delete_counter("n").unwrap();
        };
        assert_eq!(move_and(&old, &new, stage, overtake).unwrap(), 0);
        assert_eq!(new.counter("n").unwrap(), None);
        let journal = new.journal(&tallymark::JournalQuery::new()).unwrap().entries;
        assert!(journal.iter().map(|it| it.op).eq(["counter_next", "counter_delete"]));
    }
}

#[test]
fn a_store_without_a_pool_moves_through_a_server() {
    let home = Home::new();
    let server = Serving::start(&home, "--store sqlite:served.db");
    let script = "set -e; tallymark counter set n 41; tallymark move --to $0; tallymark counter next n --store $0";
    assert_eq!(home.out(&script.replace("$0", &server.url)), "entries=1 pool=false\n42\n");
}

#[test]
fn a_target_takes_over_the_other_reasons_of_its_source() {
    let (mut old, new) = (in_memory(), in_memory());
    old.next("n").unwrap();
    let suspend = |status: &mut tallymark::StoreStatus| {
        status.suspend(SuspendReason::RolledBack, "");
        Ok(())
    };
    old.update_status(suspend).unwrap();
    move_store(&old, &new, |_| {}).unwrap();
    assert!(new.status().unwrap().reasons().eq([SuspendReason::RolledBack]));
}

#[test]
fn holds_and_keys_may_fall_due_during_a_move_but_not_by_a_wrong_clock() {
    static AHEAD_MS: AtomicU64 = AtomicU64::new(0);
    const HOUR_MS: u64 = 3_600_000;
    let store = |skew_ms| {
        let clock = move || UnixMillis(SystemClock::read().0 + AHEAD_MS.load(Relaxed) + skew_ms);
        InMemory::new().retention(Duration::from_millis(HOUR_MS)).clock(clock).open().unwrap()
    };
    let shop = || {
        let mut old = store(0);
        old.init("seats", 3, false).unwrap();
        sell(&mut old, "paid").unwrap();
        old.create_hold("open", &[("seats", 2)], Some(Duration::from_secs(600))).unwrap();
        old
    };
    for stage in [Stage::Writing, Stage::Comparing] {
        let (old, mut new) = (shop(), store(0));
        let wait = || _ = AHEAD_MS.fetch_add(2 * HOUR_MS, Relaxed);
        assert_eq!(move_and(&old, &new, stage, wait).unwrap(), 3);
        assert_eq!(new.hold("open").unwrap().unwrap().state(), HoldState::Expired);
        assert_eq!(new.stock("seats").unwrap(), tallymark::Stock::new(2, 0, 1).ok());
    }
    let error = move_store(&shop(), &store(2 * HOUR_MS), |_| {}).unwrap_err();
    assert!(error.to_string().contains("clocks differ"), "{error}");
}
