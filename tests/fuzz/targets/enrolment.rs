//! Runs [`tallymark_fuzz::enrolment`] under libFuzzer.
#![no_main]
libfuzzer_sys::fuzz_target!(|input: &[u8]| tallymark_fuzz::enrolment::check(input));
