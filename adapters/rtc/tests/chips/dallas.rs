//! The DS3231, DS1307 and DS1338, whose registers are plain memory to a driver.

use std::cell::RefCell;

use embassy_embedded_hal::adapter::{BlockingAsync, YieldingAsync};
use embedded_hal::i2c::{ErrorKind, ErrorType, I2c, NoAcknowledgeSource, Operation};
use embedded_hal_bus::i2c::RefCellDevice;
use tallymark_core::{Clock, UnixMillis};
use tallymark_rtc::*;

const NO_ANSWER: ErrorKind = ErrorKind::NoAcknowledge(NoAcknowledgeSource::Address);
/// Friday, 2031-02-28T23:59:58.
const REGISTERS: [u8; 7] = [0x58, 0x59, 0x23, 5, 0x28, 0x02, 0x31];
const TIME: UnixMillis = UnixMillis(1_930_089_598_000);

#[derive(Default)]
struct Chip {
    registers: [u8; 19],
    absent: bool,
}

impl Chip {
    fn with(changes: &[(usize, u8)]) -> Self {
        let mut chip = Self::default();
        chip.registers[..7].copy_from_slice(&REGISTERS);
        changes.iter().for_each(|&(address, value)| chip.registers[address] = value);
        chip
    }
}

impl ErrorType for Chip {
    type Error = ErrorKind;
}

impl I2c for Chip {
    fn transaction(&mut self, address: u8, operations: &mut [Operation]) -> Result<(), ErrorKind> {
        if self.absent || address != 0x68 {
            return Err(NO_ANSWER);
        }
        let mut at = 0;
        for operation in operations {
            match operation {
                Operation::Write(bytes) => {
                    at = bytes[0].into();
                    self.registers[at..][..bytes.len() - 1].copy_from_slice(&bytes[1..]);
                }
                Operation::Read(bytes) => {
                    bytes.copy_from_slice(&self.registers[at..][..bytes.len()])
                }
            }
        }
        Ok(())
    }
}

/// What every driver reads, in both forms, which must agree.
fn read(changes: &[(usize, u8)]) -> Result<String, RtcError<ErrorKind>> {
    let blocking =
        [Rtc::ds3231, Rtc::ds1307, Rtc::ds1338].map(|new| new(Chip::with(changes)).read());
    let mut rtc = asynch::Rtc::ds3231(YieldingAsync::new(BlockingAsync::new(Chip::with(changes))));
    let awaited = embassy_futures::block_on(asynch::WallClock::read(&mut rtc));
    assert_eq!(blocking, [awaited; 3]);
    awaited.map(|time| time.to_string())
}

#[test]
fn both_hour_modes_are_read() {
    for (hour, expected) in [(0x52, "00"), (0x72, "12"), (0x68, "20"), (0x41, "01"), (0x23, "23")] {
        let time = read(&[(0, 0), (1, 0x30), (2, hour)]).unwrap();
        assert_eq!(time, format!("2031-02-28T{expected}:30:00.000Z"));
    }
}

#[test]
fn the_century_bit_is_ignored() {
    assert_eq!(read(&[(5, 0x91)]).unwrap(), "2031-11-28T23:59:58.000Z");
}

#[test]
fn registers_that_hold_no_real_time_are_an_error() {
    let bad_bcd = [(0, 0x1A), (1, 0x0F), (6, 0xA0)];
    let out_of_range =
        [(0, 0x60), (1, 0x60), (2, 0x24), (2, 0x40), (2, 0x53), (2, 0xC1), (5, 0), (5, 0x13)];
    let no_such_day = [(4, 0), (4, 0x29), (4, 0x31)];
    for change in [&bad_bcd[..], &out_of_range, &no_such_day].concat() {
        assert_eq!(read(&[change]), Err(RtcError::BadTime), "{change:x?}");
    }
    assert!(read(&[(4, 0x29), (6, 0x00)]).unwrap().starts_with("2000-02-29"));
}

#[test]
fn a_stopped_oscillator_is_an_error_until_the_time_is_set() {
    type New = fn(Chip) -> Rtc<Chip>;
    // Each chip's flags, beside other bits that must survive.
    for (new, before, after) in [
        (Rtc::ds3231 as New, &[(0x0E, 0x9C), (0x0F, 0x8B)][..], &[(0x0E, 0x1C), (0x0F, 0x0B)][..]),
        (Rtc::ds1307, &[(0, 0x80), (7, 0x13)], &[(7, 0x13)]),
        (Rtc::ds1338, &[(7, 0xB3), (2, 0x52), (5, 0x91)], &[(7, 0x93)]),
    ] {
        let mut rtc = new(Chip::with(before));
        assert_eq!(rtc.read(), Err(RtcError::Stopped));
        rtc.set(TIME.plus(999)).unwrap();
        assert_eq!(rtc.read(), Ok(TIME));
        assert_eq!(rtc.into_inner().registers, Chip::with(after).registers);
    }
}

#[test]
fn every_day_of_the_century_is_set_and_read_back_and_no_other() {
    let mut rtc = Rtc::ds3231(Chip::default());
    let century = 946_684_800_000..4_102_444_800_000;
    for time in century.clone().step_by(86_399_000).map(UnixMillis) {
        rtc.set(time).unwrap();
        assert_eq!(rtc.read(), Ok(time));
    }
    for outside in [century.start - 1, century.end] {
        assert_eq!(rtc.set(UnixMillis(outside)), Err(RtcError::OutOfRange));
    }
}

#[test]
fn on_a_shared_bus_no_answer_is_an_error_and_passes() {
    let bus = RefCell::new(Chip { absent: true, ..Chip::with(&[]) });
    let ticks = TickClock::new(FnTicks::<_, 1000>(|| 0), WhenInvalid::Fail);
    let mut clock = RtcClock::new(Rtc::ds3231(RefCellDevice::new(&bus)), ticks);
    assert_eq!(clock.now(), Err(ClockError::Read(RtcError::Bus(NO_ANSWER))));
    bus.borrow_mut().absent = false;
    assert_eq!(RefCellDevice::new(&bus).write(0x40, &[0]), Err(NO_ANSWER));
    assert_eq!(clock.now(), Ok(TIME));
}

#[test]
fn the_async_form_sets_the_chip_and_resyncs_a_clock() {
    use asynch::WallClock;

    let stopped = Chip::with(&[(0, 0x01), (0x0F, 0x80)]);
    let mut rtc = asynch::Rtc::ds3231(YieldingAsync::new(BlockingAsync::new(stopped)));
    let mut clock = TickClock::new(FnTicks::<_, 1000>(|| 0), WhenInvalid::Fail);
    embassy_futures::block_on(async {
        assert_eq!(rtc.resync(&mut clock).await, Err(ClockError::Read(RtcError::Stopped)));
        rtc.set(TIME).await.unwrap();
        rtc.resync(&mut clock).await.unwrap();
    });
    assert_eq!(clock.now(), Ok(TIME));
}
