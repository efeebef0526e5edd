//! Runs [`tallymark_fuzz::backup_file`] under libFuzzer.
#![no_main]
libfuzzer_sys::fuzz_target!(|input: &[u8]| tallymark_fuzz::backup_file::check(input));
