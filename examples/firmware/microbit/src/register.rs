/// A word of the nRF51's address space that Rust does not own.
#[derive(Clone, Copy)]
pub struct Register(pub u32);

impl Register {
    pub fn read(self) -> u32 {
        // SAFETY: this crate makes these only for aligned registers and flash outside the program.
        unsafe { (self.0 as *const u32).read_volatile() }
    }

    pub fn write(self, value: u32) {
        // SAFETY: as for `read`.
        unsafe { (self.0 as *mut u32).write_volatile(value) }
    }
}
