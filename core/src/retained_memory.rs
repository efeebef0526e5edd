//! What [`Retained`](crate::Retained) keeps in memory that outlasts a reset:
//!
//! | words | hold |
//! |---|---|
//! | 0, 1 | the first time in the stored window that no generator has been granted |
//! | 2, 3 | a checksum of that time and of the source's [`StoredWindow`] |
//!
//! The checksum ties the time to one state of the source, so any later write there makes it stale.
//! A reset between two writes leaves the old time, the new one, or a wrong checksum. The version is
//! part of the checksum, so the words of another one count as lost.

use core::sync::atomic::{AtomicU32, Ordering::SeqCst};

use crate::{StoredWindow, UnixMillis};

const VERSION: u64 = 1;

/// Four words that keep their values through deep sleep or a reset, and may start as garbage:
/// backup registers, or RAM that the start-up code leaves alone.
pub trait RetainedMemory {
    /// The word at `index`, which is from 0 to 3.
    fn read(&mut self, index: usize) -> u32;

    /// Changes that word. When this returns, a reset must not bring the old value back, as it can
    /// from behind a write-back cache.
    fn write(&mut self, index: usize, value: u32);
}

impl RetainedMemory for &[AtomicU32; 4] {
    fn read(&mut self, index: usize) -> u32 {
        self.get(index).map_or(0, |word| word.load(SeqCst))
    }

    fn write(&mut self, index: usize, value: u32) {
        if let Some(word) = self.get(index) {
            word.store(value, SeqCst);
        }
    }
}

/// Where the unused part of `stored` begins, if the memory knows.
pub(crate) fn load(memory: &mut impl RetainedMemory, stored: &StoredWindow) -> Option<UnixMillis> {
    let mut pair = |low| u64::from(memory.read(low)) | u64::from(memory.read(low + 1)) << 32;
    let unused_from = UnixMillis(pair(0));
    (pair(2) == checksum(stored, unused_from) && unused_from <= stored.end).then_some(unused_from)
}

/// Returns whether the memory took it. If it did not, it may still hold an earlier time.
pub(crate) fn save(
    memory: &mut impl RetainedMemory,
    stored: &StoredWindow,
    unused_from: UnixMillis,
) -> bool {
    for (low, pair) in [(0, unused_from.0), (2, checksum(stored, unused_from))] {
        memory.write(low, pair as u32);
        memory.write(low + 1, (pair >> 32) as u32);
    }
    load(memory, stored) == Some(unused_from)
}

/// Each round is one-to-one, so a change to any one input always changes the result.
fn checksum(stored: &StoredWindow, unused_from: UnixMillis) -> u64 {
    const ODD: u64 = 0x9E37_79B9_7F4A_7C15;
    let inputs = [unused_from.0, stored.end.0, stored.revision, stored.worker.into()];
    inputs.iter().fold(const { ODD.wrapping_mul(VERSION) }, |sum, input| {
        let product = (sum ^ input).wrapping_mul(ODD);
        product ^ product >> 32
    })
}
