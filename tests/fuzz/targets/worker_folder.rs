//! Runs [`tallymark_fuzz::worker_folder`] under libFuzzer.
#![no_main]
libfuzzer_sys::fuzz_target!(|input: &[u8]| tallymark_fuzz::worker_folder::check(input));
