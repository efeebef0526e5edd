//! An external merge sort of a snapshot's entries.

use std::{
    cmp::Reverse,
    collections::BinaryHeap,
    env,
    fs::File,
    io::{self, BufRead, BufReader, BufWriter, Read, Seek, SeekFrom, Write},
    ops::Range,
    path::{Path, PathBuf},
    rc::Rc,
};

use crate::{
    Entry, EntryView, Error, ErrorKind,
    backend::{Table, Visit, text},
};

/// About how much memory the entries of one run take.
const RUN_BYTES: usize = 8 << 20;

/// Takes entries as fast as a store gives them, so that a slow reader holds nothing open in the
/// store. It gives them back in the order of a snapshot. All but a few megabytes wait in a temporary
/// file, which has no name and so outlasts no crash.
#[derive(Debug, Default)]
pub struct SnapshotSpool {
    entries: Vec<Entry>,
    bytes: usize,
    file: Option<File>,
    /// The parts of the file, each of which is sorted.
    runs: Vec<Range<u64>>,
    spare_folder: Option<PathBuf>,
}

impl SnapshotSpool {
    /// Its file is in the temporary folder, or in `spare_folder` if that cannot be written.
    pub fn new(spare_folder: Option<&Path>) -> Self {
        Self { spare_folder: spare_folder.map(Into::into), ..Self::default() }
    }

    /// A spool of all that `list` visits, and what `list` returned.
    pub fn fill<T>(mut self, list: impl FnOnce(Visit<'_>) -> T) -> Result<(Self, T), Error> {
        let mut pushed = Ok(());
        let listed = list(&mut |entry| {
            pushed = self.push(entry);
            crate::backend::continue_if(pushed.is_ok())
        });
        pushed.map(|()| (self, listed))
    }

    /// Adds an entry, in any order.
    pub fn push(&mut self, entry: Entry) -> Result<(), Error> {
        self.bytes += size_in_memory(&entry);
        self.entries.push(entry);
        if self.bytes >= RUN_BYTES { self.write_run().map_err(failed) } else { Ok(()) }
    }

    /// The counters, stocks, holds and request keys, each in the byte order of their names.
    pub fn sorted(mut self) -> Result<Box<dyn Iterator<Item = Result<Entry, Error>>>, Error> {
        if self.file.is_some() {
            self.write_run().map_err(failed)?;
        }
        self.sort();
        let Some(file) = self.file.map(Rc::new) else {
            return Ok(Box::new(self.entries.into_iter().map(Ok)));
        };
        let runs = self.runs.into_iter().map(|rest| Run { file: file.clone(), rest });
        let mut merge =
            Merge { runs: runs.map(BufReader::new).collect(), heads: BinaryHeap::new() };
        (0..merge.runs.len()).try_for_each(|run| merge.advance(run)).map_err(failed)?;
        Ok(Box::new(std::iter::from_fn(move || merge.next_entry().map_err(failed).transpose())))
    }

    /// Visits them in that order.
    pub fn replay(self, visit: Visit<'_>) -> Result<(), Error> {
        for entry in self.sorted()? {
            if visit(entry?).is_break() {
                break;
            }
        }
        Ok(())
    }

    fn sort(&mut self) {
        self.entries.sort_unstable_by(|a, b| snapshot_order(a).cmp(&snapshot_order(b)));
    }

    fn write_run(&mut self) -> io::Result<()> {
        self.sort();
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile().or_else(|why| {
                self.spare_folder.iter().find_map(|it| tempfile::tempfile_in(it).ok()).ok_or(why)
            })?),
        };
        let (start, mut writer) = (file.stream_position()?, BufWriter::new(file));
        for entry in self.entries.drain(..) {
            writer.write_all(to_line(&entry).as_bytes())?;
        }
        self.runs.push(start..writer.stream_position()?);
        self.bytes = 0;
        Ok(())
    }
}

/// Sorts entries as a snapshot visits them.
pub fn snapshot_order(entry: &Entry) -> (usize, &str) {
    (Table::of(entry) as usize, entry.name())
}

