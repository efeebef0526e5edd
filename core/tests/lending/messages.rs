use tallymark_core::{Stock, lending::*};

/// Made without this crate, from the format's description, with Python's `hmac`.
const REPORT: &str = "5201e807efcdab896745230180a0f1c2b1340866657272792d3039ac027805ed26bbee7a7bf5e09e5a336cc5e71723";
const ANSWER: &str = "4101e807efcdab896745230180a0f1c2b1340866657272792d3039a9037805ac024ad3cb34f6b3a8289fe3cd6e6ecdf1d8";

const ENVELOPE: Envelope =
    Envelope { incarnation: 0x0123_4567_89AB_CDEF, level_number: 1_800_000_000_000 };
const TOTALS: Totals = Totals { granted: 300, sold: 120, returned: 5 };
const OFFER: Offer = Offer { totals: Totals { granted: 425, ..TOTALS }, level: 300 };

fn credential(device: u32) -> Credential {
    Credential::new(device, std::array::from_fn(|at| at as u8))
}

fn bytes(hex: &str) -> Vec<u8> {
    (0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()).collect()
}

fn read_report(bytes: &[u8]) -> Result<Envelope, MessageError> {
    Report::read(bytes, &credential(1000)).map(|report| report.envelope)
}

fn read_answer(bytes: &[u8]) -> Result<Envelope, MessageError> {
    Answer::read(bytes, &credential(1000), ENVELOPE.incarnation).map(|answer| answer.envelope)
}

#[test]
fn the_vectors_are_written_and_read_in_under_64_bytes() {
    let (ours, buffer, report, answer) =
        (credential(1000), &mut [0; 64], bytes(REPORT), bytes(ANSWER));
    assert_eq!(Report::write(buffer, &ours, ENVELOPE, [("ferry-09", TOTALS)]), Ok(&report[..]));
    assert_eq!(Answer::write(buffer, &ours, ENVELOPE, [("ferry-09", OFFER)]), Ok(&answer[..]));
    assert_eq!((Report::device(&report), read_report(&report)), (Ok(1000), Ok(ENVELOPE)));
    assert!(Report::read(&report, &ours).unwrap().lines().eq([("ferry-09", TOTALS)]));
    let answer = Answer::read(&answer, &ours, ENVELOPE.incarnation).unwrap();
    assert!(answer.lines().eq([("ferry-09", OFFER)]));
    assert_eq!(format!("{ours:?}"), "Credential { device: 1000, .. }");
}

#[test]
fn a_message_that_is_cut_short_lengthened_or_altered_in_any_bit_is_refused() {
    for (whole, read) in
        [(bytes(REPORT), read_report as fn(&[u8]) -> _), (bytes(ANSWER), read_answer)]
    {
        assert_eq!(read(&whole), Ok(ENVELOPE));
        assert!((0..whole.len()).all(|len| read(&whole[..len]).is_err()));
        assert_eq!(read(&[&whole[..], b"\n"].concat()), Err(MessageError::NotAuthentic));
        for bit in 0..8 * whole.len() {
            let mut altered = whole.clone();
            altered[bit / 8] ^= 1 << (bit % 8);
            assert!(read(&altered).is_err(), "bit {bit}");
        }
    }
}

#[test]
fn each_refusal_gives_its_reason() {
    let (report, answer) = (bytes(REPORT), bytes(ANSWER));
    assert_eq!(read_report(&answer), Err(MessageError::OtherKind));
    assert_eq!(read_answer(&report), Err(MessageError::OtherKind));
    assert_eq!(read_report(&report[..17]), Err(MessageError::TooShort));
    assert_eq!(read_report(b"R\x02"), Err(MessageError::UnknownVersion { version: 2 }));
    assert_eq!(read_report(&vec![b'R'; Envelope::MAX_LEN + 1]), Err(MessageError::TooLong));
    let refusal = |credential, incarnation| Answer::read(&answer, &credential, incarnation).err();
    assert_eq!(refusal(credential(7), 0), Some(MessageError::OtherDevice { device: 1000 }));
    assert_eq!(refusal(Credential::new(1000, [0; 32]), 0), Some(MessageError::NotAuthentic));
    assert_eq!(refusal(credential(1000), 0), Some(MessageError::OtherIncarnation));
}

#[test]
fn the_longest_message_has_room_for_250_stocks_and_nothing_unsound_is_written() {
    let (most, name, buffer) = (Stock::MAX_UNITS, "n".repeat(200), &mut vec![0; 70_000]);
    let offer = Offer { totals: Totals { granted: most, sold: most, returned: most }, level: most };
    let mut write = |name, offer, count| {
        let lines = std::iter::repeat_n((name, offer), count);
        Answer::write(buffer, &credential(1000), ENVELOPE, lines).and_then(read_answer)
    };
    assert_eq!((write(&name, offer, 250), write(&name, offer, 0)), (Ok(ENVELOPE), Ok(ENVELOPE)));
    assert_eq!(write(&name, offer, 260), Err(MessageError::TooLong));
    assert_eq!(write("a\n", offer, 1), Err(MessageError::Malformed));
    assert_eq!(write("a", Offer { level: most + 1, ..offer }, 1), Err(MessageError::Malformed));
}
