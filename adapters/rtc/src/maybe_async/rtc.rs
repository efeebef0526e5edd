use tallymark_core::UnixMillis;

use super::{DelayNs, I2c, WallClock, maybe_async};
use crate::{
    RtcError, Switchover,
    chips::{Chip, Kind, ds, mcp, pcf, rv},
    registers::{self, Bits, Registers},
};

/// An MCP7940 reports a stop after about 1 ms, and each poll takes at least 90 µs.
const OSCILLATOR_POLLS: u32 = 500;
/// An RV-3028 takes about 63 ms to write its settings.
const EEPROM_POLLS: u32 = 20;
const EEPROM_POLL_MS: u32 = 10;

type Outcome<T, I> = Result<T, RtcError<<I as embedded_hal::i2c::ErrorType>::Error>>;

/// An RTC chip on an I2C bus, keeping UTC for the years 2000 to 2099.
///
/// To share the bus, give it a device from `embedded-hal-bus` or `embassy-embedded-hal`, or lend
/// it `&mut bus` for each resync: it keeps no state.
#[derive(Debug)]
pub struct Rtc<I> {
    bus: I,
    chip: &'static Chip,
}

#[maybe_async(AFIT)]
impl<I: I2c> Rtc<I> {
    /// A DS3231.
    pub const fn ds3231(bus: I) -> Self {
        Self { bus, chip: &ds::DS3231 }
    }

    /// A DS1307.
    pub const fn ds1307(bus: I) -> Self {
        Self::ds1338(bus)
    }

    /// A DS1338.
    pub const fn ds1338(bus: I) -> Self {
        Self { bus, chip: &ds::DS1338 }
    }

    /// A PCF8563.
    pub const fn pcf8563(bus: I) -> Self {
        Self { bus, chip: &pcf::PCF8563 }
    }

    /// A PCF85063A or PCF85063TP.
    pub const fn pcf85063(bus: I) -> Self {
        Self { bus, chip: &pcf::PCF85063 }
    }

    /// An RV-3028. It ignores its backup supply until [`set_switchover`](Self::set_switchover).
    pub const fn rv3028(bus: I) -> Self {
        Self { bus, chip: &rv::RV3028 }
    }

    /// An MCP7940N or MCP7940M with a crystal.
    pub const fn mcp7940(bus: I) -> Self {
        Self { bus, chip: &mcp::MCP7940 }
    }

    /// Sets the time, dropping the milliseconds, and starts the oscillator.
    pub async fn set(&mut self, time: UnixMillis) -> Result<(), RtcError<I::Error>> {
        let mut time = registers::encode(self.chip, time).ok_or(RtcError::OutOfRange)?;
        // The step that makes the time valid is last, so that one partly written is not.
        match self.chip.kind {
            Kind::Ds3231 => {
                self.write(&time).await?;
                self.change(ds::DS3231_EOSC, 0).await?;
                self.change(ds::DS3231_OSF, 0).await
            }
            Kind::Ds1338 => {
                self.write(&time).await?;
                self.change(ds::DS1338_OSF, 0).await
            }
            Kind::Pcf8563 => self.set_while_stopped(pcf::PCF8563_MODES, &time).await,
            Kind::Pcf85063 => self.set_while_stopped(pcf::PCF85063_MODES, &time).await,
            Kind::Rv3028 => {
                self.change(rv::TWELVE_HOUR, 0).await?;
                self.write(&time).await?;
                self.change(rv::PORF, 0).await
            }
            Kind::Mcp7940 => {
                let [_, _, _, _, weekday, ..] = &mut time;
                *weekday |= mcp::VBATEN;
                self.stop_mcp7940().await?;
                // Twice, as on some chips of this family a new month changes the day.
                self.write(&time).await?;
                self.write(&time).await?;
                self.change(mcp::ST, mcp::ST.mask).await
            }
        }
    }

