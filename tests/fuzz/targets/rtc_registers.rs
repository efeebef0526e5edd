//! Runs [`tallymark_fuzz::rtc_registers`] under libFuzzer.
#![no_main]
libfuzzer_sys::fuzz_target!(|input: &[u8]| tallymark_fuzz::rtc_registers::check(input));
