//! EEPROM and FRAM, which are written without an erase.

use std::{
    cell::{RefCell, RefMut},
    rc::Rc,
};

use embedded_storage::{ReadStorage, Storage};

use super::{Fault, State, between_yields};

/// Memory that rewrites a whole group of `GROUP` bytes to change any of them, so that a cut spoils
/// the group. FRAM has groups of 1. Clones are handles to one chip.
///
/// Of the faults in [`State`], it has power cuts, stuck bits and `is_worn_out`.
#[derive(Clone)]
pub struct Eeprom<const GROUP: usize>(Rc<RefCell<State>>);

impl<const GROUP: usize> Eeprom<GROUP> {
    /// A chip with these contents, which are whole groups.
    pub fn holding(bytes: Vec<u8>) -> Self {
        assert!(bytes.len().is_multiple_of(GROUP), "the contents must be whole groups");
        Self(Rc::new(RefCell::new(State::new(bytes, GROUP, 0))))
    }

    /// Its contents and faults. Drop the guard before the next call to the driver.
    pub fn state(&self) -> RefMut<'_, State> {
        self.0.borrow_mut()
    }
}

impl<const GROUP: usize> ReadStorage for Eeprom<GROUP> {
    type Error = Fault;

    fn read(&mut self, offset: u32, bytes: &mut [u8]) -> Result<(), Fault> {
        let state = self.state();
        state.check_power().map(|()| state.read_raw(offset as usize, bytes))
    }

    fn capacity(&self) -> usize {
        self.0.borrow().bytes.len()
    }
}

impl<const GROUP: usize> Storage for Eeprom<GROUP> {
    fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<(), Fault> {
        let (start, state) = (offset as usize, &mut *self.state());
        assert!(start + bytes.len() <= state.bytes.len(), "the write is out of bounds");
        state.check_power()?;
        let done = state.spend(bytes.len(), false);
        if state.is_worn_out {
            return state.check_power();
        }
        state.bytes[start..][..done].copy_from_slice(&bytes[..done]);
        if done < bytes.len() {
            // The chip erases the group and then programs it. The cut comes before, between or in these.
            let group = &mut state.bytes[(start + done) / GROUP * GROUP..][..GROUP];
            match state.random.u8(..3) {
                0 => {}
                1 => group.fill(0xFF),
                _ => state.random.fill(group),
            }
        }
        state.check_power()
    }
}

impl<const GROUP: usize> embedded_storage_async::ReadStorage for Eeprom<GROUP> {
    type Error = Fault;

    async fn read(&mut self, offset: u32, bytes: &mut [u8]) -> Result<(), Fault> {
        ReadStorage::read(self, offset, bytes)
    }

    fn capacity(&self) -> usize {
        ReadStorage::capacity(self)
    }
}

impl<const GROUP: usize> embedded_storage_async::Storage for Eeprom<GROUP> {
    async fn write(&mut self, offset: u32, bytes: &[u8]) -> Result<(), Fault> {
        between_yields(|| Storage::write(self, offset, bytes)).await
    }
}
