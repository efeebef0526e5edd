//! Flash with ECC, where a write that was cut leaves a word that cannot be read.

use embedded_storage::nor_flash::ErrorType;

/// What an unreadable word reads as. Neither this nor its inverse is blank, so `Ecc` is right both
/// inside and outside an [`Inverted`](super::Inverted).
const UNREADABLE: u8 = 0x55;

/// Makes a word that ECC cannot correct read as an invalid copy, rather than fail each boot.
#[derive(Clone, Debug)]
pub struct Ecc<F, U> {
    flash: F,
    is_unreadable: U,
}

impl<F: ErrorType, U: FnMut(&Result<(), F::Error>) -> bool> Ecc<F, U> {
    /// `is_unreadable` is called after each read of `flash`, with its result, and says whether it
    /// met such a word. It can look at the error, or take a flag that an interrupt has set.
    ///
    /// It must say so of nothing else. If a failing bus passed for unreadable words, sound records
    /// would look like damaged ones. Other errors are passed on.
    pub const fn new(flash: F, is_unreadable: U) -> Self {
        Self { flash, is_unreadable }
    }

    /// Gives the driver back.
    pub fn into_inner(self) -> F {
        self.flash
    }
}

impl<F: ErrorType, U> ErrorType for Ecc<F, U> {
    type Error = F::Error;
}

blocking_and_async!(
    impl<F: NorFlash, U: FnMut(&Result<(), F::Error>) -> bool> ReadNorFlash for Ecc<F, U> {
        const READ_SIZE: usize = F::READ_SIZE;

        async fn read(&mut self, mut offset: u32, mut bytes: &mut [u8]) -> Result<(), F::Error> {
            let result = self.flash.read(offset, bytes).await;
            if !(self.is_unreadable)(&result) {
                return result;
            }
            // Word by word, so that sound neighbours are kept, and a flag left from before is harmless.
            let word_len = const { F::WRITE_SIZE.next_multiple_of(F::READ_SIZE) };
            while !bytes.is_empty() {
                let len = bytes.len().min(word_len - offset as usize % word_len);
                let Some(word) = bytes.split_off_mut(..len) else { break };
                let result = self.flash.read(offset, word).await;
                if (self.is_unreadable)(&result) {
                    word.fill(UNREADABLE)
                } else {
                    result?
                }
                offset += len as u32;
            }
            Ok(())
        }

        fn capacity(&self) -> usize {
            self.flash.capacity()
        }
    }

    impl<F: NorFlash, U: FnMut(&Result<(), F::Error>) -> bool> NorFlash for Ecc<F, U> {
        const WRITE_SIZE: usize = F::WRITE_SIZE;
        const ERASE_SIZE: usize = F::ERASE_SIZE;

        async fn erase(&mut self, from: u32, to: u32) -> Result<(), F::Error> {
            self.flash.erase(from, to).await
        }

        async fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<(), F::Error> {
            self.flash.write(offset, bytes).await
        }
    }
);
