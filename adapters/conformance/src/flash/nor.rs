//! NOR flash, with or without ECC.

use std::{
    cell::{RefCell, RefMut},
    marker::PhantomData,
    ops::Range,
    rc::Rc,
};

use embedded_storage::nor_flash::{ErrorType, NorFlash, ReadNorFlash};
use embedded_storage_async::nor_flash as asynch;

use super::{
    Chip, EraseFault, Fault, State, between_yields,
    chips::{EccReport, Rewrite},
    state::Word,
};

/// A [`Chip`] behind a driver that is both blocking and async. Clones are handles to one chip.
pub struct Flash<C>(Rc<RefCell<State>>, PhantomData<C>);

impl<C> Clone for Flash<C> {
    fn clone(&self) -> Self {
        Self(self.0.clone(), PhantomData)
    }
}

/// It leaves out the contents.
impl<C> std::fmt::Debug for Flash<C> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Flash").finish_non_exhaustive()
    }
}

impl<C: Chip> Flash<C> {
    /// Flash of `pages` times the erase size that reads as blank. It still has to be erased, since
    /// a cut erase can leave flash so.
    pub fn blank(pages: usize) -> Self {
        Self::holding(vec![C::ERASED; pages * C::ERASE_SIZE])
    }

    /// Flash as a programmer leaves it, with every word written.
    pub fn holding(bytes: Vec<u8>) -> Self {
        let sectors = Self::sectors(bytes.len()).count();
        Self(Rc::new(RefCell::new(State::new(bytes, C::WRITE_SIZE, sectors))), PhantomData)
    }

