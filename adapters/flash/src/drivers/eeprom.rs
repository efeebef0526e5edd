//! EEPROM and FRAM, which have no erase.
//!
//! ```text
//! groups of up to 32 bytes   | word | word | word | word | ...           a word is one group
//! larger groups              | word | unused      | word | unused ...    a word is 32 bytes of one
//! ```

use core::{fmt::Debug, marker::PhantomData};

use embedded_storage::nor_flash::{ErrorType, NorFlashError, NorFlashErrorKind};

use super::{CHUNK, Chunk};

/// Presents an embedded-storage `Storage` as flash with pages of `PAGE` bytes.
///
/// `GROUP` is the size of the aligned block that the chip rewrites to change any byte of it: its
/// ECC group, or its whole write page. A cut can spoil all of that block, so no two words share
/// one. If the data sheet does not say, give the size of the write page. Of a group larger than 32
/// bytes only the first 32 are used, and offsets count only those.
///
/// `E` is the driver's error, which is inferred.
#[derive(Clone, Debug)]
pub struct Eeprom<S, E, const GROUP: usize, const PAGE: usize = 512>(S, PhantomData<E>);

/// FRAM writes each byte by itself.
pub type Fram<S, E, const PAGE: usize = 512> = Eeprom<S, E, 1, PAGE>;

/// Why a call to an [`Eeprom`] failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum EepromError<E> {
    /// The driver failed.
    Driver(E),
    /// The call reaches past the end, where some chips would wrap round to the start.
    OutOfBounds,
    /// The call is not for whole words, or whole pages.
    NotAligned,
}

impl<E: Debug> NorFlashError for EepromError<E> {
    fn kind(&self) -> NorFlashErrorKind {
        match self {
            Self::Driver(_) => NorFlashErrorKind::Other,
            Self::OutOfBounds => NorFlashErrorKind::OutOfBounds,
            Self::NotAligned => NorFlashErrorKind::NotAligned,
        }
    }
}

impl<S, E, const GROUP: usize, const PAGE: usize> Eeprom<S, E, GROUP, PAGE> {
    const WORD: usize = if GROUP < CHUNK { GROUP } else { CHUNK };
    /// How many bytes of the chip a chunk takes.
    const STRIDE: usize = GROUP.next_multiple_of(CHUNK);

    /// Wraps the driver, whose writes must be complete when they return.
    pub const fn new(storage: S) -> Self {
        const {
            assert!(GROUP.is_power_of_two(), "GROUP must be a power of two");
            assert!(PAGE > 0 && PAGE.is_multiple_of(CHUNK), "PAGE must be a multiple of 32");
        }
        Self(storage, PhantomData)
    }

    /// Gives the driver back.
    pub fn into_inner(self) -> S {
        self.0
    }

    /// Splits `len` bytes from `offset` into parts that lie in one chunk each, and gives the
    /// address in the chip and the length of each.
    fn parts(
        offset: u32,
        len: usize,
        unit: usize,
        capacity: usize,
    ) -> Result<impl Iterator<Item = (u32, usize)> + use<S, E, GROUP, PAGE>, EepromError<E>> {
        let mut at = offset as usize;
        let end = at.checked_add(len).filter(|&end| end <= capacity);
        let end = end.ok_or(EepromError::OutOfBounds)?;
        if !at.is_multiple_of(unit) || !end.is_multiple_of(unit) {
            return Err(EepromError::NotAligned);
        }
        Ok(core::iter::from_fn(move || {
            let address = at / CHUNK * Self::STRIDE + at % CHUNK;
            let len = (end - at).min(CHUNK - at % CHUNK);
            at += len;
            (len > 0).then_some((address as u32, len))
        }))
    }
}

impl<S, E: Debug, const GROUP: usize, const PAGE: usize> ErrorType for Eeprom<S, E, GROUP, PAGE> {
    type Error = EepromError<E>;
}

blocking_and_async!(
    impl<S, E: Debug, const GROUP: usize, const PAGE: usize> ReadNorFlash for Eeprom<S, E, GROUP, PAGE>
    where
        S: Storage<Error = E>,
    {
        const READ_SIZE: usize = 1;

        async fn read(&mut self, offset: u32, mut bytes: &mut [u8]) -> Result<(), Self::Error> {
            for (address, len) in Self::parts(offset, bytes.len(), 1, self.capacity())? {
                let part = bytes.split_off_mut(..len).unwrap_or_default();
                self.0.read(address, part).await.map_err(EepromError::Driver)?;
            }
            Ok(())
        }

        fn capacity(&self) -> usize {
            self.0.capacity() / Self::STRIDE * CHUNK / PAGE * PAGE
        }
    }

    impl<S, E: Debug, const GROUP: usize, const PAGE: usize> NorFlash for Eeprom<S, E, GROUP, PAGE>
    where
        S: Storage<Error = E>,
    {
        const WRITE_SIZE: usize = Self::WORD;
        const ERASE_SIZE: usize = PAGE;

        async fn erase(&mut self, from: u32, to: u32) -> Result<(), Self::Error> {
            let len = to.checked_sub(from).ok_or(EepromError::OutOfBounds)?;
            let blank = Chunk([0xFF; CHUNK]);
            for (address, _) in Self::parts(from, len as usize, PAGE, self.capacity())? {
                self.0.write(address, &blank.0).await.map_err(EepromError::Driver)?;
            }
            Ok(())
        }

        async fn write(&mut self, offset: u32, mut bytes: &[u8]) -> Result<(), Self::Error> {
            for (address, len) in Self::parts(offset, bytes.len(), Self::WORD, self.capacity())? {
                let part = bytes.split_off(..len).unwrap_or_default();
                self.0.write(address, part).await.map_err(EepromError::Driver)?;
            }
            Ok(())
        }
    }
);
