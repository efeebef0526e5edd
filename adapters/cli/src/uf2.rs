//! UF2 files, which a boot loader takes as a USB drive, to and from bytes at addresses.
//!
//! A file is blocks of 512 bytes. Numbers have 4 bytes, and are little-endian.
//!
//! ```text
//! | magic: 8 | flags | address | payload's length | block | blocks | family | payload: 476 | magic |
//! ```

use std::{collections::BTreeSet, ops::Range};

use crate::segments::Segment;

const BLOCK_LEN: usize = 512;
const HEADER_LEN: usize = 32;
const START: [u8; 8] = *b"UF2\nWQ]\x9E";
const END: [u8; 4] = 0x0AB1_6F30_u32.to_le_bytes();
/// The only length that every boot loader takes.
const PAYLOAD_LEN: u32 = 256;

const NOT_MAIN_FLASH: u32 = 0x0001;
const FILE_CONTAINER: u32 = 0x1000;
const HAS_FAMILY: u32 = 0x2000;

const RP2040: u32 = 0xE48B_FF56;
const RP2040_FLASH: Range<u32> = 0x1000_0000..0x1100_0000;
const RP2040_SECTOR: u32 = 4096;
pub const FAMILIES: [(&str, u32); 2] = [("rp2040", RP2040), ("nrf52840", 0xADA5_2840)];

/// Refuses a region that the boot loader would ignore, or would erase more than.
pub fn check_region(family: u32, address: u32, size: u32) -> Result<(), &'static str> {
    let is_whole = |unit| address.is_multiple_of(unit) && size.is_multiple_of(unit);
    let is_inside =
        [address, address.saturating_add(size - 1)].map(|at| RP2040_FLASH.contains(&at));
    match family {
        RP2040 if is_inside != [true; 2] => {
            Err("the RP2040's flash is the 16 MiB from 0x10000000: add that to the driver's offset")
        }
        RP2040 if !is_whole(RP2040_SECTOR) => {
            Err("the RP2040 erases whole sectors, so the region must start and end at one of 4 KiB")
        }
        _ if !is_whole(PAYLOAD_LEN) => {
            Err("UF2 needs a region that starts and ends at a multiple of 256 bytes")
        }
        _ => Ok(()),
    }
}

/// Blank blocks are written too. The RP2040's boot ROM erases a sector for every 16 block numbers,
/// so a gap would leave old records in place.
pub fn write(family: u32, address: u32, bytes: &[u8]) -> Vec<u8> {
    let (payloads, mut file) = (bytes.chunks(PAYLOAD_LEN as usize), Vec::new());
    let blocks = payloads.len() as u32;
    for (payload, block) in payloads.zip(0..) {
        let fields =
            [HAS_FAMILY, address + block * PAYLOAD_LEN, PAYLOAD_LEN, block, blocks, family];
        let end = file.len() + BLOCK_LEN - END.len();
        file.extend(START);
        file.extend(fields.map(u32::to_le_bytes).as_flattened());
        file.extend(payload);
        file.resize(end, 0);
        file.extend(END);
    }
    file
}

pub fn is_uf2(file: &[u8]) -> bool {
    file.starts_with(&START)
}

pub fn read(file: &[u8]) -> Result<Vec<Segment>, String> {
    let (blocks, rest) = file.as_chunks::<BLOCK_LEN>();
    let (mut pieces, mut seen, mut last) = (Vec::new(), BTreeSet::new(), (0, 0));
    for (bytes, index) in blocks.iter().zip(0u64..) {
        let field = |at: usize| u32::from_le_bytes(bytes.as_chunks().0[2 + at]);
        let [flags, address, len, block, blocks, family] = std::array::from_fn(field);
        let payload = bytes[HEADER_LEN..BLOCK_LEN - END.len()].get(..len as usize);
        let Some(payload) = payload.filter(|_| is_uf2(bytes) && bytes.ends_with(&END)) else {
            return Err(format!("block {index} is damaged"));
        };
        if flags & (NOT_MAIN_FLASH | FILE_CONTAINER) == 0 {
            pieces.push(Segment { address: address.into(), bytes: payload.to_vec() });
        }
        last = (family, blocks);
        seen.insert((last, block));
    }
    // Missing blocks would pass for blank flash. Of files that were joined, the last can be cut short.
    let (_, expected) = last;
    if !rest.is_empty() || !(0..expected).all(|block| seen.contains(&(last, block))) {
        return Err("some blocks are missing, so it may be cut short".into());
    }
    Ok(pieces)
}
