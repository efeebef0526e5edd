//! Bytes at addresses, as files for a flash programmer have them.

/// Dumps leave out blank flash, so this much around any data counts as blank.
const BLANK_MARGIN: u64 = 1 << 20;
const MAX_MIB_TOUCHED: usize = 80;

/// A stretch of flash.
pub struct Segment {
    pub address: u64,
    pub bytes: Vec<u8>,
}

/// Joins pieces that are near each other, with blank flash between and around them.
pub fn join(mut pieces: Vec<Segment>) -> Result<Vec<Segment>, String> {
    pieces.sort_by_key(|piece| piece.address);
    let touched = pieces.chunk_by(|a, b| a.address / BLANK_MARGIN == b.address / BLANK_MARGIN);
    if touched.count() > MAX_MIB_TOUCHED {
        return Err(format!("its data is scattered over more than {MAX_MIB_TOUCHED} MiB"));
    }
    let mut segments: Vec<Segment> = Vec::new();
    for Segment { address, bytes } in pieces {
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

/// Turns the bytes of flash that erases to 0x00 into those that firmware sees, or back.
pub fn invert(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte = !*byte);
}
