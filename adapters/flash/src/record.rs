//! What every record has in common. Its first byte is a tag or flags, and it ends in a CRC-32.

use crc::{CRC_32_ISO_HDLC, Crc, NoTable};

use crate::geometry::Geometry;

pub(crate) const CRC_LEN: u32 = 4;
/// The length of a worker's records, which are the shortest.
pub(crate) const WORKER_LEN: u32 = 12 + CRC_LEN;

/// Tags have few bits set, so that even a write cut at its first byte tends to show.
pub(crate) mod tag {
    pub const WORKER: u8 = 1;
    /// A worker's record that makes sense only with its gap.
    pub const REPAIRED: u8 = 128;
    pub const COUNTER: u8 = 2;
    pub const STOCK: u8 = 4;
    pub const DELETED: u8 = 8;
    /// A later bank of the region has taken over.
    pub const SEAL: u8 = 16;
    /// A bank of another region takes over.
    pub const MOVED: u8 = 32;
    /// The region was wiped, but for a page that would not erase.
    pub const WIPED: u8 = 48;
    pub const GAP: u8 = 64;
}

/// Room for one copy. Some drivers write straight from the buffer, and need it aligned.
#[repr(align(4))]
pub(crate) struct Buffer<const LEN: usize>(pub [u8; LEN]);

/// For a header or a worker record, padded to any word.
pub(crate) const SMALL_BUFFER: usize = 48;
/// For an entry with the longest name, likewise.
pub(crate) const LARGE_BUFFER: usize = 264;

/// Records to be written. A clone yields them again.
pub(crate) trait Records: Clone {
    /// Puts the next one at the start of `record`, for a bank of this geometry. False if none is left.
    fn next(&mut self, geometry: Geometry, record: &mut [u8]) -> bool;

    /// Whether all of them fit in one such bank.
    fn fit(&self, geometry: Geometry, buffer: &mut [u8]) -> bool {
        let mut rest = self.clone();
        (0..=geometry.slots()).any(|_| !rest.next(geometry, buffer))
    }
}

/// The little-endian number that starts `4 * at` bytes into a record.
#[inline(never)]
pub(crate) fn word(record: &[u8], at: usize) -> u32 {
    record.as_chunks().0.get(at).map_or(0, |bytes| u32::from_le_bytes(*bytes))
}

#[inline(never)]
pub(crate) fn checksum(bytes: &[u8]) -> u32 {
    // A table would take an eighth of the code budget.
    const CRC: Crc<u32, NoTable> = Crc::<u32, NoTable>::new(&CRC_32_ISO_HDLC);
    CRC.checksum(bytes)
}

/// The checksum of a copy that is `len` long, if it holds.
pub(crate) fn verify(copy: &[u8], len: u32) -> Option<u32> {
    let (body, stored) = copy.get(..len as usize)?.split_last_chunk()?;
    Some(checksum(body)).filter(|&crc| crc == u32::from_le_bytes(*stored))
}

/// Puts the checksum at the end of a copy that is `len` long, and returns it.
pub(crate) fn sign(copy: &mut [u8], len: u32) -> Option<u32> {
    let (body, stored) = copy.get_mut(..len as usize)?.split_last_chunk_mut()?;
    let crc = checksum(body);
    *stored = crc.to_le_bytes();
    Some(crc)
}
