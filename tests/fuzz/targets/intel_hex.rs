//! Runs [`tallymark_fuzz::intel_hex`] under libFuzzer.
#![no_main]
libfuzzer_sys::fuzz_target!(|input: &[u8]| tallymark_fuzz::intel_hex::check(input));
