//! `tallymark gateway`, with a real server.

use std::{
    fs,
    process::{Child, Stdio},
    thread,
    time::Duration,
};

use tallymark::{CounterStore, Sqlite, Store};
use tallymark_redis_rig::wait_until;

use crate::{server::rig::Serving, support::Home};

const OWN: &str = "--credential ferry.cred --store sqlite:ferry.db";

/// Killed when dropped.
struct Syncing(Child);

impl Drop for Syncing {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

/// The default store has 100 tickets, of which a ferry is to have 20.
fn shop() -> Home {
    let home = Home::on_sqlite();
    home.out(
        "tallymark stock init tickets 100 && tallymark device add ferry -o ferry.cred &&
         tallymark device allot ferry tickets=20",
    );
    home
}

fn keep_syncing(home: &Home, url: &str) -> Syncing {
    let script =
        format!("exec tallymark gateway sync {OWN} --server '{url}' --every 5ms >> out 2>> log");
    Syncing(home.command(&script).stdin(Stdio::null()).spawn().unwrap())
}

fn by_hand(home: &Home, own: &str) -> crate::support::Ran {
    home.sh(&format!(
        "tallymark gateway report {own} > report && tallymark device answer < report > answer &&
         tallymark gateway accept {own} < answer"
    ))
}

fn ferry(home: &Home) -> Store {
    Sqlite::new(home.path("ferry.db")).open().unwrap()
}

fn available(store: &mut Store) -> u64 {
    store.stock("tickets").unwrap().unwrap_or_default().available()
}

fn in_shop(home: &Home) -> [u64; 3] {
    let stock = home.json("tallymark stock show tickets --json");
    ["available", "reserved", "completed"].map(|figure| stock[figure].as_u64().unwrap())
}

fn sell(home: &Home, units: u64) {
    let on_ferry = |op| format!("tallymark stock {op} tickets {units} --store sqlite:ferry.db");
    home.out(&["reserve", "complete"].map(on_ferry).join(" && "));
}

#[test]
fn one_sync_leaves_both_sides_agreed() {
    let home = shop();
    let server = Serving::start(&home, "--token secret-of-the-shop");
    let sync = format!("tallymark gateway sync {OWN} --server {}", server.url);
    let lent =
        "tickets available=20 received=20 withdrawn=0 granted=20 sold=0 returned=0 level=20\n";
    assert_eq!([home.out(&sync), home.out(&sync)], [lent, ""]);
    home.sh("tallymark stock restock tickets 1 --store sqlite:ferry.db")
        .failed(3, "lent by a server");

    sell(&home, 3);
    home.out("tallymark device allot ferry tickets=5");
    let change = home.json(&format!("{sync} --json"));
    assert!(change["withdrawn"] == 12 && change["available"] == 5, "{change}");
    assert_eq!(in_shop(&home), [92, 5, 3]);

    home.out("tallymark device revoke ferry");
    home.sh(&format!("{sync} --every 5ms")).failed(3, "revoked");
}

#[test]
fn messages_go_through_files_and_bad_input_changes_nothing() {
    let home = shop();
    assert!(by_hand(&home, OWN).stdout.contains("received=20"));
    home.out("tallymark device allot ferry tickets=5 && tallymark device answer < report > answer");
    let accept = format!("tallymark gateway accept {OWN}");
    let with = |store| format!("tallymark gateway report --credential ferry.cred --store {store}");
    for (script, what) in [
        (format!("{accept} < report"), "wrong kind"),
        (format!("{accept} < /dev/null"), "too short"),
        (format!("{accept} < /dev/zero"), "at most 60000"),
        (format!("{} < answer", accept.replace("ferry.db", "typo.db")), "no store at"),
        (accept.replace("ferry.cred", "answer"), "cannot read the credential"),
        ("tallymark gateway report --credential ferry.cred".into(), "the store that lends"),
        (with("file:files"), "cannot be a gateway"),
        (with("http://127.0.0.1:1"), "cannot be a gateway"),
        (format!("tallymark gateway sync {OWN} --server http://127.0.0.1:1 --every 0s"), "above 0"),
        (format!("tallymark gateway sync {OWN} --server shop"), "http"),
    ] {
        assert_eq!(home.sh(&script).failed(2, what).stdout, "", "{script}");
    }
    for command in [with("sqlite:new.db"), accept.clone()] {
        let on_a_terminal = home.sh(&format!("script -qec '{command}' /dev/null"));
        assert!(on_a_terminal.status == Some(2) && on_a_terminal.stdout.contains("is binary"));
    }
    assert!(!home.path("new.db").exists() && available(&mut ferry(&home)) == 20);

    let ran = home.sh(&format!("{accept} < answer"));
    assert!(ran.stdout.contains("withdrawn=15") && ran.stderr.contains("next report"), "{ran:?}");
}

#[test]
fn a_first_sync_can_be_one_pipeline() {
    let printed = shop().out(&format!(
        "(sleep 0.3; tallymark gateway report {OWN}) | tallymark device answer |
         tallymark gateway accept {OWN}"
    ));
    assert!(printed.contains("received=20"), "{printed}");
}

#[test]
fn each_kind_of_bad_message_is_refused_with_its_reason_and_changes_nothing() {
    let home = shop();
    let server = Serving::start(&home, "");
    let stolen = "--credential stolen.cred --store sqlite:stolen.db";
    home.out(
        "tallymark device add stolen -o stolen.cred && tallymark device allot stolen tickets=9",
    );
    for (own, name) in [(stolen, "stolen"), (&OWN.replace("ferry.db", "wiped.db"), "wiped")] {
        assert_eq!(by_hand(&home, own).status, Some(0));
        home.out(&format!("mv report {name}.report && mv answer {name}.answer"));
    }
    home.out("tallymark device revoke stolen && tallymark device allot ferry tickets=30");
    assert!(by_hand(&home, OWN).stdout.contains("received=10"));
    // Either message would change the books, if it were taken.
    sell(&home, 3);
    home.out(&format!(
        "tallymark gateway report {OWN} > report && tallymark device allot ferry tickets=50 &&
         tallymark device answer < report > answer"
    ));
    sell(&home, 2);
    home.out(&format!("tallymark gateway report {OWN} > report"));

    let books = || {
        home.out(
            "tallymark device list --json && tallymark journal &&
             tallymark stock list --store sqlite:ferry.db && tallymark journal --store sqlite:ferry.db",
        )
    };
    let (before, read) = (books(), |name: &str| fs::read(home.path(name)).unwrap());
    let refuses = |command: &str, message: &[u8], status, reason| {
        fs::write(home.path("bad"), message).unwrap();
        assert_eq!(home.sh(&format!("{command} < bad")).failed(status, reason).stdout, "");
    };
    let (accept, answer) = (format!("tallymark gateway accept {OWN}"), "tallymark device answer");
    let over_http = format!("{answer} --store {}", server.url);
    for (command, good) in [(&*accept, "answer"), (answer, "report"), (&over_http, "report")] {
        let good = read(good);
        let flipped =
            |at: usize, bits: u8| [&good[..at], &[good[at] ^ bits], &good[at + 1..]].concat();
        for (message, reason) in [
            (good[..10].to_vec(), "too short"),
            (good[..good.len() - 1].to_vec(), "altered or cut short"),
            (flipped(good.len() - 17, 1), "altered or cut short"),
            ([&good, &b"\n"[..]].concat(), "altered or cut short"),
            ([&good, &[0; 60_000][..]].concat(), "at most 60000 bytes"),
            (flipped(1, 3), "version 2"),
        ] {
            refuses(command, &message, 2, reason);
        }
    }
    refuses(&accept, &read("stolen.answer"), 2, "belongs to device");
    refuses(&accept, &read("wiped.answer"), 2, "incarnation");
    for command in [answer, &over_http] {
        refuses(command, &read("stolen.report"), 3, "revoked");
        refuses(command, &read("answer"), 2, "wrong kind");
    }
    assert_eq!(books(), before);

    assert!(home.out(&format!("{accept} < answer")).contains("received=23"));
    home.out(&format!("{over_http} < report > answer"));
    assert_eq!(in_shop(&home)[2], 5);
}

#[test]
fn it_outlives_an_outage_and_tells_of_it_once() {
    let home = shop();
    let mut server = Serving::start(&home, "");
    let (mut ferry, _syncing) =
        (ferry(&home), keep_syncing(&home, &format!("{}?timeout=100ms", server.url)));
    let log = || fs::read_to_string(home.path("log")).unwrap();
    wait_until("the first answer", || available(&mut ferry) == 20);
    // A busy machine can miss so short a timeout before this.
    let told_before = log().matches("will keep trying").count();
    server.kill();
    wait_until("the warning", || {
        log().lines().last().is_some_and(|it| it.contains("will keep trying"))
    });
    sell(&home, 2);
    thread::sleep(Duration::from_millis(500));
    assert!(log().matches("will keep trying").count() <= told_before + 1, "{}", log());
    server.restart();
    wait_until("the top-up", || available(&mut ferry) == 20 && log().contains("in sync again"));
    assert_eq!(in_shop(&home), [78, 20, 2]);
}

#[test]
fn every_ticket_is_sold_once_through_kill_9_of_either_side() {
    let home = shop();
    let (mut server, mut ferry, mut sold) = (Serving::start(&home, ""), ferry(&home), 0);
    let mut sell_one = || {
        let has_one =
            available(&mut ferry) > 0 && ferry.reserve("tickets", 1).is_ok_and(|it| it > 0);
        has_one.then(|| ferry.complete("tickets", 1).unwrap()).map_or(0, |_| 1)
    };
    for round in 0..25 {
        home.out(&format!("tallymark device allot ferry tickets={}", [20, 3, 9][round % 3]));
        let syncing = keep_syncing(&home, &server.url);
        for _ in 0..3 {
            thread::sleep(Duration::from_millis(round as u64 * 7 % 23));
            sold += sell_one();
        }
        if round % 6 == 5 {
            server.restart();
        }
        drop(syncing);
    }
    let _syncing = keep_syncing(&home, &server.url);
    wait_until("the last sale", || {
        sold += sell_one();
        sold >= 100
    });
    wait_until("the last report", || in_shop(&home) == [0, 0, 100]);
    assert_eq!(sell_one(), 0);
    assert_eq!(home.json("tallymark device show ferry --json")["books_differ"], false);
}
