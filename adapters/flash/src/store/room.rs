//! How much RAM and flash a store's sizes call for.

use bytemuck::{Pod, Zeroable};
use tallymark_core::{Name, Transaction};

use super::{
    fields::{HOLD_LEN, NUMBER_LEN, OUTCOME_LEN, STOCK_LEN, UNITS_LEN, WORKER_STATE_LEN},
    records::{DIGEST_LEN, PART_LEN, RECORD_LEN},
    row::RowKind,
    value::Value,
};
use crate::{
    geometry::{Geometry, Kind, MAX_WORD, Plan},
    header::VERSION,
};

/// In RAM a row comes after two bytes with its length, and starts with its kind and its name's length.
const ROW: usize = 4;
/// The most bytes of each in RAM, beside their texts.
const NAME_ROW: usize = ROW + STOCK_LEN;
const HOLD_ROW: usize = ROW + HOLD_LEN + 4 * NUMBER_LEN + 1;
const ITEM: usize = 1 + 2 * UNITS_LEN;
const KEY_ROW: usize = ROW + NUMBER_LEN + 1;
const LOAN_ROW: usize = ROW + 3 * UNITS_LEN + NUMBER_LEN;
const WORKER_ROW: usize = ROW + WORKER_STATE_LEN;
/// What held units can add to a stock's row. Only a hold's item can cause that, so it has the room.
const HELD: usize = UNITS_LEN - 1;

/// A store's sizes, as a type that is as many bytes as its rows can take.
pub(crate) trait Sizes: Pod {
    const NAME_LEN: usize;
    /// Whether it has room for lent stock. Where this is false, no code for that is linked.
    const HAS_LENDING: bool;

    /// The most rows of this kind. Counters, stocks, the incarnation and the credential count together.
    fn limit(kind: RowKind) -> usize;
}

/// It is only ever used as bytes: stable Rust cannot give an array the length that these add up to.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
pub(crate) struct Room<
    const N: usize,
    const NAME_LEN: usize,
    const HOLDS: usize,
    const KEYS: usize,
    const ITEMS: usize,
    const LENT: usize,
> {
    names: [Padded<NAME_LEN, { NAME_ROW - HELD }>; N],
    holds: [Padded<NAME_LEN, HOLD_ROW>; HOLDS],
    notes: [[u8; NAME_LEN]; HOLDS],
    items: [[Padded<NAME_LEN, { ITEM + HELD }>; ITEMS]; HOLDS],
    keys: [Padded<NAME_LEN, KEY_ROW>; KEYS],
    outcomes: [[[u8; OUTCOME_LEN]; ITEMS]; KEYS],
    lent_stocks: [Padded<NAME_LEN, { NAME_ROW - HELD }>; LENT],
    loans: [Padded<NAME_LEN, LOAN_ROW>; LENT],
    worker: [u8; WORKER_ROW],
    /// For a row that is about to go, and the name of one that is being read. Format 1 reads all of
    /// that one, and has no worker's row.
    spare: Padded<NAME_LEN, { NAME_ROW - HELD }>,
    spare_name: Padded<NAME_LEN, ROW>,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
struct Padded<const TEXT: usize, const REST: usize>([u8; TEXT], [u8; REST]);

impl<
    const N: usize,
    const LEN: usize,
    const HOLDS: usize,
    const KEYS: usize,
    const ITEMS: usize,
    const LENT: usize,
> Sizes for Room<N, LEN, HOLDS, KEYS, ITEMS, LENT>
{
    const NAME_LEN: usize = LEN;
    const HAS_LENDING: bool = LENT > 0;

    fn limit(kind: RowKind) -> usize {
        match kind {
            RowKind::Counter | RowKind::Stock => N,
            RowKind::Hold => HOLDS,
            RowKind::Key => KEYS,
            RowKind::Worker => 1,
            RowKind::Incarnation | RowKind::Credential if LENT > 0 => N,
            _ => LENT,
        }
    }
}

impl<
    const N: usize,
    const LEN: usize,
    const HOLDS: usize,
    const KEYS: usize,
    const ITEMS: usize,
    const LENT: usize,
> Room<N, LEN, HOLDS, KEYS, ITEMS, LENT>
{
    /// The slots of the largest snapshot. The last one may hold only the digest.
    const SLOTS: u32 = {
        assert!(LEN >= 1 && LEN <= Name::MAX_LEN, "NAME_LEN is from 1 to 200");
        assert!(ITEMS >= 1 && ITEMS <= Transaction::MAX_LEN, "ITEMS is from 1 to 100");
        let rows = (N + LENT) * slots(NAME_ROW + LEN)
            + LENT * slots(LOAN_ROW + LEN)
            + HOLDS * slots(HOLD_ROW + 2 * LEN + ITEMS * (ITEM + LEN))
            + KEYS * slots(KEY_ROW + LEN + ITEMS * OUTCOME_LEN);
        (rows + slots(WORKER_ROW) + DIGEST_LEN.div_ceil(PART_LEN)) as u32
    };

    /// Format 1 padded its records to `word`, the larger of the driver's read and write sizes.
    pub const fn plan(page: u32, write_size: u32, word: u32) -> Plan {
        let older = Geometry::new(1, word, Value::record_len(LEN), 2 * N as u32 + 1, page);
        // The largest word suits every driver, but in a tiny page a header's second copy would
        // pass for the start of a bank.
        let is_usual = MAX_WORD.is_multiple_of(write_size) && page > MAX_WORD;
        let word = if is_usual { MAX_WORD } else { word };
        // So that at least half of each bank takes new writes.
        let newest = Geometry::new(VERSION, word, RECORD_LEN, 2 * Self::SLOTS, page);
        let mut min_bank_len = Geometry::new(VERSION, word, RECORD_LEN, Self::SLOTS, page).bank_len;
        // A region that did for format 1 must still do.
        if HOLDS + KEYS + LENT == 0 && older.bank_len < min_bank_len {
            min_bank_len = older.bank_len;
        }
        Plan { kind: Kind::Store, page, write_size, older, newest, min_bank_len, alike_words: 0 }
    }
}

/// On flash a row has no length before it.
const fn slots(len_in_ram: usize) -> usize {
    (len_in_ram - 2).div_ceil(PART_LEN)
}
