//! The text forms, as written and as people paste them.

mod support;

use proptest::prelude::*;
use support::seeded;
use tallymark_core::{Codec, Format, Id, Layout, TextError, UnixMillis, UtcOffset};

const ID: Id = Id::new(860_519_980_069_404_677);

#[test]
fn pasted_ids_are_decoded() {
    let codec = Codec::default();
    for &format in Format::ALL {
        let text = codec.encode(ID, format).unwrap();
        for pasted in [
            format!("  {text}\t"),
            format!("\"{text}\","),
            format!("'{text}"),
            format!("\u{201C}{text}\u{201D}"),
            format!("=\"{text}\""),
            format!("\u{FEFF}{text}\r\n"),
            format!("\u{A0}{text}\u{200B}"),
            text.to_lowercase(),
        ] {
            let found = codec.detect(&pasted).unwrap();
            assert_eq!((found.id, found.format), (ID, format), "{pasted:?}");
            assert_eq!(codec.parse(&pasted, format), Ok(ID));
        }
    }
}

#[test]
fn wrong_text_names_its_fault() {
    for (text, error) in [
        ("1.49347E+14", TextError::Rounded),
        ("8,6052e+17", TextError::Rounded),
        ("860469666362953728.0", TextError::Rounded),
        ("1E+14", TextError::Rounded),
        (" \"\" ", TextError::Empty),
        ("-5", TextError::UnknownForm),
        ("+5", TextError::UnknownForm),
        ("-1234567890123", TextError::UnknownForm),
        ("1,234,567", TextError::UnknownForm),
        ("1234567890123456789012", TextError::TooLarge),
        ("G000000000000", TextError::TooLarge),
        ("000000000000U", TextError::Malformed(Format::Base32)),
        ("261225BBPG1T4CBE", TextError::Malformed(Format::ShortSid)),
        ("260231000000000000001", TextError::SidDate),
        ("261225181193932800000", TextError::SidDate),
    ] {
        assert_eq!(Codec::default().detect(text), Err(error), "{text}");
    }
}

#[test]
fn a_sid_padded_by_java_to_20_digits_is_read() {
    let found = Codec::default().detect("26122500000000000001").unwrap();
    assert_eq!((found.id.get(), found.format), (860_399_184_113_565_697, Format::Sid));
}

#[test]
fn digits_that_could_be_another_form_are_an_integer_with_a_doubt() {
    let doubt = |text| {
        let found = Codec::default().detect(text).unwrap();
        assert_eq!(found.id.to_decimal(), text);
        found.could_be
    };
    assert_eq!(doubt("2612250000000001"), Some(Format::ShortSid));
    assert_eq!(doubt("1234567890123"), Some(Format::Base32));
    assert_eq!(doubt("2699250000000001"), None);
}

#[test]
fn twenty_digits_are_an_integer_in_a_64_bit_layout() {
    let codec = Codec::new(Layout::DISCORD, UtcOffset::UTC);
    assert_eq!(codec.detect("18446744073709551615").unwrap().id.get(), u64::MAX);
    assert_eq!(codec.encode(ID, Format::Sid), Err(TextError::NoSids));
}

#[test]
fn an_id_after_2099_has_no_sid() {
    let sid_at = |ms| {
        let id = Layout::IDWORKER.compose(UnixMillis(ms), 1, 0).unwrap();
        Codec::default().encode(id, Format::Sid)
    };
    assert!(sid_at(4_102_444_799_999).unwrap().starts_with("991231"));
    assert_eq!(sid_at(4_102_444_800_000), Err(TextError::SidYear));
}

#[test]
fn every_day_of_the_century_has_its_date_in_a_sid() {
    let codec = Codec::new("idworker,epoch=2000-01-01".parse().unwrap(), UtcOffset::UTC);
    for day in 0..36_525 {
        let time = jiff::Timestamp::from_second(946_684_800 + day * 86_400).unwrap();
        let sid = codec.encode(Id::new((day as u64 * 86_400_000) << 21), Format::Sid).unwrap();
        assert_eq!(sid[..6], time.strftime("%Y%m%d").to_string()[2..]);
    }
}

#[test]
fn base32_reads_look_alikes_and_hyphens() {
    assert_eq!(Id::from_base32("oooo-oooo-ooIlz"), Ok(Id::new(32 * 32 + 32 + 31)));
    assert_eq!(Id::new(u64::MAX).to_base32(), "FZZZZZZZZZZZZ");
}

#[test]
fn offsets_are_read_and_written() {
    for (text, minutes) in [("+08:00", 480), ("-0330", -210), ("+8", 480), ("utc", 0), ("Z", 0)] {
        assert_eq!(text.parse().map(UtcOffset::minutes), Ok(minutes));
    }
    for text in ["", "8", "+", "+19:00", "+08:60", "++8", "+080"] {
        assert!(text.parse::<UtcOffset>().is_err(), "{text}");
    }
    assert_eq!(UtcOffset::from_minutes(-210).unwrap().to_string(), "-03:30");
}

#[test]
fn every_group_of_four_digits_is_written_right() {
    for group in 0..10_000 {
        let value = group * 1_0001_0001_0001;
        assert_eq!(Id::new(value).to_decimal().as_str(), value.to_string());
    }
}

#[cfg(feature = "serde")]
#[test]
fn serde_writes_strings_and_reads_integers_too() {
    assert_eq!(serde_json::to_string(&ID).unwrap(), "\"860519980069404677\"");
    for json in ["\"860519980069404677\"", "860519980069404677"] {
        assert_eq!(serde_json::from_str::<Id>(json).unwrap(), ID);
    }
    for json in ["8.6e17", "-1", "\"x\"", "null"] {
        assert!(serde_json::from_str::<Id>(json).is_err(), "{json}");
    }
    let mut buffer = [0; 64];
    let compact = postcard::to_slice(&(ID, Layout::ICICLE), &mut buffer).unwrap();
    assert_eq!(postcard::from_bytes(compact), Ok((ID, Layout::ICICLE)));
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn every_form_round_trips_and_fixed_ones_sort(
        a in 0..5u64 << 60 >> 1,
        b in 0..5u64 << 60 >> 1,
        minutes in -1080..=1080i16,
    ) {
        let codec = Codec::new(Layout::IDWORKER, UtcOffset::from_minutes(minutes).unwrap());
        for &format in Format::ALL {
            let [first, second] = [a, b].map(|id| codec.encode(Id::new(id), format).unwrap());
            prop_assert_eq!(codec.parse(&first, format), Ok(Id::new(a)));
            if format != Format::Decimal {
                prop_assert_eq!(first.cmp(&second), a.cmp(&b));
            }
        }
    }

    #[test]
    fn decimal_agrees_with_the_standard_library(bits: u64, shift in 0..64u32) {
        let value = bits >> shift;
        prop_assert_eq!(Id::new(value).to_decimal().to_string(), value.to_string());
    }

    #[test]
    fn any_text_is_an_error_or_an_id_that_fits(text in "[0-9A-Fa-z\u{e9}\"=+., -]{0,24}|[0-9]{13,21}") {
        if let Ok(found) = Codec::default().detect(&text) {
            prop_assert!(Layout::IDWORKER.decode(found.id).is_ok());
        }
    }
}