    /// Its contents and faults. Drop the guard before the next call to the driver.
    pub fn state(&self) -> RefMut<'_, State> {
        self.0.borrow_mut()
    }

    /// The range of all its offsets.
    pub fn all(&self) -> Range<u32> {
        0..self.capacity() as u32
    }

    /// Short for [`State::power_on`].
    pub fn power_on(&self, for_bytes: Option<usize>) {
        self.state().power_on(for_bytes);
    }

    fn sectors(capacity: usize) -> impl Iterator<Item = Range<usize>> {
        let sizes = C::SMALL_SECTORS.iter().copied().chain(std::iter::repeat(C::ERASE_SIZE));
        let sectors = sizes.scan(0, |end, size| Some(std::mem::replace(end, *end + size)..*end));
        sectors.take_while(move |sector| sector.end <= capacity)
    }

    /// The numbers of the words that `place` touches.
    fn words(place: &Range<usize>) -> Range<usize> {
        place.start / C::WRITE_SIZE..place.end.div_ceil(C::WRITE_SIZE)
    }

    fn place_of(word: usize) -> Range<usize> {
        word * C::WRITE_SIZE..(word + 1) * C::WRITE_SIZE
    }

    fn checked(&self, offset: u32, buffer: &[u8], unit: usize) -> Range<usize> {
        let place = offset as usize..offset as usize + buffer.len();
        assert!(place.end <= self.capacity(), "{place:?} is out of bounds");
        assert!(
            place.start.is_multiple_of(unit) && place.end.is_multiple_of(unit),
            "{place:?} is not aligned to {unit} bytes"
        );
        assert!(
            buffer.as_ptr().addr().is_multiple_of(C::BUFFER_ALIGN),
            "the buffer is not aligned in RAM"
        );
        place
    }

    fn read_in_units(&self, unit: usize, offset: u32, bytes: &mut [u8]) -> Result<(), Fault> {
        let (place, mut state) = (self.checked(offset, bytes, unit), self.state());
        state.check_power()?;
        let Some(report) = C::ECC else {
            state.read_raw(place.start, bytes);
            return Ok(());
        };
        bytes.copy_from_slice(&state.bytes[place.clone()]);
        for word in Self::words(&place) {
            if state.words[word] == Word::Torn
                || state.wrong_bits(Self::place_of(word)).nth(1).is_some()
            {
                match (report, &mut state.on_interrupt) {
                    (EccReport::Error, _) => return Err(Fault::Unreadable),
                    (_, Some(handler)) => handler(Self::place_of(word).start as u32),
                    (_, None) => panic!("reading {place:?} raised an interrupt with no handler"),
                }
            }
        }
        Ok(())
    }

    /// What a write of `new` over `old` leaves: it only moves bits away from their erased value.
    fn merged(old: u8, new: u8) -> u8 {
        C::ERASED ^ ((old ^ C::ERASED) | (new ^ C::ERASED))
    }

    /// Programs the bytes of one call at once, as serial flash does.
    fn write_plain(state: &mut State, place: Range<usize>, bytes: &[u8], done: usize) {
        let (mut before, mut after) = (bytes.to_vec(), bytes.to_vec());
        state.read_raw(place.start, &mut before);
        let old = &state.bytes[place.clone()];
        let wanted: Vec<u8> = old.iter().zip(bytes).map(|(&a, &b)| Self::merged(a, b)).collect();
        change(state, place.start, &wanted, done);
        state.read_raw(place.start, &mut after);
        // A write that left no trace cannot be told from none.
        if before != after {
            state.words[Self::words(&place)].fill(Word::Written);
        }
    }

    /// Programs one word and its ECC, of which the power lasts for `done` bytes.
    fn write_with_ecc(
        state: &mut State,
        word: usize,
        bytes: &[u8],
        done: usize,
    ) -> Result<(), Fault> {
        let place = Self::place_of(word);
        let mut outcome = match (state.words[word], C::REWRITE) {
            (Word::Erased, _) | (Word::Written, Rewrite::Merges) => Word::Written,
            (Word::Written | Word::Torn, Rewrite::Fails) => return Err(Fault::Failed),
            _ => Word::Torn,
        };
        let mut wanted = bytes.to_vec();
        let old = &state.bytes[place.clone()];
        wanted.iter_mut().zip(old).for_each(|(new, &old)| *new = Self::merged(old, *new));
        if done < bytes.len() {
            match state.random.u8(..8) {
                0 => return Ok(()),
                1 if state.words[word] == Word::Erased => {
                    state.words[word] = Word::Weak;
                    return Ok(());
                }
                // ECC can take a word with three or more wrong bits for a sound one.
                2 => {}
                _ => outcome = Word::Torn,
            }
        }
        change(state, place.start, &wanted, done);
        let is_blank = state.bytes[place].iter().all(|&byte| byte == C::ERASED);
        let is_weak = done < bytes.len() && outcome == Word::Written && is_blank;
        state.words[word] = if is_weak { Word::Weak } else { outcome };
        Ok(())
    }

    fn erase_sector(state: &mut State, number: usize, sector: Range<usize>) -> Result<(), Fault> {
        state.check_power()?;
        state.erases[number] += 1;
        let done = state.spend(sector.len(), true);
        let fault = state.erase_faults.get(&number).copied();
        match if state.is_worn_out { Some(EraseFault::Ignored) } else { fault } {
            None if done == sector.len() => {
                state.words[Self::words(&sector)].fill(Word::Erased);
                state.bytes[sector].fill(C::ERASED);
            }
            None => Self::cut_erase(state, sector, done),
            Some(EraseFault::Reported) => return state.check_power().and(Err(Fault::Failed)),
            Some(fault) => {
                for word in Self::words(&sector) {
                    let bytes = &mut state.bytes[Self::place_of(word)];
                    let was_blank = bytes.iter().all(|&byte| byte == C::ERASED)
                        && state.words[word] != Word::Torn;
                    if was_blank || (fault == EraseFault::Partial && state.random.u8(..8) > 0) {
                        bytes.fill(C::ERASED);
                        state.words[word] = Word::Erased;
                    }
                }
            }
        }
        state.check_power()
    }

    /// Leaves no word fit to write. With ECC, most words that are half erased are unreadable.
    fn cut_erase(state: &mut State, sector: Range<usize>, done: usize) {
        let before = state.bytes[sector.clone()].to_vec();
        change(state, sector.start, &vec![C::ERASED; sector.len()], done);
        for (word, before) in Self::words(&sector).zip(before.chunks(C::WRITE_SIZE)) {
            let after = &state.bytes[Self::place_of(word)];
            let is_half_erased = after != before && after.iter().any(|&byte| byte != C::ERASED);
            let was_torn = after == before && state.words[word] == Word::Torn;
            let is_torn =
                was_torn || (C::ECC.is_some() && is_half_erased && state.random.u8(..4) > 0);
            state.words[word] = if is_torn { Word::Torn } else { Word::Written };
        }
    }
}

