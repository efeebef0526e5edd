//! Runs [`tallymark_fuzz::sqlite_file`] under libFuzzer.
#![no_main]
libfuzzer_sys::fuzz_target!(|input: &[u8]| tallymark_fuzz::sqlite_file::check(input));
