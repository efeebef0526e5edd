//! One bank of a ring, and how far it is filled.

use crate::{
    geometry::{Geometry, Region},
    header::Header,
};

/// All positions are offsets into the flash.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bank {
    pub header: Header,
    pub start: u32,
    /// Where the next record goes.
    pub next: u32,
}

impl Bank {
    pub fn new(header: Header, start: u32) -> Self {
        Self { header, start, next: start + header.geometry().first_slot() }
    }

    /// Makes it the next bank of its ring, empty.
    pub fn advance(&mut self) {
        let len = self.pages().len;
        self.start -= self.header.bank() * len;
        self.header.advance();
        self.start += self.header.bank() * len;
        self.next = self.first_slot();
    }

    pub fn geometry(&self) -> Geometry {
        self.header.geometry()
    }

    /// Whether it has the format that holds more than a worker's window, counters and stock.
    pub fn is_upgraded(&self) -> bool {
        self.geometry().version > 1
    }

    pub fn pages(&self) -> Region {
        Region { start: self.start, len: self.geometry().bank_len }
    }

    pub fn first_slot(&self) -> u32 {
        self.start + self.geometry().first_slot()
    }

    pub fn slot_len(&self) -> u32 {
        self.geometry().slot_len()
    }

    pub fn seal_slot(&self) -> u32 {
        self.start + self.geometry().seal_slot()
    }

    pub fn is_full(&self) -> bool {
        self.next >= self.seal_slot()
    }

    /// Has the next change go to another bank.
    pub fn close(&mut self) {
        self.next = self.seal_slot();
    }
}
