//! Changes to a worker's region, a till's and one of format 1, five bytes each: two of offset, a value, how many
//! bytes get it, and whether the record is signed again. What is then acknowledged must be found
//! after a restart.

use std::ops::Range;

use embedded_storage::nor_flash::{ErrorType, NorFlash, NorFlashErrorKind, ReadNorFlash};
use tallymark::{
    CounterStore, HoldStore, Layout, WindowRequest, WorkerIdSource,
    flash::{FlashStore, FlashWorker, image::find_region},
};

use crate::support::NOW;

const PAGE: usize = 1024;
const WORKER: Range<u32> = 0..2 * PAGE as u32;
const STORE: Range<u32> = WORKER.end..WORKER.end + 3 * PAGE as u32;
const TILL: Range<u32> = STORE.end..STORE.end + 2 * PAGE as u32;
/// Of one copy, without padding.
const HEADER_LEN: usize = 24;
const WORKER_LEN: usize = 16;
const ENTRY_LEN: usize = 46;
const PART_LEN: usize = 32;
/// That of `STORE`'s first bank, in format 1.
const OLD_HEADER: &[u8] = b"Tm\x01\x02\0\0\0\0\0\x04\0\0\0\0\x03\0\x2E\x04\0\0";
/// Enough to fill a bank of either kind.
const CHANGES: u64 = 32;

struct Chip(Vec<u8>);

pub fn check(input: &[u8]) {
    let chip = &mut Chip(vec![0xFF; TILL.end as usize]);
    worker(chip).provision(7, NOW).unwrap();
    chip.write(STORE.start, OLD_HEADER).unwrap();
    sign(&mut chip.0, STORE.start as usize);
    till(chip).provision().unwrap();
    till(chip).init("seats", 100, false).unwrap();
    till(chip).with_key("key").create_hold("hold", &[("seats", 2)], None).unwrap();
    till(chip).next("n").unwrap();
    store(chip).init("seats", 100, false).unwrap();
    for _ in 0..12 {
        store(chip).next("n").unwrap();
    }
    for &[high, low, value, count, signs] in input.as_chunks().0.iter().take(16) {
        let at = usize::from(u16::from_be_bytes([high, low])) % chip.0.len();
        chip.0[at..].iter_mut().take(1 + usize::from(count % 8)).for_each(|byte| *byte = value);
        if signs % 2 == 1 {
            sign(&mut chip.0, at);
        }
    }

    let mut from = 0;
    while let Some(region) = find_region(&chip.0, from) {
        let _ = region.read(&chip.0, |_| ());
        assert!(region.range().end > from, "the search does not move on");
        from = region.range().end;
    }
    let _ = till(chip).rescue(&[], &[], |_, last_known, _| Some(last_known));
    let _ = till(chip).with_key("key").complete_hold("hold");
    let _ = till(chip).complete_hold("hold");
    let (mut last_end, mut last_value, mut last_receipt) = (None, None, None);
    for turn in 0..CHANGES {
        let request = WindowRequest::new(Layout::IDWORKER, NOW.plus(turn), 10);
        if let Ok(grant) = worker(chip).acquire(&request) {
            assert!(last_end.replace(grant.window.until) <= Some(grant.window.from));
        }
        if let Ok(value) = store(chip).next("n") {
            assert!(last_value.replace(value) < Some(value));
        }
        if let Ok(receipt) = till(chip).with_key(&turn.to_string()).next("n") {
            assert!(last_receipt.replace(receipt) < Some(receipt));
        }
        if turn == CHANGES / 2 {
            let _ = (worker(chip).upgrade(), store(chip).upgrade(), till(chip).wear());
        }
    }
}

fn worker(chip: &mut Chip) -> FlashWorker<&mut Chip> {
    FlashWorker::new(chip, WORKER).unwrap()
}

fn store(chip: &mut Chip) -> FlashStore<&mut Chip, 3> {
    FlashStore::new(chip, STORE).unwrap()
}

fn till(chip: &mut Chip) -> FlashStore<&mut Chip, 2, 5, 1, 1, 1> {
    FlashStore::new(chip, TILL).unwrap()
}

/// Gives the copy that `at` is in a right checksum, and an equal twin.
fn sign(bytes: &mut [u8], at: usize) {
    let (word, record_len) = match at as u32 {
        at if WORKER.contains(&at) => (Chip::WRITE_SIZE, WORKER_LEN),
        at if STORE.contains(&at) => (Chip::WRITE_SIZE, ENTRY_LEN),
        _ => (PART_LEN, PART_LEN),
    };
    let first_slot = 2 * HEADER_LEN.next_multiple_of(word);
    let (first, len) =
        if at % PAGE < first_slot { (0, HEADER_LEN) } else { (first_slot, record_len) };
    let padded = len.next_multiple_of(word);
    let into_pair = (at % PAGE - first) % (2 * padded);
    let Some(pair) = bytes.get_mut(at - into_pair..at - into_pair + 2 * padded) else { return };
    let mut copy = pair[into_pair / padded * padded..][..len - 4].to_vec();
    copy.extend(crc32fast::hash(&copy).to_le_bytes());
    pair.chunks_mut(padded).for_each(|place| place[..len].copy_from_slice(&copy));
}

impl ErrorType for Chip {
    type Error = NorFlashErrorKind;
}

impl ReadNorFlash for Chip {
    const READ_SIZE: usize = 1;

    fn read(&mut self, offset: u32, bytes: &mut [u8]) -> Result<(), Self::Error> {
        bytes.copy_from_slice(&self.0[offset as usize..][..bytes.len()]);
        Ok(())
    }

    fn capacity(&self) -> usize {
        self.0.len()
    }
}

impl NorFlash for Chip {
    const WRITE_SIZE: usize = 4;
    const ERASE_SIZE: usize = PAGE;

    fn erase(&mut self, from: u32, to: u32) -> Result<(), Self::Error> {
        self.0[from as usize..to as usize].fill(0xFF);
        Ok(())
    }

    fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<(), Self::Error> {
        self.0[offset as usize..].iter_mut().zip(bytes).for_each(|(old, new)| *old &= new);
        Ok(())
    }
}
