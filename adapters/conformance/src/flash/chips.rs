//! Flash chips, as their HALs present them. Implement [`Chip`] to add your own.

/// The rules of one kind of flash. Sizes are in bytes.
pub trait Chip {
    /// The unit of a blocking read.
    const READ_SIZE: usize = 1;
    /// The unit of an async read.
    const ASYNC_READ_SIZE: usize = Self::READ_SIZE;
    /// The size of a word: the unit of writing, and of ECC.
    const WRITE_SIZE: usize;
    /// The size of a sector: the unit of erasing.
    const ERASE_SIZE: usize;
    /// The sizes of smaller sectors that together take the place of the first.
    const SMALL_SECTORS: &[usize] = &[];
    /// What an erased byte reads as.
    const ERASED: u8 = 0xFF;
    /// How the caller's buffers must be aligned in RAM.
    const BUFFER_ALIGN: usize = 1;
    /// What a read does at a word that ECC cannot correct, or `None` for flash without ECC.
    const ECC: Option<EccReport> = None;
    /// What a second write of a word does, once [`allows_rewrites`](super::State::allows_rewrites)
    /// is set.
    const REWRITE: Rewrite = Rewrite::Merges;
}

/// How a chip reports a word that ECC cannot correct.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum EccReport {
    /// The read fails with [`Fault::Unreadable`](super::Fault::Unreadable).
    Error,
    /// The read returns the raw bytes, and calls [`on_interrupt`](super::State::on_interrupt).
    Interrupt,
}

/// What a second write of a word does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rewrite {
    /// Each bit that either write programmed stays programmed.
    Merges,
    /// The write fails, and the word stays as it was.
    Fails,
    /// The write succeeds, and leaves the word unreadable.
    Spoils,
}

/// Plain NOR flash that is read and written in words of `WORD` bytes.
pub struct Nor<const WORD: usize, const SECTOR: usize>;

impl<const WORD: usize, const SECTOR: usize> Chip for Nor<WORD, SECTOR> {
    const READ_SIZE: usize = WORD;
    const WRITE_SIZE: usize = WORD;
    const ERASE_SIZE: usize = SECTOR;
}

/// The nRF52840's own flash, through embassy-nrf's `Nvmc`.
pub struct Nrf52840;

impl Chip for Nrf52840 {
    const WRITE_SIZE: usize = 4;
    const ERASE_SIZE: usize = 4096;
}

/// External flash on the nRF52840, through embassy-nrf's `Qspi`, which panics at an unaligned buffer.
pub struct Nrf52840Qspi;

impl Chip for Nrf52840Qspi {
    const READ_SIZE: usize = 4;
    const WRITE_SIZE: usize = 4;
    const ERASE_SIZE: usize = 4096;
    const BUFFER_ALIGN: usize = 4;
}

/// The RP2040's external flash, through embassy-rp, whose async reads use DMA.
pub struct Rp2040;

impl Chip for Rp2040 {
    const ASYNC_READ_SIZE: usize = 4;
    const WRITE_SIZE: usize = 1;
    const ERASE_SIZE: usize = 4096;
}

/// The ESP32-C3's flash, through esp-storage.
///
/// That driver copies an unaligned buffer through 4 KiB of stack, so the model refuses one.
pub struct Esp32C3;

impl Chip for Esp32C3 {
    const READ_SIZE: usize = 4;
    const WRITE_SIZE: usize = 4;
    const ERASE_SIZE: usize = 4096;
    const BUFFER_ALIGN: usize = 4;
}

/// The STM32L476, through embassy-stm32. Reading a torn word raises an NMI.
pub struct Stm32L476;

impl Chip for Stm32L476 {
    const WRITE_SIZE: usize = 8;
    const ERASE_SIZE: usize = 2048;
    const ECC: Option<EccReport> = Some(EccReport::Interrupt);
    const REWRITE: Rewrite = Rewrite::Fails;
}

/// The STM32H743, through a driver that returns an error for a torn word, as Zephyr's does.
///
/// With a smaller `SECTOR` than the real one, a test comes to its erases sooner.
pub struct Stm32H743<const SECTOR: usize = 131_072>;

impl<const SECTOR: usize> Chip for Stm32H743<SECTOR> {
    const WRITE_SIZE: usize = 32;
    const ERASE_SIZE: usize = SECTOR;
    const ECC: Option<EccReport> = Some(EccReport::Error);
    const REWRITE: Rewrite = Rewrite::Spoils;
}

/// The whole STM32F411, through embassy-stm32's `Flash`, which declares the largest sector size.
pub struct Stm32F411;

impl Chip for Stm32F411 {
    const WRITE_SIZE: usize = 4;
    const ERASE_SIZE: usize = 131_072;
    const SMALL_SECTORS: &[usize] = &[16_384, 16_384, 16_384, 16_384, 65_536];
}

/// The STM32F411's four small sectors, through embassy-stm32's `Bank1Region1`.
pub struct Stm32F411Region1;

impl Chip for Stm32F411Region1 {
    const WRITE_SIZE: usize = 4;
    const ERASE_SIZE: usize = 16_384;
}

/// The STM32L0, through embassy-stm32. It erases to 0x00.
pub struct Stm32L0;

impl Chip for Stm32L0 {
    const WRITE_SIZE: usize = 4;
    const ERASE_SIZE: usize = 128;
    const ERASED: u8 = 0;
}

/// The STM32L1, through embassy-stm32. It erases to 0x00.
pub struct Stm32L1;

impl Chip for Stm32L1 {
    const WRITE_SIZE: usize = 4;
    const ERASE_SIZE: usize = 256;
    const ERASED: u8 = 0;
}
