use core::{cmp::Ordering, fmt, hash::Hash, ops::Deref};

pub(super) const CAPACITY: usize = 24;

/// An id as text, held inline. It dereferences to `str`.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
pub struct IdText {
    /// ASCII throughout, padding included.
    bytes: [u8; CAPACITY],
    start: u8,
}

impl IdText {
    /// The text is the last `len` bytes.
    #[inline]
    pub(super) const fn from_tail(bytes: [u8; CAPACITY], len: usize) -> Self {
        Self { bytes, start: (CAPACITY - len) as u8 }
    }

    /// Joins three words of eight characters, each with its first character in the lowest byte.
    #[inline]
    pub(super) fn from_words(words: [u64; 3], len: usize) -> Self {
        let mut bytes = [0; CAPACITY];
        for (chunk, word) in bytes.as_chunks_mut().0.iter_mut().zip(words) {
            *chunk = word.to_le_bytes();
        }
        Self::from_tail(bytes, len)
    }

    /// The text.
    #[inline]
    pub fn as_str(&self) -> &str {
        // Checking the whole aligned buffer is faster than checking the part in use.
        let all = str::from_utf8(&self.bytes).unwrap_or_default();
        all.get(self.start.into()..).unwrap_or_default()
    }

    /// The text as ASCII bytes, which is cheaper than [`as_str`](Self::as_str).
    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        self.bytes.get(self.start.into()..).unwrap_or_default()
    }
}

impl Deref for IdText {
    type Target = str;

    #[inline]
    fn deref(&self) -> &str {
        self.as_str()
    }
}

impl AsRef<str> for IdText {
    fn as_ref(&self) -> &str {
        self
    }
}

impl PartialEq for IdText {
    fn eq(&self, other: &Self) -> bool {
        self.as_bytes() == other.as_bytes()
    }
}

impl Eq for IdText {}

impl PartialEq<&str> for IdText {
    fn eq(&self, other: &&str) -> bool {
        self.as_bytes() == other.as_bytes()
    }
}

impl PartialOrd for IdText {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for IdText {
    fn cmp(&self, other: &Self) -> Ordering {
        self.as_bytes().cmp(other.as_bytes())
    }
}

impl Hash for IdText {
    fn hash<H: core::hash::Hasher>(&self, state: &mut H) {
        self.as_str().hash(state);
    }
}

impl fmt::Display for IdText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self)
    }
}

impl fmt::Debug for IdText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self.as_str(), f)
    }
}

#[cfg(feature = "defmt")]
impl defmt::Format for IdText {
    fn format(&self, f: defmt::Formatter<'_>) {
        self.as_str().format(f);
    }
}
