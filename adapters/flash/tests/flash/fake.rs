use std::{
    cell::{RefCell, RefMut},
    rc::Rc,
};

use embedded_storage::nor_flash::*;

/// Clones are handles to one chip, which is written in words of `W` bytes.
#[derive(Clone)]
pub struct Fake<const W: usize, const PAGE: usize>(Rc<RefCell<State>>);

pub struct State {
    pub bytes: Vec<u8>,
    /// Per byte: whether it may be written.
    erased: Vec<bool>,
    pub erases: Vec<u32>,
    /// How many more bytes are written or erased before the power goes.
    pub power_for: Option<usize>,
    pub is_off: bool,
    /// Writes and erases report success and do nothing.
    pub is_worn_out: bool,
    pub bytes_changed: usize,
    pub random: fastrand::Rng,
}

impl<const W: usize, const PAGE: usize> Fake<W, PAGE> {
    pub fn blank(pages: usize) -> Self {
        Self::holding(vec![0xFF; pages * PAGE])
    }

    /// As a programmer leaves it, with every word written.
    pub fn holding(bytes: Vec<u8>) -> Self {
        Self(Rc::new(RefCell::new(State {
            erased: vec![false; bytes.len()],
            erases: vec![0; bytes.len() / PAGE],
            bytes,
            power_for: None,
            is_off: false,
            is_worn_out: false,
            bytes_changed: 0,
            random: fastrand::Rng::with_seed(1),
        })))
    }

    pub fn state(&self) -> RefMut<'_, State> {
        self.0.borrow_mut()
    }

    pub fn all(&self) -> std::ops::Range<u32> {
        0..self.capacity() as u32
    }

    pub fn power_on(&self, power_for: Option<usize>) {
        let mut state = self.state();
        (state.is_off, state.power_for) = (false, power_for);
    }
}

impl State {
    /// Makes `start..` read as `wanted`, unless the power goes first.
    fn change(&mut self, start: usize, wanted: &[u8]) -> Result<(), NorFlashErrorKind> {
        if self.is_off {
            return Err(NorFlashErrorKind::Other);
        }
        let done = self.power_for.map_or(wanted.len(), |left| left.min(wanted.len()));
        self.power_for = self.power_for.map(|left| left - done);
        self.bytes_changed += done;
        if self.is_worn_out {
            return Ok(());
        }
        self.bytes[start..][..done].copy_from_slice(&wanted[..done]);
        if done == wanted.len() {
            return Ok(());
        }
        self.is_off = true;
        // A clean stop, one byte half done, all the rest half done, or noise throughout.
        let (unsure, is_noise) = match self.random.u8(..4) {
            0 => (0..0, false),
            1 => (done..done + 1, false),
            2 => (done..wanted.len(), false),
            _ => (0..wanted.len(), true),
        };
        for at in unsure {
            let (byte, bits) = (&mut self.bytes[start + at], self.random.u8(..));
            *byte = if is_noise { bits } else { *byte & bits | wanted[at] & !bits };
        }
        Err(NorFlashErrorKind::Other)
    }
}

impl<const W: usize, const PAGE: usize> ErrorType for Fake<W, PAGE> {
    type Error = NorFlashErrorKind;
}

impl<const W: usize, const PAGE: usize> ReadNorFlash for Fake<W, PAGE> {
    const READ_SIZE: usize = W;

    fn read(&mut self, offset: u32, bytes: &mut [u8]) -> Result<(), Self::Error> {
        check_read(self, offset, bytes.len()).unwrap();
        let state = self.state();
        bytes.copy_from_slice(&state.bytes[offset as usize..][..bytes.len()]);
        if state.is_off { Err(NorFlashErrorKind::Other) } else { Ok(()) }
    }

    fn capacity(&self) -> usize {
        self.0.borrow().bytes.len()
    }
}

impl<const W: usize, const PAGE: usize> NorFlash for Fake<W, PAGE> {
    const WRITE_SIZE: usize = W;
    const ERASE_SIZE: usize = PAGE;

    fn erase(&mut self, from: u32, to: u32) -> Result<(), Self::Error> {
        check_erase(self, from, to).unwrap();
        let mut state = self.state();
        for page in from as usize / PAGE..to as usize / PAGE {
            let erased = state.change(page * PAGE, &[0xFF; PAGE]);
            state.erased[page * PAGE..][..PAGE].fill(erased.is_ok());
            state.erases[page] += 1;
            erased?;
        }
        Ok(())
    }

    fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<(), Self::Error> {
        check_write(self, offset, bytes.len()).unwrap();
        let (mut state, place) = (self.state(), offset as usize..offset as usize + bytes.len());
        assert!(!state.erased[place.clone()].contains(&false), "{place:?} is written twice");
        let written = state.change(place.start, bytes);
        // A write that left no trace cannot be told from none.
        if state.bytes[place.clone()].iter().any(|&byte| byte != 0xFF) {
            state.erased[place].fill(false);
        }
        written
    }
}
