//! Runs [`tallymark_fuzz::pool_fields`] under libFuzzer.
#![no_main]
libfuzzer_sys::fuzz_target!(|input: &[u8]| tallymark_fuzz::pool_fields::check(input));
