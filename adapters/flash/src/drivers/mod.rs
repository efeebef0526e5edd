//! Wrappers that make plain `NorFlash` of memory that is not. Each is blocking if its driver is,
//! and async if its driver is.

/// Compiles its `impl`s twice: as written for the async traits, and without `async` and `.await`
/// for the blocking ones.
macro_rules! blocking_and_async {
    ($($item:item)*) => {
        const _: () = {
            #[allow(unused_imports)]
            use embedded_storage::{Storage, nor_flash::{NorFlash, ReadNorFlash}};
            $(#[maybe_async::must_be_sync] $item)*
        };
        const _: () = {
            #[allow(unused_imports)]
            use embedded_storage_async::{Storage, nor_flash::{NorFlash, ReadNorFlash}};
            $($item)*
        };
    };
}

mod ecc;
mod eeprom;
mod inverted;

pub use ecc::Ecc;
pub use eeprom::{Eeprom, EepromError, Fram};
pub use inverted::Inverted;

/// The most bytes that a wrapper writes at once, which is the largest word that a region can have.
const CHUNK: usize = 32;

/// Some drivers write straight from the buffer, and need it aligned.
#[repr(align(4))]
struct Chunk([u8; CHUNK]);
