//! Runs [`tallymark_fuzz::record_file`] under libFuzzer.
#![no_main]
libfuzzer_sys::fuzz_target!(|input: &[u8]| tallymark_fuzz::record_file::check(input));
