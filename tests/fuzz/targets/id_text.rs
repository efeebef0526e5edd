//! Runs [`tallymark_fuzz::id_text`] under libFuzzer.
#![no_main]
libfuzzer_sys::fuzz_target!(|input: &[u8]| tallymark_fuzz::id_text::check(input));
