//! Runs [`tallymark_fuzz::redis_keys`] under libFuzzer.
#![no_main]
libfuzzer_sys::fuzz_target!(|input: &[u8]| tallymark_fuzz::redis_keys::check(input));
