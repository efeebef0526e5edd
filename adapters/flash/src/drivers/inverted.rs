//! Flash that erases to 0x00.

use embedded_storage::nor_flash::ErrorType;

use super::{CHUNK, Chunk};

/// Inverts each byte, so that flash that erases to 0x00, such as the STM32L0's, reads as 0xFF.
#[derive(Clone, Debug)]
pub struct Inverted<F>(F);

impl<F> Inverted<F> {
    /// Wraps the driver of such flash.
    pub const fn new(flash: F) -> Self {
        Self(flash)
    }

    /// Gives the driver back.
    pub fn into_inner(self) -> F {
        self.0
    }
}

impl<F: ErrorType> ErrorType for Inverted<F> {
    type Error = F::Error;
}

blocking_and_async!(
    impl<F: ReadNorFlash> ReadNorFlash for Inverted<F> {
        const READ_SIZE: usize = F::READ_SIZE;

        async fn read(&mut self, offset: u32, bytes: &mut [u8]) -> Result<(), F::Error> {
            self.0.read(offset, bytes).await?;
            bytes.iter_mut().for_each(|byte| *byte = !*byte);
            Ok(())
        }

        fn capacity(&self) -> usize {
            self.0.capacity()
        }
    }

    impl<F: NorFlash> NorFlash for Inverted<F> {
        const WRITE_SIZE: usize = F::WRITE_SIZE;
        const ERASE_SIZE: usize = F::ERASE_SIZE;

        async fn erase(&mut self, from: u32, to: u32) -> Result<(), F::Error> {
            self.0.erase(from, to).await
        }

        async fn write(&mut self, mut offset: u32, bytes: &[u8]) -> Result<(), F::Error> {
            const { assert!(F::WRITE_SIZE <= CHUNK, "flash is written in 1 to 32 bytes") };
            let mut chunk = Chunk([0; CHUNK]);
            for part in bytes.chunks(CHUNK / F::WRITE_SIZE * F::WRITE_SIZE) {
                let inverse = chunk.0.get_mut(..part.len()).unwrap_or_default();
                inverse.iter_mut().zip(part).for_each(|(inverse, byte)| *inverse = !byte);
                self.0.write(offset, inverse).await?;
                offset += part.len() as u32;
            }
            Ok(())
        }
    }
);
