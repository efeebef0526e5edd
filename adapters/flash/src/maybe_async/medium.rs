//! Pairs of copies on flash: reading them, and writing them so that the write is known to hold.

use core::marker::PhantomData;

use super::{NorFlash, maybe_async};
use crate::{
    FlashError,
    bank::Banks,
    geometry::{Geometry, MAX_WORD, Plan, Region},
    record::{self, Buffer},
};

pub(crate) type Outcome<T, M> = Result<T, FlashError<<M as Medium>::Error>>;

/// Flash for one purpose: a chip, or an image of one.
#[maybe_async(AFIT)]
pub(crate) trait Medium: Banks {
    type Error;

    fn plan(&self) -> Plan;

    fn capacity(&self) -> u32;

    async fn read(&mut self, at: u32, bytes: &mut [u8]) -> Result<(), Self::Error>;

    async fn write(&mut self, at: u32, bytes: &[u8]) -> Result<(), Self::Error>;

    async fn erase(&mut self, from: u32, to: u32) -> Result<(), Self::Error>;

    /// Reads two copies, leaving a valid one in `buffer` if there is one.
    async fn read_pair(&mut self, at: u32, size: Size, buffer: &mut [u8]) -> Outcome<Pair, Self> {
        let second_at = at + size.padded;
        let second = self.read_copy(second_at, size, buffer).await?;
        Ok(match (self.read_copy(at, size, buffer).await?, second) {
            (Found::Valid(_), Found::Valid(_)) => Pair::Whole,
            (Found::Valid(_), _) => Pair::OneCopy,
            (_, Found::Valid(_)) => match self.read_copy(second_at, size, buffer).await? {
                Found::Valid(_) => Pair::OneCopy,
                _ => Pair::Damaged,
            },
            (Found::Blank, Found::Blank) => Pair::Blank,
            // The second copy is begun only once the first is whole, so no cut leaves this.
            (Found::Invalid, Found::Invalid) => Pair::Damaged,
            _ => Pair::Torn,
        })
    }

    async fn read_copy(&mut self, at: u32, size: Size, buffer: &mut [u8]) -> Outcome<Found, Self> {
        let copy = buffer.get_mut(..size.padded as usize).ok_or(FlashError::BadRegion)?;
        self.read(at, copy).await.map_err(FlashError::Driver)?;
        if copy.iter().all(|&byte| byte == 0xFF) {
            return Ok(Found::Blank);
        }
        Ok(record::verify(copy, size.len).map_or(Found::Invalid, Found::Valid))
    }

    /// Writes the record in `buffer` twice, the second time only once the first has held.
    async fn write_pair(&mut self, at: u32, size: Size, buffer: &mut [u8]) -> Outcome<(), Self> {
        self.write_copy(at, size, buffer).await?;
        self.write_copy(at + size.padded, size, buffer).await
    }

    /// Signs the record in `buffer`, writes it and reads it back.
    async fn write_copy(&mut self, at: u32, size: Size, buffer: &mut [u8]) -> Outcome<(), Self> {
        let crc = record::sign(buffer, size.len).ok_or(FlashError::BadRegion)?;
        let copy = buffer.get(..size.padded as usize).ok_or(FlashError::BadRegion)?;
        self.write(at, copy).await.map_err(FlashError::Driver)?;
        let has_held = self.read_copy(at, size, buffer).await? == Found::Valid(crc);
        if has_held { Ok(()) } else { Err(FlashError::WriteFailed) }
    }

    /// Makes a blank copy invalid. If that fails, it is most likely invalid too.
    async fn spoil(&mut self, at: u32, size: Size, buffer: &mut [u8]) {
        record::sign(buffer, size.len);
        // At both ends, since what an unreadable word reads as could undo one of them.
        if let Some([first, .., last]) = buffer.get_mut(..size.len as usize) {
            (*first, *last) = (!*first, !*last);
        }
        let _ = self.write(at, buffer.get(..size.padded as usize).unwrap_or_default()).await;
    }

