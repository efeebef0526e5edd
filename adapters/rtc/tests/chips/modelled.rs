//! The PCF8563, PCF85063, RV-3028 and MCP7940.

use embassy_embedded_hal::adapter::{BlockingAsync, YieldingAsync};
use embassy_futures::block_on;
use embedded_hal::i2c::ErrorKind;
use tallymark_core::UnixMillis;
use tallymark_rtc::*;

use crate::model::{
    Model,
    Part::{self, *},
};

const PARTS: [Part; 4] = [Pcf8563, Pcf85063, Rv3028, Mcp7940];
/// Sunday, 2032-02-29T23:59:58.
const TIME: UnixMillis = UnixMillis(1_961_711_998_000);

type Outcome<T> = Result<T, RtcError<ErrorKind>>;

struct NoDelay;

impl embedded_hal::delay::DelayNs for NoDelay {
    fn delay_ns(&mut self, _: u32) {}
}

impl embedded_hal_async::delay::DelayNs for NoDelay {
    async fn delay_ns(&mut self, _: u32) {}
}

/// Makes a call in both forms, which must give the same answer and leave the same registers.
macro_rules! call {
    ($model:expr, $method:ident($($argument:expr),*)) => {{
        let model: &mut Model = $model;
        let mut twin = model.clone();
        let bus = YieldingAsync::new(BlockingAsync::new(&mut twin));
        let awaited = block_on(call!(@ asynch::Rtc<_>, model.part, bus).$method($($argument),*));
        let outcome = call!(@ Rtc<_>, model.part, &mut *model).$method($($argument),*);
        assert_eq!((outcome, model.registers), (awaited, twin.registers));
        outcome
    }};
    (@ $rtc:ty, $part:expr, $bus:expr) => {
        match $part {
            Pcf8563 => <$rtc>::pcf8563($bus),
            Pcf85063 => <$rtc>::pcf85063($bus),
            Rv3028 => <$rtc>::rv3028($bus),
            Mcp7940 => <$rtc>::mcp7940($bus),
        }
    };
}

/// Reads once an oscillator has had the time to start.
fn read(model: &mut Model) -> Outcome<UnixMillis> {
    use asynch::WallClock as _;
    (0..model.slowness).map(|_| call!(model, read())).last().unwrap()
}

fn set(model: &mut Model, time: UnixMillis) -> Outcome<()> {
    call!(model, set(time))
}

fn set_switchover(model: &mut Model, mode: Switchover) -> Outcome<()> {
    call!(model, set_switchover(mode, &mut NoDelay))
}

fn running(part: Part) -> Model {
    let mut model = Model::new(part);
    set(&mut model, TIME.plus(999)).unwrap();
    assert_eq!(read(&mut model), Ok(TIME));
    model
}

#[test]
fn a_new_chip_is_stopped_until_it_is_set_as_its_register_map_says() {
    for (part, registers) in [
        (Pcf8563, &[0, 0, 0x58, 0x59, 0x23, 0x29, 0, 0x02, 0x32][..]),
        (Pcf85063, &[0, 0, 0, 0, 0x58, 0x59, 0x23, 0x29, 0, 0x02, 0x32]),
        (Rv3028, &[0x58, 0x59, 0x23, 0, 0x29, 0x02, 0x32, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0]),
        (Mcp7940, &[0xD8, 0x59, 0x23, 0x2F, 0x29, 0x02, 0x32, 0x80]),
    ] {
        assert_eq!(read(&mut Model::new(part)), Err(RtcError::Stopped), "{part:?}");
        assert_eq!(running(part).registers[..registers.len()], *registers, "{part:?}");
    }
}

#[test]
fn days_throughout_the_century_are_set_and_read_back() {
    for part in PARTS {
        let mut model = running(part);
        for time in (946_684_800_000..4_102_444_800_000).step_by(1_123_207_000).map(UnixMillis) {
            set(&mut model, time).unwrap();
            assert_eq!(read(&mut model), Ok(time), "{part:?}");
        }
        assert_eq!(set(&mut model, UnixMillis(4_102_444_800_000)), Err(RtcError::OutOfRange));
    }
}

#[test]
fn the_12_hour_mode_is_read_and_setting_the_time_ends_it() {
    let midnight = TIME.0 - 23 * 3_600_000;
    for (part, (mode_at, mode), hour_at) in
        [(Pcf85063, (0, 0x02), 6), (Rv3028, (0x10, 0x02), 2), (Mcp7940, (2, 0x40), 2)]
    {
        for (register, hour) in
            [(0x12, Some(0)), (0x11, Some(11)), (0x32, Some(12)), (0x21, Some(13)), (0x20, None)]
        {
            let mut model = running(part);
            model.registers[hour_at] = register;
            model.registers[mode_at] |= mode;
            let expected = hour.map(|hour| UnixMillis(midnight + hour * 3_600_000));
            assert_eq!(read(&mut model), expected.ok_or(RtcError::BadTime), "{part:?}");
            set(&mut model, TIME).unwrap();
            assert_eq!(read(&mut model), Ok(TIME));
        }
    }
}

