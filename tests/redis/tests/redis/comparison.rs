//! The script beside the core's rules, on one stopped clock: answers, records and the journal's lines.

use std::{
    collections::BTreeSet,
    ops::ControlFlow::Continue,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Duration,
};

use fastrand::Rng;
use tallymark::{
    CounterOp, Day, Entry, HoldOp, InMemory, JournalEntry, JournalKeep, JournalQuery, Op, Request,
    Stock, StockOp, Store, Transaction, UnixMillis, backend::Backend,
};
use tallymark_redis_rig::Server;

use crate::{members, open};

const STOCKS: [&str; 4] =
    ["a", "a b", " é;", "with a name that is longer than two words of 8 bytes"];
const HOLDS: [&str; 8] = ["a", "h1", "h2", "h3", "h4", "h5", "h6", "h 7"];
const PATTERNS: [&str; 4] = ["{N}", "é{YY}{MM}-{N:3}1", "{{0{N:19}}}{DD}", "-{N:1}-"];
/// An hour before a new year, in UTC.
const START_MS: u64 = 1_830_294_000_000;

/// What the history must have, for it to prove much.
const SEEN: [&str; 13] = [
    "AlreadyApplied",
    "BelowCompleted",
    "CompletedOtherwise",
    "Expired",
    "KeyReused",
    "OtherItems",
    "Overflow",
    "StaleRevision",
    "TooFewAvailable",
    "UnknownTimeZone",
    "TransactionKey {",
    "first_items: Some(",
    "last_items: Some(",
];

/// The parts of one request, which it borrows.
struct Draw {
    kind: u32,
    number: u64,
    items: Vec<(&'static str, u64)>,
    name: usize,
    note: Option<&'static str>,
}

impl Draw {
    fn new(rng: &mut Rng) -> Self {
        let units = |rng: &mut Rng| match rng.u32(..30) {
            0 => 1 << 40 | rng.u64(..3),
            1 => 0,
            _ => rng.u64(1..4),
        };
        let first = rng.usize(..2);
        let items = (first..=first + rng.usize(..3)).map(|at| (STOCKS[at], units(rng))).collect();
        let note = [None, None, None, Some(""), Some(" a; note ")][rng.usize(..5)];
        Self { kind: rng.u32(..40), number: rng.u64(..12), items, name: rng.usize(..8), note }
    }

    fn request(&self) -> Request<'_> {
        use StockOp::*;
        let Self { kind, number: n, ref items, name, note } = *self;
        let ttl = Duration::from_secs(600 * (n + 1));
        let hold = |op| Request::hold(HOLDS[name], op);
        let mut request = match kind {
            0..2 => {
                let ops = [
                    CounterOp::Get,
                    CounterOp::Delete,
                    CounterOp::Set(-20),
                    CounterOp::Create(3),
                    CounterOp::Next { step: -2, last_used: None },
                    CounterOp::Set(i64::MAX),
                ];
                Request::counter(["{N}", "a"][name % 2], ops[n as usize / 2])
            }
            2..6 => {
                let zones = ["Asia/Kathmandu", "Pacific/Pago_Pago", "Nowhere"].map(Day::TodayIn);
                let days = [Day::Today, Day::On("2001-02-03".parse().unwrap())];
                Request::number(PATTERNS[name % 4], [&days[..], &zones].concat()[n as usize % 5])
            }
            6..9 => Request::stock(
                STOCKS[name % 4],
                [Init(n), Restock(n), Restock(n << 37)][kind as usize - 6],
            ),
            9..14 => {
                let figures = Stock::new(5, 1, 2).unwrap();
                let ops = [
                    Get,
                    Reserve(2),
                    ReservePartial(3),
                    Complete(1),
                    Release(1),
                    Withdraw(2),
                    Count(9),
                    Count(4),
                    Delete,
                    Reset(7),
                    Set(figures),
                    Create(figures),
                ];
                Request::stock(STOCKS[name % 4], ops[n as usize])
            }
            14..22 => hold(HoldOp::Create { items, ttl: Some(ttl).filter(|_| n > 0) }),
            22..28 => {
                hold(HoldOp::Change { items, revision: Some(n as u32 / 2).filter(|&it| it < 3) })
            }
            28..32 => hold(HoldOp::CompleteSoFar(&items[..1])),
            32..36 => hold(HoldOp::CompletePart(&items[items.len() - 1..])),
            36 => hold(HoldOp::Complete),
            37 => hold(HoldOp::Release),
            38 => hold(HoldOp::Extend(ttl)),
            _ => hold(HoldOp::Get),
        };
        (request.note, request.token_name) = (note, Some("till").filter(|_| n == 5));
        request
    }
}

