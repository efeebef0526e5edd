//! Ids taken flat out, while another process writes heavily to the same disk.

use std::{
    fs::File,
    io::{self, Write},
    os::unix::fs::FileExt,
    path::Path,
    process::{Command, Stdio},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use crate::{
    report::{Target, row},
    sustained::{CAP_PER_LANE, Run, flat_out},
};

pub const WRITER: &str = "--write-heavily";

const SECONDS: f64 = 12.0;
const MEGABYTES_A_SYNC: u64 = 256;

pub fn run(scratch: &Path) {
    let mut writer = Command::new(std::env::current_exe().unwrap());
    writer.arg(WRITER).arg(scratch.join("heavy")).stdin(Stdio::piped());
    let mut writer = writer.spawn().unwrap();

    let (Run { longest_wait, .. }, slowest) = beside_syncs(scratch, 1);
    let [wait, slowest] = [longest_wait, slowest].map(|time| time.as_secs_f64() * 1e3);
    let work = "the longest wait for an id, on a busy disk";
    row(work, "ms", wait, ("the slowest sync", slowest), Target::AtMost(0.1));

    let rate = beside_syncs(scratch, 64).0.millions_a_second;
    let cap = ("the layout's cap", CAP_PER_LANE * 64.0);
    row("sustained, 64 lanes, on a busy disk", "M/s", rate, cap, Target::AtLeast(0.99));

    drop(writer.stdin.take());
    writer.wait().unwrap();
}

/// Also gives the slowest of the small syncs that a thread makes meanwhile.
fn beside_syncs(scratch: &Path, lanes: u16) -> (Run, Duration) {
    let (mut ids, is_done) =
        (crate::builder(scratch).lanes(lanes).build().unwrap(), AtomicBool::new(false));
    let probe = || {
        let (file, mut slowest) = (File::create(scratch.join("probe")).unwrap(), Duration::ZERO);
        file.write_all_at(&[0; 512], 0).and_then(|()| file.sync_all()).unwrap();
        while !is_done.load(Relaxed) {
            thread::sleep(Duration::from_millis(50));
            let started = Instant::now();
            file.write_all_at(&[1; 512], 0).and_then(|()| file.sync_data()).unwrap();
            slowest = slowest.max(started.elapsed());
        }
        slowest
    };
    thread::scope(|scope| {
        let probing = scope.spawn(probe);
        let run = flat_out(&mut ids, SECONDS);
        is_done.store(true, Relaxed);
        (run, probing.join().unwrap())
    })
}

/// Until its standard input is closed.
pub fn write_heavily(path: &Path) {
    let reading = thread::spawn(|| io::copy(&mut io::stdin(), &mut io::sink()));
    let megabyte = vec![7; 1 << 20];
    while !reading.is_finished() {
        let mut file = File::create(path).unwrap();
        (0..MEGABYTES_A_SYNC).for_each(|_| file.write_all(&megabyte).unwrap());
        file.sync_all().unwrap();
    }
}
