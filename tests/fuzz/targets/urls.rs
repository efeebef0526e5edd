//! Runs [`tallymark_fuzz::urls`] under libFuzzer.
#![no_main]
libfuzzer_sys::fuzz_target!(|input: &[u8]| tallymark_fuzz::urls::check(input));