    /// Has an RV-3028 use its backup supply, and keeps that in its EEPROM, which is written only
    /// if the setting changes. Other chips give [`RtcError::Unsupported`].
    pub async fn set_switchover(
        &mut self,
        mode: Switchover,
        delay: &mut impl DelayNs,
    ) -> Result<(), RtcError<I::Error>> {
        if self.chip.kind != Kind::Rv3028 {
            return Err(RtcError::Unsupported);
        }
        self.wait_for_eeprom(delay).await?;
        // EERD stays set after a call that failed, when the EEPROM may lack what the register has.
        if self.get(rv::EERD).await? == 0 && self.get(rv::BACKUP).await? == rv::backup(mode) {
            return Ok(());
        }
        self.change(rv::EERD, rv::EERD.mask).await?;
        self.wait_for_eeprom(delay).await?;
        self.change(rv::BACKUP, rv::backup(mode)).await?;
        self.write(&[rv::EECMD, 0]).await?;
        self.write(&[rv::EECMD, rv::UPDATE]).await?;
        self.wait_for_eeprom(delay).await?;
        self.change(rv::EERD, 0).await
    }

    /// Gives back the bus.
    pub fn into_inner(self) -> I {
        self.bus
    }

    /// Clears `modes` before the time is written, since they say how its hour is meant.
    async fn set_while_stopped(&mut self, modes: Bits, time: &[u8]) -> Outcome<(), I> {
        self.change(modes, pcf::STOP.mask).await?;
        self.write(time).await?;
        self.change(pcf::STOP, 0).await
    }

    /// The chip does not hold its counters still while they are written.
    async fn stop_mcp7940(&mut self) -> Outcome<(), I> {
        self.change(mcp::ST, 0).await?;
        for _ in 0..OSCILLATOR_POLLS {
            if self.get(mcp::OSCRUN).await? == 0 {
                return Ok(());
            }
        }
        Err(RtcError::Busy)
    }

    async fn wait_for_eeprom(&mut self, delay: &mut impl DelayNs) -> Outcome<(), I> {
        for _ in 0..EEPROM_POLLS {
            delay.delay_ms(EEPROM_POLL_MS).await;
            if self.get(rv::EEBUSY).await? == 0 {
                return Ok(());
            }
        }
        Err(RtcError::Busy)
    }

    /// Gives `bits` that value, and keeps the rest of their register.
    async fn change(&mut self, bits: Bits, value: u8) -> Outcome<(), I> {
        let rest = self.get(Bits::new(bits.address, !bits.mask)).await?;
        self.write(&[bits.address, rest | value]).await
    }

    async fn get(&mut self, bits: Bits) -> Outcome<u8, I> {
        let mut value = 0;
        self.read_from(bits.address, core::slice::from_mut(&mut value)).await?;
        Ok(value & bits.mask)
    }

    async fn read_from(&mut self, address: u8, values: &mut [u8]) -> Outcome<(), I> {
        self.bus.write_read(self.chip.bus_address, &[address], values).await.map_err(RtcError::Bus)
    }

    async fn write(&mut self, address_and_values: &[u8]) -> Outcome<(), I> {
        self.bus.write(self.chip.bus_address, address_and_values).await.map_err(RtcError::Bus)
    }
}

#[maybe_async(AFIT)]
impl<I: I2c> WallClock for Rtc<I> {
    type Error = RtcError<I::Error>;

    async fn read(&mut self) -> Result<UnixMillis, Self::Error> {
        let mut values = Registers::default();
        let wanted = values.get_mut(..self.chip.read_len.into()).ok_or(RtcError::BadTime)?;
        // In one transfer, during which the chip holds the registers still.
        self.read_from(0, wanted).await?;
        if !self.chip.is_running(&values) {
            return Err(RtcError::Stopped);
        }
        registers::decode(self.chip, &values).ok_or(RtcError::BadTime)
    }
}