fn entries(store: &Store) -> Vec<Entry> {
    let mut entries = Vec::new();
    let listed = Backend::snapshot(store, &mut |entry| {
        entries.push(entry);
        Continue(())
    });
    listed.unwrap();
    entries
}

fn lines(store: &Store, query: &JournalQuery) -> Vec<String> {
    store.journal(query).unwrap().entries.iter().map(JournalEntry::to_line).collect()
}

/// Sends the same to both, and gives the answer as text.
fn on_both(
    stores: &[Store; 2],
    what: &impl std::fmt::Debug,
    send: impl Fn(&Store) -> String,
) -> String {
    let [found, expected] = stores.each_ref().map(send);
    assert_eq!(found, expected, "{what:?}");
    found
}

/// Restores each hold and request key under another name, which is perhaps in use.
fn restore_copies(stores: &[Store; 2], rng: &mut Rng) {
    for entry in entries(&stores[1]) {
        let (name, record) = (HOLDS[rng.usize(..8)], entry.clone().into_hold());
        let items = Vec::from_iter(record.iter().flat_map(|it| &it.items).map(|it| it.borrowed()));
        let op = match (&entry, &record) {
            (_, Some(it)) => Op::Hold(HoldOp::restore(it.hold, &items, it.details.borrowed())),
            (Entry::Key { record, .. }, _) => Op::RestoreKey(*record),
            (Entry::TransactionKey { record, outcomes, .. }, _) => {
                Op::RestoreTransactionKey(*record, outcomes)
            }
            _ => continue,
        };
        let requests = [Request::new(name, op), Request::new(name, Op::GetKey)];
        on_both(stores, &requests, |store| format!("{:?}", store.batch(&requests)));
    }
}

#[test]
fn every_answer_record_and_line_is_the_cores() {
    let (server, now) = (Server::with_clock(), Arc::new(AtomicU64::new(START_MS)));
    server.set_clock(0, START_MS as i64);
    let clock = now.clone();
    let core = InMemory::new().clock(move || UnixMillis(clock.load(Relaxed))).open().unwrap();
    let (stores, mut rng, mut seen) =
        ([open(&server.url()), core], Rng::with_seed(16), BTreeSet::new());
    for store in &stores {
        store.keep_journal(JournalKeep::Count(300)).unwrap();
        store.set_retention(Some(Duration::from_secs(1800))).unwrap();
    }
    for round in 1..=6000 {
        let draws = Vec::from_iter((0..rng.usize(1..4)).map(|_| Draw::new(&mut rng)));
        let mut requests = Vec::from_iter(draws.iter().map(Draw::request));
        let (key, is_transaction) = (HOLDS.get(rng.usize(..24)).copied(), rng.u32(..3) == 0);
        requests[0].key = key.filter(|_| !is_transaction);
        let mut whole = Transaction::new(&requests).with_note(["", "of all"][round % 2]);
        (whole.key, whole.token_name) = (key, Some("shop").filter(|_| round % 3 == 0));
        for _ in 0..rng.u32(1..3) {
            let answer = on_both(&stores, &(is_transaction, whole), |store| match is_transaction {
                true => format!("{:?}", store.transaction(whole)),
                false => format!("{:?}", store.batch(&requests)),
            });
            seen.extend(SEEN.into_iter().filter(|it| answer.contains(it)));
        }
        if round % 10 == 0 {
            let records = on_both(&stores, &round, |store| format!("{:?}", entries(store)));
            seen.extend(SEEN.into_iter().filter(|it| records.contains(it)));
            let query = JournalQuery::new();
            for query in [query.clone().name(STOCKS[round / 10 % 4]).last(7), query] {
                on_both(&stores, &query, |store| lines(store, &query).join("\n"));
            }
        }
        if round % 20 == 0 {
            let later = rng.u64(1..1_500_000);
            server.set_clock(0, (now.fetch_add(later, Relaxed) + later) as i64);
        }
        if round % 110 == 0 {
            restore_copies(&stores, &mut rng);
        }
    }
    assert_eq!(seen, BTreeSet::from(SEEN));

    for key in HOLDS {
        let _ = stores[0].batch(&[Request::hold(key, HoldOp::Release)]).unwrap();
    }
    assert_eq!(['e', 'u', 'j'].map(|kind| members(&server, kind)), [0, 0, 300]);
}
