//! Runs [`tallymark_fuzz::sqlite_rows`] under libFuzzer.
#![no_main]
libfuzzer_sys::fuzz_target!(|input: &[u8]| tallymark_fuzz::sqlite_rows::check(input));
