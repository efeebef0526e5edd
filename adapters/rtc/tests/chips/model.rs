//! Chips whose registers do more than hold a value. It shares no constant with the drivers.

use embedded_hal::i2c::{ErrorKind, ErrorType, I2c, NoAcknowledgeSource, Operation};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Part {
    Pcf8563,
    Pcf85063,
    Rv3028,
    Mcp7940,
}

use Part::*;

#[derive(Clone)]
pub struct Model {
    pub part: Part,
    pub registers: [u8; 0x40],
    /// The bus fails after this many more registers are written.
    pub writes_left: u32,
    pub crystal_is_dead: bool,
    /// How many transfers the oscillator takes to start or stop, and the EEPROM to be written.
    pub slowness: u32,
    busy_for: u32,
    /// The RV-3028's copy of its register 0x37.
    pub eeprom: u8,
    pub eeprom_writes: u32,
}

impl Model {
    /// As it comes from the factory, just powered.
    pub fn new(part: Part) -> Self {
        let mut model = Self {
            part,
            registers: [0; 0x40],
            writes_left: u32::MAX,
            crystal_is_dead: false,
            slowness: 3,
            busy_for: 0,
            eeprom: 0x10,
            eeprom_writes: 0,
        };
        model.power_on_reset();
        model
    }

    /// The main supply goes for a while. Only a chip that switches to its battery keeps its time.
    pub fn lose_main_supply(&mut self) {
        let switches_over = match self.part {
            // These have one supply pin.
            Pcf8563 | Pcf85063 => false,
            Rv3028 => self.registers[0x37] & 0x04 != 0,
            Mcp7940 => self.registers[3] & 0x08 != 0,
        };
        if !switches_over {
            self.power_on_reset();
        }
    }

    pub fn power_on_reset(&mut self) {
        let values: &[_] = match self.part {
            Pcf8563 => &[(0, 0x08), (2, 0x80), (5, 1), (7, 1)],
            Pcf85063 => &[(4, 0x80), (7, 1), (8, 6), (9, 1)],
            Rv3028 => &[(4, 1), (5, 1), (0x0E, 0x01), (0x37, self.eeprom)],
            Mcp7940 => &[(3, 1), (4, 1), (5, 1), (7, 0x80)],
        };
        self.registers = [0; 0x40];
        values.iter().for_each(|&(address, value)| self.registers[address] = value);
    }

    /// The time of one transfer passes.
    fn step(&mut self) {
        self.busy_for = self.busy_for.saturating_sub(1);
        let registers = &mut self.registers;
        match self.part {
            Pcf85063 if self.crystal_is_dead => registers[4] |= 0x80,
            Rv3028 if self.busy_for == 0 => registers[0x0E] &= !0x80,
            Mcp7940 if self.busy_for == 0 => {
                let runs = registers[0] & 0x80 != 0 && !self.crystal_is_dead;
                registers[3] = registers[3] & !0x20 | u8::from(runs) << 5;
            }
            _ => {}
        }
    }

    fn load(&self, address: usize) -> u8 {
        self.registers[address]
            | match (self.part, address) {
                // Bits that the data sheet leaves undefined.
                (Pcf8563, 3) => 0x80,
                (Pcf8563, 4 | 5) => 0xC0,
                (Pcf8563, 6) => 0xF8,
                (Pcf8563, 7) => 0x60,
                (Mcp7940, 5) => {
                    let year = self.registers[6];
                    u8::from((year / 16 * 10 + year % 16).is_multiple_of(4)) << 5
                }
                _ => 0,
            }
    }

    fn store(&mut self, address: usize, mut value: u8) {
        let registers = &mut self.registers;
        match (self.part, address) {
            (Pcf8563, 2..=8) | (Pcf85063, 4..=10) => {
                assert!(registers[0] & 0x20 != 0, "the time is written while it counts");
            }
            (Pcf85063, 0) => assert!(value & 0x10 == 0, "a software reset"),
            // Flags can only be cleared.
            (Rv3028, 0x0E) => value = registers[0x0E] & (value | 0x80),
            (Rv3028, 2) => assert!(registers[0x10] & 0x02 == 0, "a 24-hour time in 12-hour mode"),
            (Rv3028, 0x27 | 0x37) => {
                assert!(registers[0x0F] & 0x08 != 0, "a refresh could undo it");
                assert!(registers[0x0E] & 0x80 == 0, "the EEPROM is busy");
                if address == 0x27 && value != 0 {
                    assert_eq!([registers[0x27], value], [0, 0x11]);
                    (self.eeprom, self.busy_for) = (registers[0x37], self.slowness);
                    self.eeprom_writes += 1;
                    registers[0x0E] |= 0x80;
                }
            }
            (Mcp7940, 0) if (value ^ registers[0]) & 0x80 != 0 => self.busy_for = self.slowness,
            (Mcp7940, 1..=6) => {
                assert!(registers[3] & 0x20 == 0, "the time is written while it counts");
                if address == 3 {
                    value &= !0x20;
                }
                // An erratum of this family.
                if address == 5 && value != registers[5] {
                    registers[4] = 1;
                }
            }
            _ => {}
        }
        registers[address] = value;
    }
}

impl ErrorType for Model {
    type Error = ErrorKind;
}

impl I2c for Model {
    fn transaction(&mut self, address: u8, operations: &mut [Operation]) -> Result<(), ErrorKind> {
        // The PCF85063TP has fewer registers than the PCF85063A.
        let (own_address, len) = match self.part {
            Pcf8563 => (0x51, 0x10),
            Pcf85063 => (0x51, 0x0B),
            Rv3028 => (0x52, 0x40),
            Mcp7940 => (0x6F, 0x20),
        };
        if address != own_address {
            return Err(ErrorKind::NoAcknowledge(NoAcknowledgeSource::Address));
        }
        self.step();
        let mut addresses = 0..len;
        for operation in operations {
            match operation {
                Operation::Write(bytes) => {
                    addresses.start = bytes[0].into();
                    for &value in &bytes[1..] {
                        self.writes_left = self.writes_left.checked_sub(1).ok_or(ErrorKind::Bus)?;
                        self.store(addresses.next().unwrap(), value);
                    }
                }
                Operation::Read(bytes) => bytes.fill_with(|| self.load(addresses.next().unwrap())),
            }
        }
        Ok(())
    }
}
