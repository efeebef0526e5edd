//! Runs [`tallymark_fuzz::http_request`] under libFuzzer.
#![no_main]
libfuzzer_sys::fuzz_target!(|input: &[u8]| tallymark_fuzz::http_request::check(input));
