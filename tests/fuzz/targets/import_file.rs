//! Runs [`tallymark_fuzz::import_file`] under libFuzzer.
#![no_main]
libfuzzer_sys::fuzz_target!(|input: &[u8]| tallymark_fuzz::import_file::check(input));
