//! Intel HEX files, to and from bytes at addresses.

use ihex::Record;

const BYTES_PER_LINE: usize = 16;
/// Dumps leave out blank flash, so this much around any data counts as blank.
const BLANK_MARGIN: u64 = 1 << 20;

const MAX_MIB_TOUCHED: usize = 80;

/// A stretch of flash.
pub struct Segment {
    pub address: u64,
    pub bytes: Vec<u8>,
}

/// Every byte is written, blank ones too, so that the programmer erases every page.
pub fn write(address: u32, bytes: &[u8]) -> String {
    let (mut records, mut upper) = (Vec::new(), None);
    for (line, index) in bytes.chunks(BYTES_PER_LINE).zip(0..) {
        let at = address + index * BYTES_PER_LINE as u32;
        if upper.replace(at >> 16) != Some(at >> 16) {
            records.push(Record::ExtendedLinearAddress((at >> 16) as u16));
        }
        records.push(Record::Data { offset: at as u16, value: line.to_vec() });
    }
    records.push(Record::EndOfFile);
    ihex::create_object_file_representation(&records).expect("short lines and one end record")
}

pub fn read(text: &str) -> Result<Vec<Segment>, String> {
    let (mut pieces, mut base) = (Vec::new(), 0);
    let lines = text.split(if text.contains('\n') { '\n' } else { '\r' }).map(str::trim);
    for (line, number) in lines.zip(1u64..).filter(|(line, _)| !line.is_empty()) {
        match Record::from_record_string(line).map_err(|why| format!("line {number}: {why}"))? {
            Record::Data { offset, value } => pieces.push((base + u64::from(offset), value)),
            Record::ExtendedSegmentAddress(segment) => base = u64::from(segment) << 4,
            Record::ExtendedLinearAddress(upper) => base = u64::from(upper) << 16,
            Record::EndOfFile => return join(pieces),
            Record::StartSegmentAddress { .. } | Record::StartLinearAddress(_) => {}
        }
    }
    Err("it has no end record, so it may be cut short".into())
}

fn join(mut pieces: Vec<(u64, Vec<u8>)>) -> Result<Vec<Segment>, String> {
    pieces.sort_by_key(|(address, _)| *address);
    if pieces.chunk_by(|a, b| a.0 / BLANK_MARGIN == b.0 / BLANK_MARGIN).count() > MAX_MIB_TOUCHED {
        return Err(format!("its data is scattered over more than {MAX_MIB_TOUCHED} MiB"));
    }
    let mut segments: Vec<Segment> = Vec::new();
    for (address, bytes) in pieces {
        let start = (address / BLANK_MARGIN).saturating_sub(1) * BLANK_MARGIN;
        let reaches = |last: &mut Segment| last.address + last.bytes.len() as u64 >= start;
        let mut segment =
            segments.pop_if(reaches).unwrap_or(Segment { address: start, bytes: Vec::new() });
        let at = (address - segment.address) as usize;
        segment.bytes.resize(segment.bytes.len().max(at + BLANK_MARGIN as usize), 0xFF);
        segment.bytes[at..][..bytes.len()].copy_from_slice(&bytes);
        segments.push(segment);
    }
    Ok(segments)
}
