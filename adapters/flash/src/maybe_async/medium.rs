//! Pairs of copies on flash: reading them, and writing them so that the write is known to hold.

use core::marker::PhantomData;

use super::{NorFlash, maybe_async};
use crate::{
    FlashError,
    geometry::{Geometry, Kind, MAX_WORD},
    record::{self, Buffer, SMALL_BUFFER},
};

/// Flash with a geometry: a chip, or an image of one.
#[maybe_async(AFIT)]
pub(crate) trait Medium {
    type Error;

    fn geometry(&self) -> Geometry;

    async fn read(&mut self, at: u32, bytes: &mut [u8]) -> Result<(), Self::Error>;

    async fn write(&mut self, at: u32, bytes: &[u8]) -> Result<(), Self::Error>;

    async fn erase(&mut self, from: u32, to: u32) -> Result<(), Self::Error>;

    /// Reads two copies that are `len` long, leaving a valid one in `buffer` if there is one.
    async fn read_pair(
        &mut self,
        at: u32,
        len: u32,
        buffer: &mut [u8],
    ) -> Result<Pair, FlashError<Self::Error>> {
        let second_at = at + self.geometry().padded(len);
        let second = self.read_copy(second_at, len, buffer).await?;
        Ok(match (self.read_copy(at, len, buffer).await?, second) {
            (Found::Valid(_), Found::Valid(_)) => Pair::Whole,
            (Found::Valid(_), _) => Pair::OneCopy,
            (_, Found::Valid(_)) => match self.read_copy(second_at, len, buffer).await? {
                Found::Valid(_) => Pair::OneCopy,
                _ => Pair::Damaged,
            },
            (Found::Blank, Found::Blank) => Pair::Blank,
            // The second copy is begun only once the first is whole, so no cut leaves this.
            (Found::Invalid, Found::Invalid) => Pair::Damaged,
            _ => Pair::Torn,
        })
    }

    async fn read_copy(
        &mut self,
        at: u32,
        len: u32,
        buffer: &mut [u8],
    ) -> Result<Found, FlashError<Self::Error>> {
        let copy =
            buffer.get_mut(..self.geometry().padded(len) as usize).ok_or(FlashError::BadRegion)?;
        self.read(at, copy).await.map_err(FlashError::Driver)?;
        if copy.iter().all(|&byte| byte == 0xFF) {
            return Ok(Found::Blank);
        }
        Ok(record::verify(copy, len).map_or(Found::Invalid, Found::Valid))
    }

    /// Signs the record in `buffer` and writes it twice, reading each copy back.
    async fn write_pair(
        &mut self,
        at: u32,
        len: u32,
        buffer: &mut [u8],
    ) -> Result<(), FlashError<Self::Error>> {
        let crc = record::sign(buffer, len).ok_or(FlashError::BadRegion)?;
        let padded = self.geometry().padded(len);
        for at in [at, at + padded] {
            let copy = buffer.get(..padded as usize).ok_or(FlashError::BadRegion)?;
            self.write(at, copy).await.map_err(FlashError::Driver)?;
            if self.read_copy(at, len, buffer).await? != Found::Valid(crc) {
                return Err(FlashError::WriteFailed);
            }
        }
        Ok(())
    }

    async fn is_blank(&mut self, from: u32, to: u32) -> Result<bool, FlashError<Self::Error>> {
        let (mut buffer, word) = (Buffer([0; SMALL_BUFFER]), self.geometry().word);
        let (mut at, stride) = (from, MAX_WORD / word * word);
        while at < to {
            if self.read_copy(at, stride.min(to - at), &mut buffer.0).await? != Found::Blank {
                return Ok(false);
            }
            at = at.saturating_add(stride);
        }
        Ok(true)
    }

    /// A record that survived the erase would later pass for the newest.
    async fn erase_and_check(&mut self, from: u32, to: u32) -> Result<(), FlashError<Self::Error>> {
        self.erase(from, to).await.map_err(FlashError::Driver)?;
        if self.is_blank(from, to).await? { Ok(()) } else { Err(FlashError::WriteFailed) }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Found {
    Blank,
    Invalid,
    Valid(u32),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Pair {
    Blank,
    /// A write that was cut, or a stray bit. It was never acknowledged.
    Torn,
    /// It may have been acknowledged, and cannot be read.
    Damaged,
    OneCopy,
    Whole,
}

impl Pair {
    pub fn is_readable(self) -> bool {
        matches!(self, Self::OneCopy | Self::Whole)
    }
}

/// The records that a region holds.
pub(crate) trait RecordSet {
    const KIND: Kind;
    const RECORD_LEN: u32;
    const NAMES: u32;
}

#[derive(Debug)]
pub(crate) struct Chip<F, C>(pub F, pub PhantomData<C>);

impl<F: NorFlash, C: RecordSet> Chip<F, C> {
    pub const GEOMETRY: Geometry = {
        let word = if F::WRITE_SIZE > F::READ_SIZE { F::WRITE_SIZE } else { F::READ_SIZE };
        assert!(word <= MAX_WORD as usize, "flash is read and written in 1 to 32 bytes");
        assert!(word.is_multiple_of(F::WRITE_SIZE) && word.is_multiple_of(F::READ_SIZE));
        assert!(F::ERASE_SIZE.is_multiple_of(word));
        Geometry::new(C::KIND, word as u32, F::ERASE_SIZE as u32, C::RECORD_LEN, C::NAMES)
    };
}

#[maybe_async(AFIT)]
impl<F: NorFlash, C: RecordSet> Medium for Chip<F, C> {
    type Error = F::Error;

    #[inline]
    fn geometry(&self) -> Geometry {
        Self::GEOMETRY
    }

    async fn read(&mut self, at: u32, bytes: &mut [u8]) -> Result<(), F::Error> {
        self.0.read(at, bytes).await
    }

    async fn write(&mut self, at: u32, bytes: &[u8]) -> Result<(), F::Error> {
        self.0.write(at, bytes).await
    }

    async fn erase(&mut self, from: u32, to: u32) -> Result<(), F::Error> {
        self.0.erase(from, to).await
    }
}
