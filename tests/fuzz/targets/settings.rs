//! Runs [`tallymark_fuzz::settings`] under libFuzzer.
#![no_main]
libfuzzer_sys::fuzz_target!(|input: &[u8]| tallymark_fuzz::settings::check(input));
