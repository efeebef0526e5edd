//! `tallymark id` into a pipe, from its start to its exit.

use std::{
    fs,
    io::Read,
    path::Path,
    process::{Command, Stdio},
    time::Instant,
};

use crate::report::{Target, row};

pub fn run(scratch: &Path) {
    let (one_lane, _) = measure(scratch, 1, 4_000_000);
    let (rate, megabytes) = measure(scratch, 64, 200_000_000);
    let work = "`tallymark id`, 64 lanes, into a pipe";
    row(work, "M/s", rate, ("one lane", one_lane), Target::AtLeast(15.0));
    row("its peak memory", "MB", megabytes, ("limit", 16.0), Target::AtMost(1.0));
}

/// Millions of ids a second, and the peak resident megabytes.
fn measure(scratch: &Path, lanes: u16, count: u64) -> (f64, f64) {
    let started = Instant::now();
    let mut child = Command::new(std::env::current_exe().unwrap().with_file_name("tallymark"))
        .env_clear()
        .args(["id", "--require-scope", "host", "--lanes", &lanes.to_string()])
        .args(["-n", &count.to_string()])
        .args([Path::new("--worker-dir"), scratch, Path::new("--claim-dir"), scratch])
        .stdout(Stdio::piped())
        .spawn()
        .expect("the tallymark program, built beside this one");
    let mut output = child.stdout.take().unwrap();

    let (mut buffer, mut filled) = (vec![0; 1 << 17], 0);
    let (mut lines, mut megabytes) = (RisingLines::default(), None);
    loop {
        match output.read(&mut buffer[filled..]).unwrap() {
            0 => break,
            read => filled += read,
        }
        let checked = lines.check(&buffer[..filled]);
        buffer.copy_within(checked..filled, 0);
        filled -= checked;
        if megabytes.is_none() && lines.count > count / 20 * 19 {
            megabytes = Some(peak_megabytes(child.id()));
        }
    }
    assert!(child.wait().unwrap().success());
    assert_eq!((lines.count, filled), (count, 0));
    (count as f64 / started.elapsed().as_secs_f64() / 1e6, megabytes.unwrap())
}

/// Checks that lines of 18 or 19 digits rise, as fast as the program writes them.
#[derive(Default)]
struct RisingLines {
    count: u64,
    /// The length, the first 8 bytes and the last 16.
    last: (usize, u64, u128),
}

impl RisingLines {
    /// Returns how many bytes were whole lines.
    fn check(&mut self, bytes: &[u8]) -> usize {
        let mut rest = bytes;
        while let Some(len) = [18, 19].into_iter().find(|&len| rest.get(len) == Some(&b'\n')) {
            let (head, tail) = (rest.first_chunk().unwrap(), rest[..len].last_chunk().unwrap());
            let line = (len, u64::from_be_bytes(*head), u128::from_be_bytes(*tail));
            assert!(line > self.last, "ids did not rise");
            (self.last, self.count, rest) = (line, self.count + 1, &rest[len + 1..]);
        }
        bytes.len() - rest.len()
    }
}

pub fn peak_megabytes(pid: u32) -> f64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).expect("Linux's /proc");
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap();
    line.trim_end_matches("kB").trim().parse::<f64>().unwrap() * 1024.0 / 1e6
}
