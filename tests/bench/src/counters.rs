//! A synced counter on one name.

use std::{
    fs::{self, OpenOptions},
    io::{Read, Seek, Write},
    path::Path,
};

use tallymark::{CounterStore, FileStore};

use crate::{
    callers::{in_turns, on_threads},
    report::{Target, row},
};

pub fn run(scratch: &Path) {
    let (store, plain) = (FileStore::open(scratch).unwrap(), scratch.join("plain"));
    fs::write(&plain, format!("{:020}", 0)).unwrap();
    for (threads, work, times) in
        [(1, "synced file counter, 1 thread", 0.9), (64, "synced file counter, 64 threads", 10.0)]
    {
        let [ours, peer] = in_turns([
            &mut || {
                on_threads(&mut vec![store.clone(); threads], |store| store.next("bench").unwrap())
            },
            &mut || on_threads(&mut vec![&*plain; threads], |path| plain_next(path)),
        ]);
        row(work, "k/s", ours, ("open, `flock`, write, sync", peer), Target::AtLeast(times));
    }
}

fn plain_next(path: &Path) -> i64 {
    let mut file = OpenOptions::new().read(true).write(true).open(path).unwrap();
    fs2::FileExt::lock_exclusive(&file).unwrap();
    let mut digits = [0; 20];
    file.read_exact(&mut digits).unwrap();
    let value = str::from_utf8(&digits).unwrap().parse::<i64>().unwrap() + 1;
    file.rewind().unwrap();
    file.write_all(format!("{value:020}").as_bytes()).unwrap();
    file.sync_data().unwrap();
    value
}
