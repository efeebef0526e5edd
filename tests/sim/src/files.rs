//! The real file store, on a disk that tears its writes and flips its bits.

use std::{fs, path::PathBuf};

use tallymark_core::CounterStore;
use tallymark_file::FileStore;

use crate::{
    Sabotage, Tally,
    checker::{Verdict, require},
};

const STEPS: u32 = 1000;
const UNITS: u64 = 1_000_000;
/// A file has two copies of its record, of this length each.
const SECTOR: usize = 512;

/// A counter or a stock, whose figure rises by one at each change.
struct Record {
    path: PathBuf,
    change: fn(&mut FileStore),
    read: fn(&mut FileStore) -> Result<u64, tallymark_std::Error>,
    figure: u64,
    /// The file as it was when that figure was written in full.
    whole: Vec<u8>,
}

/// Runs one world of files. The same seed gives the same run.
pub fn run_files(seed: u64, sabotage: Option<Sabotage>) -> Result<Tally, String> {
    let (mut random, folder) = (fastrand::Rng::with_seed(seed), tempfile::tempdir().unwrap());
    let open = || FileStore::open(&folder).unwrap().without_sync();
    let (mut store, mut tally) = (open(), Tally::default());
    store.set_counter("n", 0).and(store.init("s", UNITS, false)).unwrap();
    let record = |extension: &str, change, read| {
        let mut paths = fs::read_dir(&folder).unwrap().map(|it| it.unwrap().path());
        let path = paths.find(|path| path.extension().is_some_and(|it| it == extension)).unwrap();
        Record { whole: fs::read(&path).unwrap(), path, change, read, figure: 0 }
    };
    let mut records = [
        record(
            "counter",
            |store| _ = store.next("n").unwrap(),
            |store| Ok(store.counter("n")?.unwrap().cast_unsigned()),
        ),
        record(
            "stock",
            |store| _ = store.reserve("s", 1).unwrap(),
            |store| Ok(UNITS - store.stock("s")?.unwrap().available()),
        ),
    ];
    for step in 0..STEPS {
        let record = &mut records[random.usize(..2)];
        let before = fs::read(&record.path).unwrap();
        (record.change)(&mut store);
        let after = fs::read(&record.path).unwrap();
        let is_acknowledged = random.bool();
        let disk = match is_acknowledged {
            true if sabotage == Some(Sabotage::LoseTheWrite) => before,
            true if random.bool() => flipped(&after, &mut random),
            true => after.clone(),
            // A file that a fault has spoiled is first made whole, in a write of its own.
            false if before != record.whole && random.bool() => {
                torn(&before, &record.whole, &mut random)
            }
            false => torn(&record.whole, &after, &mut random),
        };
        tally.power_cuts += u64::from(!is_acknowledged);
        tally.faults += u64::from(!is_acknowledged || disk != after);
        fs::write(&record.path, disk).unwrap();
        store = open();
        let checked = record.check(&mut store, after, is_acknowledged);
        checked.map_err(|why| format!("seed {seed}, step {step} of the files: {why}"))?;
    }
    Ok(tally)
}

impl Record {
    fn check(&mut self, store: &mut FileStore, after: Vec<u8>, is_acknowledged: bool) -> Verdict {
        let (old, found) = (self.figure, (self.read)(store).map_err(|error| error.to_string())?);
        if found == old + 1 {
            (self.figure, self.whole) = (found, after);
            return Ok(());
        }
        require(found == old && !is_acknowledged, || format!("{} was lost: {found}", old + 1))
    }
}

/// One sector is cut short or filled with noise, and the other is from before or after the write.
fn torn(old: &[u8], new: &[u8], random: &mut fastrand::Rng) -> Vec<u8> {
    let (front, back) = if random.bool() { (new, old) } else { (old, new) };
    // Past its text a copy has only spaces.
    let cut = random.usize(..2) * SECTOR + (random.usize(..=SECTOR) >> random.u8(..4));
    let mut disk = [&front[..cut], &back[cut..]].concat();
    let sector = cut..cut.next_multiple_of(SECTOR);
    if old[sector.clone()] != new[sector.clone()] && random.u8(..4) == 0 {
        random.fill(&mut disk[sector]);
    }
    disk
}

fn flipped(file: &[u8], random: &mut fastrand::Rng) -> Vec<u8> {
    let mut disk = file.to_vec();
    disk[random.usize(..file.len())] ^= 1 << random.u8(..8);
    disk
}
