//! One timer for the uptime, and one to interrupt.

use tallymark::rtc::Ticks;

use crate::register::Register;

const TIMER0: u32 = 0x4000_8000;
const TIMER1: u32 = 0x4000_9000;
const START: u32 = 0x000;
const CAPTURE: u32 = 0x040;
const ENABLE_INTERRUPTS: u32 = 0x304;
const BIT_MODE: u32 = 0x508;
const PRESCALER: u32 = 0x510;
const COMPARE: u32 = 0x540;
const ONE_MHZ: u32 = 4;
const NVIC_ENABLE: Register = Register(0xE000_E100);
const TIMER1_INTERRUPT: u32 = 9;

/// TIMER0, which starts from zero at every reset.
pub struct Uptime(());

impl Uptime {
    pub fn start() -> Self {
        Register(TIMER0 + BIT_MODE).write(3);
        start(TIMER0, ONE_MHZ);
        Self(())
    }
}

impl Ticks for Uptime {
    const HZ: u32 = 1_000_000;

    #[inline]
    fn count(&mut self) -> u32 {
        Register(TIMER0 + CAPTURE).write(1);
        Register(TIMER0 + COMPARE).read()
    }
}

/// Has TIMER1 interrupt after `microseconds`, which may be up to two seconds.
pub fn interrupt_after(microseconds: u32) {
    // It has 16 bits, so it counts more slowly for a longer time.
    let halvings = 16_u32.saturating_sub(microseconds.leading_zeros());
    Register(TIMER1 + COMPARE).write(microseconds >> halvings);
    Register(TIMER1 + ENABLE_INTERRUPTS).write(1 << 16);
    NVIC_ENABLE.write(1 << TIMER1_INTERRUPT);
    start(TIMER1, ONE_MHZ + halvings);
}

fn start(timer: u32, prescaler: u32) {
    Register(timer + PRESCALER).write(prescaler);
    Register(timer + START).write(1);
}
