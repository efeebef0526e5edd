//! What a model holds, and the faults that a test plans for it.

use std::{collections::BTreeMap, ops::Range};

use super::Fault;

/// A model's contents, counts and faults, which a test may read and change.
pub struct State {
    /// What the cells hold. Stuck bits show only in reads.
    pub bytes: Vec<u8>,
    /// How often the erase of each sector was begun.
    pub erases: Vec<u32>,
    /// How many bytes were written or erased.
    pub bytes_changed: usize,
    /// Whether the power has gone. Every call then fails.
    pub is_off: bool,
    /// Whether writes and erases report success and do nothing.
    pub is_worn_out: bool,
    /// The sectors that fail to erase, by their number.
    pub erase_faults: BTreeMap<usize, EraseFault>,
    /// Whether a second write of a word does [what the chip does](super::Chip::REWRITE), rather
    /// than panic.
    pub allows_rewrites: bool,
    /// The handler of the ECC interrupt, which is given the word's offset. Without one, the
    /// interrupt panics, as a device would hang.
    pub on_interrupt: Option<Box<dyn FnMut(u32)>>,
    /// Picks what a cut leaves behind. It is hidden so that its type can change.
    #[doc(hidden)]
    pub random: fastrand::Rng,
    pub(super) words: Vec<Word>,
    word_len: usize,
    cut: Option<Cut>,
    /// By offset and bit.
    stuck: BTreeMap<(usize, u8), bool>,
}

/// How a worn sector fails to erase.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum EraseFault {
    /// The erase fails with [`Fault::Failed`], and changes nothing.
    Reported,
    /// The erase reports success, and changes nothing.
    Ignored,
    /// The erase reports success, and leaves about one word in eight as it was.
    Partial,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Word {
    Erased,
    Written,
    /// Its data and its ECC disagree.
    Torn,
    /// A write was cut so early that it reads as erased, but the next write tears it.
    Weak,
}

/// What is left until the power goes.
#[derive(Clone, Copy)]
enum Cut {
    Bytes(usize),
    Calls(u32),
    CallsFromErase(u32),
}

impl State {
    pub(super) fn new(bytes: Vec<u8>, word_len: usize, sectors: usize) -> Self {
        Self {
            words: vec![Word::Written; bytes.len() / word_len],
            word_len,
            bytes,
            erases: vec![0; sectors],
            bytes_changed: 0,
            is_off: false,
            is_worn_out: false,
            erase_faults: BTreeMap::new(),
            allows_rewrites: false,
            on_interrupt: None,
            random: fastrand::Rng::with_seed(1),
            cut: None,
            stuck: BTreeMap::new(),
        }
    }

    /// Varies what a cut leaves behind. The same seed gives the same result.
    pub fn seed(&mut self, seed: u64) {
        self.random.seed(seed);
    }

    /// Turns the power on: for good, or until `for_bytes` more bytes are written or erased.
    pub fn power_on(&mut self, for_bytes: Option<usize>) {
        (self.is_off, self.cut) = (false, for_bytes.map(Cut::Bytes));
    }

    /// Turns the power on for `calls` writes and erases. It goes at a random byte of the next.
    pub fn power_on_for_calls(&mut self, calls: u32) {
        (self.is_off, self.cut) = (false, Some(Cut::Calls(calls)));
    }

    /// The same, but the count starts at the next erase. With 0, that erase is cut.
    pub fn power_on_past_erase(&mut self, calls: u32) {
        (self.is_off, self.cut) = (false, Some(Cut::CallsFromErase(calls)));
    }

    /// Makes `bit` (0 to 7) of the byte at `offset` read as `value` from now on.
    ///
    /// ECC corrects one wrong bit in a word. Two make the word unreadable.
    pub fn stick(&mut self, offset: u32, bit: u8, value: bool) {
        assert!(bit < 8 && (offset as usize) < self.bytes.len(), "there is no such bit");
        self.stuck.insert((offset as usize, bit), value);
    }

    /// On flash with ECC, makes the word at `offset` unreadable until it is erased.
    pub fn tear(&mut self, offset: u32) {
        self.words[offset as usize / self.word_len] = Word::Torn;
    }

    pub(super) fn check_power(&self) -> Result<(), Fault> {
        if self.is_off { Err(Fault::PowerCut) } else { Ok(()) }
    }

    /// How many of a call's `len` bytes are done before the power goes.
    pub(super) fn spend(&mut self, len: usize, is_erase: bool) -> usize {
        if is_erase && let Some(Cut::CallsFromErase(calls)) = self.cut {
            self.cut = Some(Cut::Calls(calls));
        }
        let done = match &mut self.cut {
            Some(Cut::Bytes(left)) => {
                let done = len.min(*left);
                *left -= done;
                done
            }
            Some(Cut::Calls(0)) => self.random.usize(..len.max(1)),
            Some(Cut::Calls(left)) => {
                *left -= 1;
                len
            }
            Some(Cut::CallsFromErase(_)) | None => len,
        };
        self.bytes_changed += done;
        self.is_off = done < len;
        done
    }

    /// The stuck bits in `place` that differ from what their cells should hold, as offset and mask.
    pub(super) fn wrong_bits(&self, place: Range<usize>) -> impl Iterator<Item = (usize, u8)> {
        (self.stuck.range((place.start, 0)..(place.end, 0)))
            .filter(|&(&(at, bit), &value)| (self.bytes[at] >> bit & 1 == 1) != value)
            .map(|(&(at, bit), _)| (at, 1 << bit))
    }

    /// Reads without ECC.
    pub(super) fn read_raw(&self, start: usize, bytes: &mut [u8]) {
        let place = start..start + bytes.len();
        bytes.copy_from_slice(&self.bytes[place.clone()]);
        if !self.stuck.is_empty() {
            self.wrong_bits(place).for_each(|(at, mask)| bytes[at - start] ^= mask);
        }
    }
}