struct Merge {
    runs: Vec<BufReader<Run>>,
    /// The next line of each run that has one.
    heads: BinaryHeap<Reverse<(String, usize)>>,
}

impl Merge {
    fn next_entry(&mut self) -> io::Result<Option<Entry>> {
        let Some(Reverse((line, run))) = self.heads.pop() else { return Ok(None) };
        self.advance(run)?;
        from_line(&line).map(Some).ok_or_else(|| io::Error::other("an entry does not read back"))
    }

    fn advance(&mut self, run: usize) -> io::Result<()> {
        let mut line = String::new();
        if self.runs[run].read_line(&mut line)? > 0 {
            self.heads.push(Reverse((line, run)));
        }
        Ok(())
    }
}

struct Run {
    file: Rc<File>,
    rest: Range<u64>,
}

impl Read for Run {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut file = &*self.file;
        file.seek(SeekFrom::Start(self.rest.start))?;
        let count = file.take(self.rest.end - self.rest.start).read(buffer)?;
        self.rest.start += count as u64;
        Ok(count)
    }
}

/// Lines sort as their entries do, since a tab sorts before anything in a name.
fn to_line(entry: &Entry) -> String {
    let value = match EntryView::of(entry) {
        EntryView::Counter(value) => value.to_string(),
        EntryView::Stock(stock) => text::stock_to_text(stock),
        EntryView::Hold(hold, items, details) => {
            text::hold_to_text(hold, items, details).replace('\n', "\t")
        }
        EntryView::Key(record, outcomes) => text::key_record_to_text(record, outcomes),
        EntryView::Device(row) => row.text.clone(),
    };
    let (table, name) = snapshot_order(entry);
    format!("{table}{name}\t{value}\n")
}

fn from_line(line: &str) -> Option<Entry> {
    let (table, rest) = line.strip_suffix('\n')?.split_at_checked(1)?;
    let (table, (name, value)) = (table.parse::<usize>().ok()?, rest.split_once('\t')?);
    text::entry_from_text(*Table::ALL.get(table)?, name, &value.replace('\t', "\n"))
}

fn size_in_memory(entry: &Entry) -> usize {
    let items = if let EntryView::Hold(_, items, _) = EntryView::of(entry) { items } else { &[] };
    let names = items.iter().map(|item| &*item.name).chain([entry.name()]);
    names.map(|name| name.len() + size_of::<Entry>()).sum()
}

fn failed(why: io::Error) -> Error {
    let message = format!(
        "cannot keep a temporary copy of the store in {}: {why}; set TMPDIR to a writable folder with room",
        env::temp_dir().display()
    );
    Error::with_source(ErrorKind::Io, message, why)
}

#[cfg(test)]
mod tests {
    use tallymark_core::{Hold, HoldItem, HoldState, KeyRecord, Outcome, Stock, UnixMillis};

    use super::*;

    #[test]
    fn entries_of_several_runs_come_back_whole_and_in_order() {
        let entry = |number: u64| {
            // Some names begin with others, and go on with a space.
            let name = format!("{}{}", number / 8, ["", " é"][(number / 4 % 2) as usize]);
            let items = ["a b", "c"].map(|it| HoldItem { name: it.into(), units: 2, completed: 0 });
            let (hold, due) = (Hold::new(HoldState::Open, None), UnixMillis(number));
            match number % 4 {
                0 => Entry::Counter { name, value: -number.cast_signed() },
                1 => Entry::Stock { name, stock: Stock::new(number, 2, 3).unwrap() },
                2 => Entry::Hold { key: name, hold, items: items.into() },
                _ => Entry::Key { key: name, record: KeyRecord::new(7, Outcome::Done, due) },
            }
        };
        let mut entries = Vec::from_iter((0..150_000).map(entry));
        let mut spool = SnapshotSpool::new(None);
        entries.iter().for_each(|entry| spool.push(entry.clone()).unwrap());
        assert!(spool.runs.len() > 1 && !spool.entries.is_empty());
        entries.sort_by(|a, b| snapshot_order(a).cmp(&snapshot_order(b)));
        assert!(spool.sorted().unwrap().map(Result::unwrap).eq(entries));
    }
}
