use tallymark_core::UnixMillis;

use super::{I2c, WallClock, maybe_async};
use crate::{
    RtcError,
    registers::{self, ADDRESS, Chip, Flag, HALTED},
};

/// A DS3231, DS1307 or DS1338 on an I2C bus, keeping UTC for the years 2000 to 2099.
///
/// To share the bus, give it a device from `embedded-hal-bus` or `embassy-embedded-hal`, or lend
/// it `&mut bus` for each resync: it keeps no state.
#[derive(Debug)]
pub struct Rtc<I> {
    bus: I,
    chip: Chip,
}

#[maybe_async(AFIT)]
impl<I: I2c> Rtc<I> {
    /// A DS3231.
    pub const fn ds3231(bus: I) -> Self {
        Self { bus, chip: Chip::Ds3231 }
    }

    /// A DS1307.
    pub const fn ds1307(bus: I) -> Self {
        Self::ds1338(bus)
    }

    /// A DS1338.
    pub const fn ds1338(bus: I) -> Self {
        Self { bus, chip: Chip::Ds1338 }
    }

    /// Sets the time, dropping the milliseconds, and starts the oscillator.
    pub async fn set(&mut self, time: UnixMillis) -> Result<(), RtcError<I::Error>> {
        let [second, minute, hour, weekday, day, month, year] =
            registers::encode(time).ok_or(RtcError::OutOfRange)?;
        let from_address_0 = [0, second, minute, hour, weekday, day, month, year];
        self.bus.write(ADDRESS, &from_address_0).await.map_err(RtcError::Bus)?;
        if let Some(flag) = self.chip.battery_off_flag() {
            self.clear(flag).await?;
        }
        // Last, so that a time that was only partly written does not count as valid.
        self.clear(self.chip.stopped_flag()).await
    }

    /// Gives back the bus.
    pub fn into_inner(self) -> I {
        self.bus
    }

    async fn registers<const N: usize>(&mut self, from: u8) -> Result<[u8; N], RtcError<I::Error>> {
        let mut values = [0; N];
        self.bus.write_read(ADDRESS, &[from], &mut values).await.map_err(RtcError::Bus)?;
        Ok(values)
    }

    async fn clear(&mut self, flag: Flag) -> Result<(), RtcError<I::Error>> {
        let [value] = self.registers(flag.address).await?;
        self.bus.write(ADDRESS, &[flag.address, value & !flag.bit]).await.map_err(RtcError::Bus)
    }
}

#[maybe_async(AFIT)]
impl<I: I2c> WallClock for Rtc<I> {
    type Error = RtcError<I::Error>;

    async fn read(&mut self) -> Result<UnixMillis, Self::Error> {
        // In one transfer, during which the chip holds the registers still.
        let time @ [second, ..] = self.registers::<7>(0).await?;
        let stopped = self.chip.stopped_flag();
        let [status] = self.registers(stopped.address).await?;
        if second & HALTED != 0 || status & stopped.bit != 0 {
            return Err(RtcError::Stopped);
        }
        registers::decode(time).ok_or(RtcError::BadTime)
    }
}
