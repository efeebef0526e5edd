//! SipHash-2-4 with a key of zeros. Its rounds are a loop, which keeps it small in firmware.

/// The hash of `tag`, then `numbers` in little-endian order, then `text`.
pub(super) fn digest(tag: u8, numbers: &[u64], text: &str) -> u64 {
    let mut state = State::START;
    // The tag shifts every word by a byte, which is carried into the next.
    let mut carry = u64::from(tag);
    let mut take = |word: u64| {
        state.take(carry | word << 8);
        carry = word >> 56;
    };
    let (words, rest) = text.as_bytes().as_chunks();
    numbers.iter().for_each(|&number| take(number));
    words.iter().for_each(|&word| take(u64::from_le_bytes(word)));
    let mut last = rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
    if rest.len() == 7 {
        take(core::mem::take(&mut last));
    }
    let len = 1 + 8 * numbers.len() + text.len();
    take(last | u64::from(len as u8) << 48);
    state.finish()
}

struct State([u64; 4]);

impl State {
    const START: Self =
        Self([0x736f6d6570736575, 0x646f72616e646f6d, 0x6c7967656e657261, 0x7465646279746573]);

    fn take(&mut self, word: u64) {
        self.0[3] ^= word;
        self.rounds(2);
        self.0[0] ^= word;
    }

    fn finish(&mut self) -> u64 {
        self.0[2] ^= 0xFF;
        self.rounds(4);
        self.0.iter().fold(0, |hash, part| hash ^ part)
    }

    fn rounds(&mut self, count: u32) {
        let [a, b, c, d] = &mut self.0;
        for _ in 0..count {
            *a = a.wrapping_add(*b);
            *b = b.rotate_left(13) ^ *a;
            *c = c.wrapping_add(*d);
            *d = d.rotate_left(16) ^ *c;
            *a = a.rotate_left(32).wrapping_add(*d);
            *d = d.rotate_left(21) ^ *a;
            *c = c.wrapping_add(*b);
            *b = b.rotate_left(17) ^ *c;
            *c = c.rotate_left(32);
        }
    }
}

#[test]
fn it_agrees_with_another_implementation_at_every_length() {
    use core::hash::Hasher;

    let bytes: [u8; 300] = core::array::from_fn(|at| (at * 37 % 128) as u8);
    let numbers = [u64::MAX, 0x8877_6655_4433_2211, 0];
    for (len, count) in (0..bytes.len()).flat_map(|len| (0..=3).map(move |count| (len, count))) {
        let (numbers, text) = (numbers.split_at(count).0, bytes.split_at(len).0);
        let mut other = siphasher::sip::SipHasher24::new();
        other.write(&[254]);
        numbers.iter().for_each(|number| other.write(&number.to_le_bytes()));
        other.write(text);
        assert_eq!(str::from_utf8(text).map(|it| digest(254, numbers, it)), Ok(other.finish()));
    }
}