    async fn is_blank(&mut self, pages: Region, buffer: &mut [u8]) -> Outcome<bool, Self> {
        let word = self.plan().older.word;
        let (mut at, stride) = (pages.start, MAX_WORD / word * word);
        while at < pages.end() {
            let size = Size { len: 0, padded: stride.min(pages.end() - at) };
            if self.read_copy(at, size, buffer).await? != Found::Blank {
                return Ok(false);
            }
            at += size.padded;
        }
        Ok(true)
    }

    /// A record that survived the erase would later pass for the newest.
    async fn erase_and_check(&mut self, pages: Region, buffer: &mut [u8]) -> Outcome<(), Self> {
        self.erase(pages.start, pages.end()).await.map_err(FlashError::Driver)?;
        if self.is_blank(pages, buffer).await? { Ok(()) } else { Err(FlashError::WriteFailed) }
    }
}

/// The length of a copy, without its padding and with it.
#[derive(Clone, Copy)]
pub(crate) struct Size {
    pub len: u32,
    pub padded: u32,
}

impl Size {
    #[inline(always)]
    pub fn new(geometry: Geometry, len: u32) -> Self {
        Self { len, padded: geometry.padded(len) }
    }

    #[inline(always)]
    pub fn of_record(geometry: Geometry) -> Self {
        Self::new(geometry, geometry.record_len)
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

/// What a region holds, on the flash `F`.
pub(crate) trait Purpose<F> {
    const PLAN: Plan;
}

/// The driver's page size and write size, and the larger of its read and write sizes.
pub(crate) const fn sizes<F: NorFlash>() -> (u32, u32, u32) {
    let word = if F::WRITE_SIZE > F::READ_SIZE { F::WRITE_SIZE } else { F::READ_SIZE };
    assert!(word <= MAX_WORD as usize, "flash is read and written in 1 to 32 bytes");
    assert!(word.is_multiple_of(F::WRITE_SIZE) && word.is_multiple_of(F::READ_SIZE));
    assert!(F::ERASE_SIZE.is_multiple_of(word));
    (F::ERASE_SIZE as u32, F::WRITE_SIZE as u32, word as u32)
}

#[derive(Debug)]
pub(crate) struct Chip<F, P>(pub F, pub PhantomData<P>);

impl<F, P: Purpose<F>> Banks for Chip<F, P> {
    const FIXED: Option<Geometry> = P::PLAN.fixed();
}

#[maybe_async(AFIT)]
impl<F: NorFlash, P: Purpose<F>> Medium for Chip<F, P> {
    type Error = F::Error;

    #[inline(always)]
    fn plan(&self) -> Plan {
        P::PLAN
    }

    fn capacity(&self) -> u32 {
        self.0.capacity().try_into().unwrap_or(u32::MAX)
    }

    async fn read(&mut self, at: u32, bytes: &mut [u8]) -> Result<(), F::Error> {
        let at = at as usize;
        let is_aligned = const { Self::FIXED.is_some() && 8usize.is_multiple_of(F::READ_SIZE) };
        if is_aligned
            || (at.is_multiple_of(F::READ_SIZE) && bytes.len().is_multiple_of(F::READ_SIZE))
        {
            return self.0.read(at as u32, bytes).await;
        }
        // The region was laid out by a driver with another read size.
        let mut buffer = Buffer([0; MAX_WORD as usize]);
        let word = buffer.0.get_mut(..F::READ_SIZE).unwrap_or_default();
        for (at, byte) in (at..).zip(bytes) {
            self.0.read((at - at % F::READ_SIZE) as u32, word).await?;
            *byte = word.get(at % F::READ_SIZE).copied().unwrap_or_default();
        }
        Ok(())
    }

    async fn write(&mut self, at: u32, bytes: &[u8]) -> Result<(), F::Error> {
        self.0.write(at, bytes).await
    }

    async fn erase(&mut self, from: u32, to: u32) -> Result<(), F::Error> {
        self.0.erase(from, to).await
    }
}
