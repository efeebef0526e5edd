//! The register maps. A firmware links only those of the chips that it names.

use crate::registers::{Bits, Registers};

#[derive(Debug)]
pub(crate) struct Chip {
    pub kind: Kind,
    pub bus_address: u8,
    /// How many registers from address 0 hold the time and its flags.
    pub read_len: u8,
    /// The second, minute, hour, day, month and year. The hour includes the PM bit, 0x20.
    pub fields: [Bits; 6],
    pub twelve_hour: Bits,
    /// The time is valid while each of these has the value beside it.
    pub running: [(Bits, u8); 2],
    /// Weekdays count from Sunday as 0, or else from Monday as 1.
    pub sunday_is_0: bool,
}

impl Chip {
    pub fn is_running(&self, registers: &Registers) -> bool {
        self.running.iter().all(|(bits, value)| bits.of(registers) == *value)
    }
}

/// Chips that are set in the same way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Ds3231,
    Ds1338,
    Pcf8563,
    Pcf85063,
    Rv3028,
    Mcp7940,
}

/// When an RV-3028 switches over to its backup supply.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Switchover {
    /// Whenever the main supply is the lower one. It suits a capacitor.
    Direct,
    /// When the main supply falls below 2 V. It suits a battery.
    Level,
}

const fn fields(addresses: [u8; 6], masks: [u8; 6]) -> [Bits; 6] {
    let ([a, b, c, d, e, f], [second, minute, hour, day, month, year]) = (addresses, masks);
    [
        Bits::new(a, second),
        Bits::new(b, minute),
        Bits::new(c, hour),
        Bits::new(d, day),
        Bits::new(e, month),
        Bits::new(f, year),
    ]
}

/// The DS3231, DS1338 and DS1307.
pub(crate) mod ds {
    use super::{Bits, Chip, Kind, fields};

    /// The DS3231 reads 0 there.
    const CH: Bits = Bits::new(0x00, 0x80);
    /// While set, the oscillator stops on battery power.
    pub const DS3231_EOSC: Bits = Bits::new(0x0E, 0x80);
    /// Set by the chip whenever its oscillator stops, until it is cleared.
    pub const DS3231_OSF: Bits = Bits::new(0x0F, 0x80);
    /// The DS1307 reads 0 there.
    pub const DS1338_OSF: Bits = Bits::new(0x07, 0x20);

    pub const DS3231: Chip = Chip {
        kind: Kind::Ds3231,
        bus_address: 0x68,
        read_len: 0x10,
        fields: fields([0, 1, 2, 4, 5, 6], [0x7F, 0xFF, 0xBF, 0xFF, 0x7F, 0xFF]),
        twelve_hour: Bits::new(0x02, 0x40),
        running: [(CH, 0), (DS3231_OSF, 0)],
        sunday_is_0: false,
    };
    pub const DS1338: Chip =
        Chip { kind: Kind::Ds1338, read_len: 8, running: [(CH, 0), (DS1338_OSF, 0)], ..DS3231 };
}

/// The PCF8563 and PCF85063. Their unused bits may read as anything.
pub(crate) mod pcf {
    use super::{Bits, Chip, Kind, fields};

    pub const STOP: Bits = Bits::new(0x00, 0x20);
    /// With the test mode, in which the chip counts pulses on a pin.
    const STOP_OR_TEST: Bits = Bits::new(0x00, 0xA0);
    /// Both of those, and the power-on reset override.
    pub const PCF8563_MODES: Bits = Bits::new(0x00, 0xA8);
    /// Both of those, and the 12-hour mode.
    pub const PCF85063_MODES: Bits = Bits::new(0x00, 0xA2);
    /// The supply has been too low. Writing the seconds clears it.
    const VL: Bits = Bits::new(0x02, 0x80);
    /// The oscillator has stopped. Writing the seconds clears it, if it runs again.
    const OS: Bits = Bits::new(0x04, 0x80);
    const MASKS: [u8; 6] = [0x7F, 0x7F, 0x3F, 0x3F, 0x1F, 0xFF];

    pub const PCF8563: Chip = Chip {
        kind: Kind::Pcf8563,
        bus_address: 0x51,
        read_len: 9,
        fields: fields([2, 3, 4, 5, 7, 8], MASKS),
        // It has no such mode.
        twelve_hour: Bits::new(0x00, 0),
        running: [(STOP_OR_TEST, 0), (VL, 0)],
        sunday_is_0: true,
    };
    pub const PCF85063: Chip = Chip {
        kind: Kind::Pcf85063,
        read_len: 11,
        fields: fields([4, 5, 6, 7, 9, 10], MASKS),
        twelve_hour: Bits::new(0x00, 0x02),
        running: [(STOP_OR_TEST, 0), (OS, 0)],
        ..PCF8563
    };
}

/// The RV-3028.
pub(crate) mod rv {
    use super::{Bits, Chip, Kind, Switchover, fields};

    /// Set by a power-on reset, until it is cleared.
    pub const PORF: Bits = Bits::new(0x0E, 0x01);
    pub const EEBUSY: Bits = Bits::new(0x0E, 0x80);
    /// Stops the daily refresh of the settings from the EEPROM.
    pub const EERD: Bits = Bits::new(0x0F, 0x08);
    pub const TWELVE_HOUR: Bits = Bits::new(0x10, 0x02);
    pub const EECMD: u8 = 0x27;
    /// Copies the settings to the EEPROM. Each command must follow a 0.
    pub const UPDATE: u8 = 0x11;
    /// FEDE, the detection of a fast fall of the supply, and BSM, the switch-over mode.
    pub const BACKUP: Bits = Bits::new(0x37, 0x1C);

    pub const fn backup(mode: Switchover) -> u8 {
        match mode {
            Switchover::Direct => 0x14,
            Switchover::Level => 0x1C,
        }
    }

    pub const RV3028: Chip = Chip {
        kind: Kind::Rv3028,
        bus_address: 0x52,
        read_len: 0x11,
        fields: fields([0, 1, 2, 4, 5, 6], [0xFF; 6]),
        twelve_hour: TWELVE_HOUR,
        running: [(PORF, 0); 2],
        sunday_is_0: true,
    };
}

/// The MCP7940 family.
pub(crate) mod mcp {
    use super::{Bits, Chip, Kind, fields};

    /// Starts the oscillator. A power-on reset clears it.
    pub const ST: Bits = Bits::new(0x00, 0x80);
    /// Set by the chip while the oscillator runs.
    pub const OSCRUN: Bits = Bits::new(0x03, 0x20);
    /// In the weekday's register: lets the chip switch over to its battery.
    pub const VBATEN: u8 = 0x08;

    pub const MCP7940: Chip = Chip {
        kind: Kind::Mcp7940,
        bus_address: 0x6F,
        read_len: 7,
        // 0x20 in the month says that it is a leap year.
        fields: fields([0, 1, 2, 4, 5, 6], [0x7F, 0xFF, 0xBF, 0xFF, 0xDF, 0xFF]),
        twelve_hour: Bits::new(0x02, 0x40),
        running: [(ST, ST.mask), (OSCRUN, OSCRUN.mask)],
        sunday_is_0: false,
    };
}
