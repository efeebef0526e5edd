//! A worker's file, as one line. No window may overlap a time that the file or an earlier window
//! has used, even after a repair.

use std::fs;

use tallymark::{Extension, Layout, UnixMillis, Window, WindowRequest, WorkerFolder};
use tallymark_file::WorkerFiles;
use tallymark_std::Warner;

use crate::support::{NOW, record};

const WORKER: u32 = 7;

pub fn check(input: &[u8]) {
    let line = input.split(|&byte| byte == b'\n').next().unwrap_or_default();
    // An owner far longer than any host's name leaves a line no room to grow, which is refused.
    if String::from_utf8_lossy(line).split_once(" owner=").is_some_and(|it| it.1.len() > 128) {
        return;
    }
    let (root, bytes) = (tempfile::tempdir().unwrap(), record(&[line, b"\n"].concat()).repeat(2));
    let path = root.path().join("tallymark/0007");
    fs::create_dir(root.path().join("tallymark")).and_then(|()| fs::write(&path, &bytes)).unwrap();
    let folder = WorkerFolder::new(Some(root.path()), Some(root.path()), Layout::IDWORKER).unwrap();
    let mut files = WorkerFiles::new(folder.clone(), Warner::new(|_| ()));
    let request = |later_ms| WindowRequest::new(Layout::IDWORKER, NOW.plus(later_ms), 2000);
    let stored = folder.list().unwrap().remove(0).state;
    folder.reported_workers().unwrap();

    let Ok(mut grant) = files.acquire_fixed(WORKER, &request(0)) else {
        return assert!(stored.is_err() && fs::read(&path).unwrap() == bytes);
    };
    assert!(grant.window.from >= stored.unwrap().window_end());
    let mut used = stretches(&String::from_utf8_lossy(line));
    for _ in 0..2 {
        assert_unused(grant.window, &used);
        let Extension::Granted(longer) = files.extend(&grant, &request(1500)).unwrap() else {
            panic!("the worker id was lost")
        };
        assert_unused(longer.window, &used);
        used.extend([grant.window, longer.window]);
        files.release(&longer, longer.window.until).unwrap();
        folder.repair(WORKER, NOW).unwrap();
        grant = files.acquire_fixed(WORKER, &request(0)).unwrap();
    }
}

fn stretches(line: &str) -> Vec<Window> {
    let field = line.split(' ').find_map(|field| field.strip_prefix("used=")).unwrap();
    let time = |text: &str| UnixMillis(text.parse().unwrap());
    let ends = field.split_terminator(',').map(|stretch| stretch.split_once('-').unwrap());
    ends.map(|(from, until)| Window { from: time(from), until: time(until) }).collect()
}

fn assert_unused(window: Window, used: &[Window]) {
    let overlaps = |other: &&Window| window.from.max(other.from) < window.until.min(other.until);
    assert_eq!(used.iter().find(overlaps), None, "{window:?}");
}