#[test]
fn each_flag_of_a_stop_is_an_error_and_setting_the_time_keeps_the_other_bits() {
    // The bit to flip, then settings and alarm flags that are the firmware's own.
    for (part, (address, bit), others) in [
        (Pcf8563, (2, 0x80), &[(1, 0x1F)][..]),
        (Pcf8563, (0, 0x20), &[]),
        (Pcf8563, (0, 0x80), &[]),
        (Pcf85063, (4, 0x80), &[(0, 0x05), (1, 0xC7), (2, 0x11), (3, 0x5A)]),
        (Pcf85063, (0, 0x20), &[]),
        (Pcf85063, (0, 0x80), &[]),
        (Rv3028, (0x0E, 0x01), &[(0x0E, 0x7E), (0x0F, 0x24), (0x10, 0x38)]),
        (Mcp7940, (0, 0x80), &[(7, 0x33)]),
    ] {
        let mut model = running(part);
        others.iter().for_each(|&(address, value)| model.registers[address] = value);
        assert_eq!(read(&mut model), Ok(TIME));
        let before = model.registers;
        model.registers[address] ^= bit;
        assert_eq!(read(&mut model), Err(RtcError::Stopped), "{part:?} {address} {bit}");
        set(&mut model, TIME).unwrap();
        assert_eq!((read(&mut model), model.registers), (Ok(TIME), before));
    }
}

#[test]
fn a_dead_crystal_is_an_error_that_setting_the_time_does_not_hide() {
    for part in [Pcf85063, Mcp7940] {
        let mut model = running(part);
        model.crystal_is_dead = true;
        assert_eq!(read(&mut model), Err(RtcError::Stopped));
        set(&mut model, TIME).unwrap();
        assert_eq!(read(&mut model), Err(RtcError::Stopped));
    }
}

#[test]
fn the_century_bit_of_a_pcf8563_is_ignored() {
    let mut model = running(Pcf8563);
    model.registers[7] |= 0x80;
    assert_eq!(read(&mut model), Ok(TIME));
}

#[test]
fn a_time_that_was_partly_written_is_not_valid() {
    let later = TIME.plus(1_234_567_000_000);
    // A running RV-3028 has no way to be stopped, nor to have its flag set.
    let stoppable = [Pcf8563, Pcf85063, Mcp7940].map(running);
    for before in PARTS.map(Model::new).into_iter().chain(stoppable) {
        for writes in 1.. {
            let mut model = before.clone();
            model.writes_left = writes;
            if set(&mut model, later).is_ok() {
                assert!(writes >= 9 && read(&mut model) == Ok(later));
                break;
            }
            assert_eq!(read(&mut model), Err(RtcError::Stopped), "{:?} {writes}", model.part);
        }
    }
}

#[test]
fn a_chip_keeps_its_time_without_the_main_supply_only_if_it_switches_over() {
    for part in PARTS {
        let mut model = running(part);
        model.lose_main_supply();
        let expected = if part == Mcp7940 { Ok(TIME) } else { Err(RtcError::Stopped) };
        assert_eq!(read(&mut model), expected);
    }
    for (mode, register) in [(Switchover::Direct, 0xB7), (Switchover::Level, 0xBF)] {
        let mut model = running(Rv3028);
        // The factory's calibration and the trickle charger share the register.
        model.registers[0x37] = 0xA3;
        for _boot in 0..3 {
            set_switchover(&mut model, mode).unwrap();
            model.lose_main_supply();
            assert_eq!(read(&mut model), Ok(TIME));
        }
        assert_eq!((model.eeprom, model.eeprom_writes, model.registers[0x0F]), (register, 1, 0));
    }
    let refused = set_switchover(&mut running(Mcp7940), Switchover::Level);
    assert_eq!(refused, Err(RtcError::Unsupported));
}

#[test]
fn a_switchover_that_was_cut_short_reaches_the_eeprom_at_the_next_call() {
    for writes in 0..5 {
        let mut model = running(Rv3028);
        model.writes_left = writes;
        assert_eq!(
            set_switchover(&mut model, Switchover::Level),
            Err(RtcError::Bus(ErrorKind::Bus))
        );
        model.writes_left = u32::MAX;
        set_switchover(&mut model, Switchover::Level).unwrap();
        assert_eq!((model.eeprom, model.registers[0x0F]), (0x1C, 0));
    }
}

#[test]
fn a_chip_that_stays_busy_is_an_error_and_no_hang() {
    let [mut mcp, mut rv] = [Mcp7940, Rv3028].map(running);
    (mcp.slowness, rv.slowness) = (u32::MAX, u32::MAX);
    assert_eq!(set(&mut mcp, TIME), Err(RtcError::Busy));
    assert_eq!(set_switchover(&mut rv, Switchover::Level), Err(RtcError::Busy));
}
