//! A line to the computer that runs QEMU, which plays the factory, the payment terminal and the radio.

use core::{fmt, ops::Range};

use embedded_storage::nor_flash::NorFlash;
use semihosting::io::{self, Read, Write};

use crate::Nvmc;

/// The host writes this many bytes at a time. The first is the length of the message after it.
pub const FRAME_LEN: usize = 256;

/// Prints a line, and waits for the host's message. A reset comes before or after, so the two stay in step.
pub fn ask<'a>(line: fmt::Arguments<'_>, frame: &'a mut [u8; FRAME_LEN]) -> Option<&'a [u8]> {
    cortex_m::interrupt::free(|_| {
        writeln!(io::stdout().ok()?, "{line}").ok()?;
        io::stdin().ok()?.read_exact(frame).ok()
    })?;
    frame.get(1..=usize::from(frame[0]))
}

/// Programs the host's image into `region`. QEMU's own loader would do that again at every reset.
pub fn program(region: Range<u32>) -> Option<()> {
    let (mut input, mut frame) = (io::stdin().ok()?, [0; FRAME_LEN]);
    Nvmc.erase(region.start, region.end).ok()?;
    region.step_by(FRAME_LEN).try_for_each(|at| {
        input.read_exact(&mut frame).ok()?;
        Nvmc.write(at, &frame).ok()
    })
}

/// Bytes as hexadecimal digits.
pub struct Hex<'a>(pub &'a [u8]);

impl fmt::Display for Hex<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().try_for_each(|byte| write!(f, "{byte:02x}"))
    }
}
