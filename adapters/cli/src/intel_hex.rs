//! Intel HEX files, to and from bytes at addresses.

use ihex::Record;

use crate::segments::Segment;

const BYTES_PER_LINE: usize = 16;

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
            Record::Data { offset, value } => {
                pieces.push(Segment { address: base + u64::from(offset), bytes: value });
            }
            Record::ExtendedSegmentAddress(segment) => base = u64::from(segment) << 4,
            Record::ExtendedLinearAddress(upper) => base = u64::from(upper) << 16,
            Record::EndOfFile => return Ok(pieces),
            Record::StartSegmentAddress { .. } | Record::StartLinearAddress(_) => {}
        }
    }
    Err("it has no end record, so it may be cut short".into())
}
