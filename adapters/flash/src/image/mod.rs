//! Regions as plain bytes, for the factory and for reading dumps.

mod bytes;
mod dump;
mod factory;

use core::ops::Range;

pub use self::{
    bytes::CutShort,
    dump::{FoundRegion, Record, find_region},
    factory::{GeometryError, WorkerImage},
};
pub use crate::{Value, Wear};

/// The smallest and the largest page that an image can have.
const PAGE_SIZES: Range<u32> = 64..(1 << 24) + 1;
