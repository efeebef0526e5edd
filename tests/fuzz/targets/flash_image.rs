//! Runs [`tallymark_fuzz::flash_image`] under libFuzzer.
#![no_main]
libfuzzer_sys::fuzz_target!(|input: &[u8]| tallymark_fuzz::flash_image::check(input));
