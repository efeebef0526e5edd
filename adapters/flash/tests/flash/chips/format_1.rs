//! The first bank of a region, as the first release wrote it.

use crc::{CRC_32_ISO_HDLC, Crc};

/// The sizes of a chip and a region, in bytes.
#[derive(Clone, Copy)]
pub struct Sizes {
    pub word: u32,
    pub page: u32,
    pub region: u32,
}

pub fn worker(sizes: Sizes, worker: u32, window_end: u64) -> Vec<u8> {
    let record = [&[1], &window_end.to_le_bytes()[..7], &worker.to_le_bytes()].concat();
    bank(sizes, 1, 1, &[record])
}

/// That of a `FlashStore<_, N, NAME_LEN>`. A counter has one number, and a stock three.
pub fn store(sizes: Sizes, n: u32, name_len: usize, entries: &[(&str, &[u64])]) -> Vec<u8> {
    let record = |&(name, numbers): &(&str, &[u64])| {
        let mut record = vec![if numbers.len() == 1 { 2 } else { 4 }];
        record.extend(numbers.iter().flat_map(|number| number.to_le_bytes()));
        record.resize(25, 0);
        record.push(name.len() as u8);
        record.extend(name.bytes());
        record.resize(26 + name_len, 0);
        record
    };
    bank(sizes, 2, n, &entries.iter().map(record).collect::<Vec<_>>())
}

fn bank(Sizes { word, page, region }: Sizes, kind: u8, n: u32, records: &[Vec<u8>]) -> Vec<u8> {
    let pair = |body: &[u8]| {
        let crc = Crc::<u32>::new(&CRC_32_ISO_HDLC).checksum(body);
        let mut copy = [body, &crc.to_le_bytes()].concat();
        copy.resize(copy.len().next_multiple_of(word as usize), 0);
        copy.repeat(2)
    };
    let needed = pair(&[0; 20]).len() + (2 * n as usize + 2) * pair(&records[0]).len();
    let bank_len = (needed as u32).next_multiple_of(page);
    let sizes = (records[0].len() as u32 + 4) | word << 8;
    let start = u32::from_le_bytes([b'T', b'm', 1, kind]);
    let header = [start, 0, bank_len, (region / bank_len) << 16, sizes].map(u32::to_le_bytes);
    let bodies = [header.as_flattened()].into_iter().chain(records.iter().map(Vec::as_slice));
    bodies.flat_map(pair).collect()
}

#[test]
fn these_are_the_bytes_of_the_released_sample() {
    let sample = include_bytes!("../../../../../tests/samples/flash-1.bin");
    let sizes = Sizes { word: 4, page: 1024, region: 2048 };
    assert!(sample.starts_with(&worker(sizes, 312, 1_700_000_000_000)));
    assert!(sample[2048..].starts_with(&store(sizes, 4, 6, &[("bill", &[6])])));
}
