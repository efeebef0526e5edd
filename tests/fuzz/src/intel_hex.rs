//! An Intel HEX file, in which a line that ends in `?` gets its checksum. The same bytes are also
//! written as one, and must read back.

use tallymark_cli::parsers::{join_segments, read_hex, write_hex};

pub fn check(input: &[u8]) {
    let text: String = String::from_utf8_lossy(input).lines().take(16).map(signed).collect();
    if let Ok(segments) = read_hex(&text).and_then(join_segments) {
        assert!(segments.is_sorted_by(|a, b| a.address + a.bytes.len() as u64 <= b.address));
    }

    let Some((&[high, low], bytes @ [_, ..])) = input.split_first_chunk() else { return };
    let address = u32::from(u16::from_be_bytes([high, low])) << 12;
    let [segment] = &read_hex(&write_hex(address, bytes)).and_then(join_segments).unwrap()[..]
    else {
        panic!("one stretch is read as several")
    };
    assert!(segment.bytes[(u64::from(address) - segment.address) as usize..].starts_with(bytes));
}

fn signed(line: &str) -> String {
    let Some(record) = line.strip_suffix('?') else { return format!("{line}\n") };
    let byte = |at| u8::from_str_radix(record.get(at..at + 2)?, 16).ok();
    let checksum = (1..record.len()).step_by(2).filter_map(byte).fold(0, u8::wrapping_sub);
    format!("{record}{checksum:02X}\n")
}
