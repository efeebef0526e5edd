//! One bank of a ring, and how far it is filled.

use core::{fmt, marker::PhantomData};

use crate::{
    geometry::{Geometry, Region},
    header::Header,
};

/// What is known of a medium's banks when compiling.
pub(crate) trait Banks {
    /// Where their slots are, if every bank that suits the medium has them in the same places.
    /// Positions then fold to constants, which saves a firmware with only ids a kilobyte.
    const FIXED: Option<Geometry>;
}

/// A bank of the medium `M`. All positions are offsets into the flash.
pub(crate) struct Bank<M> {
    pub header: Header,
    pub start: u32,
    /// Where the next record goes.
    pub next: u32,
    medium: PhantomData<fn() -> M>,
}

impl<M: Banks> Bank<M> {
    #[inline(always)]
    pub fn new(header: Header, start: u32) -> Self {
        let mut bank = Self { header, start, next: 0, medium: PhantomData };
        bank.next = bank.first_slot();
        bank
    }

    /// Makes it the next bank of its ring, empty.
    pub fn advance(&mut self) {
        let len = self.pages().len;
        self.start -= self.header.bank() * len;
        self.header.advance();
        self.start += self.header.bank() * len;
        self.next = self.first_slot();
    }

    #[inline(always)]
    pub fn geometry(&self) -> Geometry {
        let stored = self.header.geometry();
        match M::FIXED {
            Some(fixed) => Geometry { version: stored.version, ..fixed },
            None => stored,
        }
    }

    /// Whether it has the format that holds more than a worker's window, counters and stock.
    #[inline(always)]
    pub fn is_upgraded(&self) -> bool {
        self.geometry().version > 1
    }

    #[inline(always)]
    pub fn pages(&self) -> Region {
        Region { start: self.start, len: self.geometry().bank_len }
    }

    #[inline(always)]
    pub fn first_slot(&self) -> u32 {
        self.start + self.geometry().first_slot()
    }

    #[inline(always)]
    pub fn slot_len(&self) -> u32 {
        self.geometry().slot_len()
    }

    #[inline(always)]
    pub fn seal_slot(&self) -> u32 {
        self.start
            + match M::FIXED {
                Some(fixed) => fixed.first_slot() + fixed.count_slots() * fixed.slot_len(),
                None => self.geometry().seal_slot(),
            }
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.next >= self.seal_slot()
    }

    /// Has the next change go to another bank.
    #[inline(always)]
    pub fn close(&mut self) {
        self.next = self.seal_slot();
    }
}

impl<M> Clone for Bank<M> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<M> Copy for Bank<M> {}

impl<M> fmt::Debug for Bank<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Bank").field("header", &self.header).field("next", &self.next).finish()
    }
}