/// Makes `start..` hold `wanted`, of which the power lasts for `done` bytes.
fn change(state: &mut State, start: usize, wanted: &[u8], done: usize) {
    state.bytes[start..][..done].copy_from_slice(&wanted[..done]);
    if done == wanted.len() {
        return;
    }
    // A clean stop, one byte half done, all the rest half done, or noise throughout.
    let (unsure, is_noise) = match state.random.u8(..4) {
        0 => (0..0, false),
        1 => (done..done + 1, false),
        2 => (done..wanted.len(), false),
        _ => (0..wanted.len(), true),
    };
    for at in unsure {
        let (byte, bits) = (&mut state.bytes[start + at], state.random.u8(..));
        *byte = if is_noise { bits } else { *byte & bits | wanted[at] & !bits };
    }
}

impl<C> ErrorType for Flash<C> {
    type Error = Fault;
}

impl<C: Chip> ReadNorFlash for Flash<C> {
    const READ_SIZE: usize = C::READ_SIZE;

    fn read(&mut self, offset: u32, bytes: &mut [u8]) -> Result<(), Fault> {
        self.read_in_units(C::READ_SIZE, offset, bytes)
    }

    fn capacity(&self) -> usize {
        self.0.borrow().bytes.len()
    }
}

impl<C: Chip> NorFlash for Flash<C> {
    const WRITE_SIZE: usize = C::WRITE_SIZE;
    const ERASE_SIZE: usize = C::ERASE_SIZE;

    fn erase(&mut self, from: u32, to: u32) -> Result<(), Fault> {
        let (place, capacity) = (from as usize..to as usize, self.capacity());
        let sectors = (Self::sectors(capacity).enumerate())
            .filter(|(_, sector)| place.start <= sector.start && sector.end <= place.end);
        let sectors: Vec<_> = sectors.collect();
        let len: usize = sectors.iter().map(|(_, sector)| sector.len()).sum();
        assert!(place.start + len == place.end, "{place:?} is not whole sectors of the flash");
        let state = &mut self.state();
        sectors.into_iter().try_for_each(|(number, it)| Self::erase_sector(state, number, it))
    }

    fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<(), Fault> {
        let (place, state) = (self.checked(offset, bytes, C::WRITE_SIZE), &mut self.state());
        state.check_power()?;
        let is_erased = |word: &Word| matches!(word, Word::Erased | Word::Weak);
        assert!(
            state.allows_rewrites || state.words[Self::words(&place)].iter().all(is_erased),
            "{place:?} is written twice"
        );
        let done = state.spend(bytes.len(), false);
        match C::ECC {
            _ if state.is_worn_out => {}
            None => Self::write_plain(state, place, bytes, done),
            Some(_) => {
                let words = Self::words(&place).zip(bytes.chunks(C::WRITE_SIZE));
                for (at, (word, bytes)) in (0..=done).step_by(C::WRITE_SIZE).zip(words) {
                    Self::write_with_ecc(state, word, bytes, bytes.len().min(done - at))?;
                }
            }
        }
        state.check_power()
    }
}

impl<C: Chip> asynch::ReadNorFlash for Flash<C> {
    const READ_SIZE: usize = C::ASYNC_READ_SIZE;

    async fn read(&mut self, offset: u32, bytes: &mut [u8]) -> Result<(), Fault> {
        self.read_in_units(C::ASYNC_READ_SIZE, offset, bytes)
    }

    fn capacity(&self) -> usize {
        ReadNorFlash::capacity(self)
    }
}

impl<C: Chip> asynch::NorFlash for Flash<C> {
    const WRITE_SIZE: usize = C::WRITE_SIZE;
    const ERASE_SIZE: usize = C::ERASE_SIZE;

    async fn erase(&mut self, from: u32, to: u32) -> Result<(), Fault> {
        between_yields(|| NorFlash::erase(self, from, to)).await
    }

    async fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<(), Fault> {
        between_yields(|| NorFlash::write(self, offset, bytes)).await
    }
}
