//! What several targets need.

pub mod pool;
pub mod scripted;
pub mod store;

use tallymark::UnixMillis;

/// Between the times of the samples.
pub const NOW: UnixMillis = UnixMillis(1_800_000_000_000);

/// The first lines, and the rest as the last. Those that are missing are empty.
pub fn lines<const N: usize>(text: &str) -> [&str; N] {
    let mut lines = text.splitn(N, '\n');
    std::array::from_fn(|_| lines.next().unwrap_or(""))
}

/// A record file, in which a line that ends in `crc32=` gets its checksum and fills its sector.
pub fn record(input: &[u8]) -> Vec<u8> {
    let copy = |line: &[u8]| {
        let mut copy = line.to_vec();
        if let Some(signed) = line.strip_suffix(b" crc32=") {
            copy.extend(format!("{:08x}", crc32fast::hash(signed)).bytes());
            copy.resize(copy.len().max(511), b' ');
        }
        copy
    };
    input.split(|&byte| byte == b'\n').map(copy).collect::<Vec<_>>().join(&b'\n')
}
