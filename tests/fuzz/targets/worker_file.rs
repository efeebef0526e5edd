//! Runs [`tallymark_fuzz::worker_file`] under libFuzzer.
#![no_main]
libfuzzer_sys::fuzz_target!(|input: &[u8]| tallymark_fuzz::worker_file::check(input));
