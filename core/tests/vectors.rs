//! Worked values from the systems that Tallymark interoperates with.

use tallymark_core::{Codec, Format, Id, Layout, Parts, UnixMillis};

fn rows<const N: usize>(csv: &str) -> Vec<[&str; N]> {
    csv.lines()
        .skip(1)
        .map(|line| line.split(',').collect::<Vec<_>>().try_into().unwrap())
        .collect()
}

fn check_fields(layout: Layout, id: &str, time: &str, worker: &str, sequence: &str) -> Id {
    let id: Id = id.parse().unwrap();
    let parts = Parts {
        time: UnixMillis(time.parse::<jiff::Timestamp>().unwrap().as_millisecond() as u64),
        worker: worker.parse().unwrap(),
        sequence: sequence.parse().unwrap(),
    };
    assert_eq!(layout.decode(id), Ok(parts));
    assert_eq!(layout.compose(parts.time, parts.worker, parts.sequence), Ok(id));
    assert_eq!(parts.time.to_string(), time);
    id
}

#[test]
fn each_layout_decodes_and_composes_its_known_id() {
    let rows = rows(include_str!("vectors/layouts.csv"));
    assert_eq!(rows.len(), 6);
    for [layout, id, time, worker, sequence] in rows {
        check_fields(layout.parse().unwrap(), id, time, worker, sequence);
    }
}

#[test]
fn each_idworker_row_has_its_sids() {
    let rows = rows(include_str!("vectors/idworker.csv"));
    assert_eq!(rows.len(), 12);
    for [time, worker, sequence, decimal, offset, sid, short] in rows {
        let id = check_fields(Layout::IDWORKER, decimal, time, worker, sequence);
        let codec = Codec::new(Layout::IDWORKER, offset.parse().unwrap());
        for (text, format) in
            [(decimal, Format::Decimal), (sid, Format::Sid), (short, Format::ShortSid)]
        {
            assert_eq!(codec.encode(id, format).unwrap(), text);
            assert_eq!(codec.parse(text, format), Ok(id));
        }
    }
}
