use core::{cmp::Ordering, fmt, hash::Hash, ops::Deref};

/// UTF-8 is checked 16 bytes at a time, and what is left over byte by byte.
pub(super) const CAPACITY: usize = 32;

/// An id as text, held inline. It dereferences to `str`.
#[derive(Clone, Copy)]
#[repr(align(8))]
pub struct IdText(
    /// The text ends the buffer, and the first byte says where it starts. All of it is ASCII.
    [u8; CAPACITY],
);

impl IdText {
    /// The text is the last `len` bytes.
    #[inline]
    pub(super) const fn from_tail(mut bytes: [u8; CAPACITY], len: usize) -> Self {
        bytes[0] = (CAPACITY - len) as u8;
        Self(bytes)
    }

    /// Joins three words of eight characters, each with its first character in the lowest byte.
    #[inline]
    pub(super) fn from_words([first, second, third]: [u64; 3], len: usize) -> Self {
        let words = [(CAPACITY - len) as u64, first, second, third];
        let mut bytes = [0; CAPACITY];
        for (chunk, word) in bytes.as_chunks_mut().0.iter_mut().zip(words) {
            *chunk = word.to_le_bytes();
        }
        Self(bytes)
    }

    /// The text.
    #[inline]
    pub fn as_str(&self) -> &str {
        // Checking the whole aligned buffer is faster than checking the part in use.
        let all = str::from_utf8(&self.0).unwrap_or_default();
        all.get(self.0[0].into()..).unwrap_or_default()
    }

    /// The text as ASCII bytes, which is cheaper than [`as_str`](Self::as_str).
    #[inline]
    pub fn as_bytes(&self) -> &[u8] {
        self.0.get(self.0[0].into()..).unwrap_or_default()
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
