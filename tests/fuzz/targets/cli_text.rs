//! Runs [`tallymark_fuzz::cli_text`] under libFuzzer.
#![no_main]
libfuzzer_sys::fuzz_target!(|input: &[u8]| tallymark_fuzz::cli_text::check(input));
