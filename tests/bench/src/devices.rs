//! A fleet that reports its sales to one server, beside that server's synced counter.

use std::{
    io::{Read, Write},
    net::TcpStream,
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    thread,
    time::Instant,
};

use tallymark::{
    CounterStore, Store,
    devices::DeviceRegistry,
    lending::{Credential, Envelope, Report, Totals},
};

use crate::{
    callers::in_turns,
    report::{Target, quantile, row},
    server::{Running, count_on},
};

const DEVICES: u64 = 10_000;
const STOCK: &str = "tickets";
const LEVEL: u64 = 20;

/// The devices take turns. Each has sold one more unit by its next report, and is topped up again.
struct Fleet {
    credentials: Vec<Credential>,
    reports: AtomicU64,
}

pub fn run(scratch: &Path) {
    let url = format!("sqlite:{}/store.db", scratch.display());
    let mut store = tallymark::open(&url).unwrap();
    store.init(STOCK, 1 << 40, false).unwrap();
    let fleet = Arc::new(Fleet::lent_by(&store));
    let server = Running::serve(&url, &["--first"]);

    let (mut reports, mut counter) = (server.load(), server.load());
    let mut report_for_a_round = || {
        let fleet = fleet.clone();
        let (seconds, answers) = reports.round_of(move |request| fleet.next(request), |it| it[0]);
        assert!(answers.iter().all(|&kind| kind == b'A'));
        answers.len() as f64 / seconds / 1e3
    };
    // So that the server has met every device before it is timed.
    while fleet.reports.load(Relaxed) < DEVICES {
        report_for_a_round();
    }
    let [report_rate, counter_rate] =
        in_turns([&mut report_for_a_round, &mut || count_on(&mut counter, "bench")]);
    let stock = store.stock(STOCK).unwrap().unwrap();
    assert_eq!(
        (stock.completed(), stock.reserved()),
        (fleet.reports.load(Relaxed), DEVICES * LEVEL)
    );

    let peer = "HTTP, synced counter";
    let work = "10,000 devices, each report with a sale";
    row(work, "k/s", report_rate, (peer, counter_rate), Target::AtLeast(0.1));
    let [ours, theirs] = [reports, counter].map(|load| quantile(load.latencies, 0.99));
    row("its p99", "ms", ours, (peer, theirs), Target::ReportOnly);
    let work = "`/metrics`, counting those devices";
    row(work, "ms", scrape_ms(&server), ("limit", 2000.0), Target::AtMost(1.0));
    let work = "that server's peak memory";
    row(work, "MB", server.peak_megabytes(), ("limit", 64.0), Target::AtMost(1.0));
}

/// A scrape does not wait for a slow count, so it is repeated until it has the figures.
fn scrape_ms(server: &Running) -> f64 {
    let scrape = |_| {
        let (mut stream, mut text) = (TcpStream::connect(server.address()).unwrap(), String::new());
        stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
        stream.read_to_string(&mut text).unwrap();
        let mut lines = text.lines();
        lines.find_map(|it| it.strip_prefix("tallymark_lent_units{state=\"out\"} ")?.parse().ok())
    };
    let started = Instant::now();
    assert_eq!((0..30).find_map(scrape), Some(DEVICES * LEVEL));
    started.elapsed().as_secs_f64() * 1e3
}

impl Fleet {
    fn lent_by(store: &Store) -> Self {
        const THREADS: u64 = 50;
        let lend = |number: u64| {
            let (devices, serial) = (store.devices(), format!("kiosk-{number}"));
            let credential = devices.add(&serial).unwrap().credential;
            devices.allot(&serial, &[(STOCK, LEVEL)]).unwrap();
            devices.answer(report(&mut [0; 64], &credential, Totals::default())).unwrap();
            credential
        };
        let credentials = thread::scope(|scope| {
            let share = |first| (first..DEVICES).step_by(THREADS as usize).map(lend).collect();
            let threads = Vec::from_iter((0..THREADS).map(|at| scope.spawn(move || share(at))));
            threads.into_iter().flat_map(|it| -> Vec<_> { it.join().unwrap() }).collect()
        });
        Self { credentials, reports: 0.into() }
    }

    fn next(&self, request: &mut Vec<u8>) {
        let turn = self.reports.fetch_add(1, Relaxed);
        let (credential, earlier) = (&self.credentials[(turn % DEVICES) as usize], turn / DEVICES);
        let totals = Totals { granted: LEVEL + earlier, sold: earlier + 1, returned: 0 };
        let mut buffer = [0; 64];
        let report = report(&mut buffer, credential, totals);
        let head = "POST /v1/devices/sync HTTP/1.1\r\nHost: bench\r\nContent-Length:";
        write!(request, "{head} {}\r\n\r\n", report.len()).unwrap();
        request.extend(report);
    }
}

fn report<'a>(buffer: &'a mut [u8], credential: &Credential, totals: Totals) -> &'a [u8] {
    let envelope = Envelope { incarnation: u64::MAX, level_number: 0 };
    Report::write(buffer, credential, envelope, [(STOCK, totals)]).unwrap()
}
