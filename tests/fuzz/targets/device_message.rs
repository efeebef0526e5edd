//! Runs [`tallymark_fuzz::device_message`] under libFuzzer.
#![no_main]
libfuzzer_sys::fuzz_target!(|input: &[u8]| tallymark_fuzz::device_message::check(input));
