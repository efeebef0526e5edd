//! Layouts: their checks, their text and their arithmetic.

mod support;

use proptest::prelude::*;
use support::{T0, seeded};
use tallymark_core::{FieldOrder, FitError, Id, Layout, LayoutError, LayoutSpec, UnixMillis};

#[test]
fn values_that_do_not_fit_are_refused_not_masked() {
    let (layout, time) = (Layout::IDWORKER, UnixMillis(T0));
    assert_eq!(layout.compose(time, 1024, 0), Err(FitError::Worker { worker: 1024, max: 1023 }));
    assert_eq!(
        layout.compose(time, 0, 2048),
        Err(FitError::Sequence { sequence: 2048, max: 2047 })
    );
    let id = Id::new(1 << 63);
    assert_eq!(layout.decode(id), Err(FitError::Id { id, bits: 63 }));
    assert!(Layout::DISCORD.decode(Id::new(u64::MAX)).is_ok());
}

#[test]
fn the_last_valid_time_is_the_last_that_composes() {
    assert_eq!(Layout::IDWORKER.last_valid_time().to_string(), "2153-05-07T19:36:49.230Z");
    for (_, layout) in Layout::PRESETS {
        let last = layout.last_valid_time();
        assert!(layout.compose(last, 0, 0).is_ok());
        let time = last.plus(1);
        assert_eq!(layout.compose(time, 0, 0), Err(FitError::AfterEnd { time, last }));
    }
}

#[test]
fn every_js53_id_is_exact_as_a_double() {
    let all = Layout::JS53.id_range(UnixMillis(0), UnixMillis(u64::MAX)).unwrap();
    assert_eq!(all, Id::new(0)..=Id::new((1 << 53) - 1));
}

#[test]
fn a_period_that_is_backward_or_outside_the_layout_is_refused() {
    let range = |from, to| Layout::IDWORKER.id_range(UnixMillis(from), UnixMillis(to));
    assert!(matches!(range(T0 + 1, T0), Err(FitError::BackwardPeriod { .. })));
    assert!(matches!(range(0, 1000), Err(FitError::BeforeEpoch { .. })));
    assert!(matches!(range(u64::MAX - 1, u64::MAX), Err(FitError::AfterEnd { .. })));
}

#[test]
fn layout_text_is_read() {
    let read = |text: &str| text.parse::<Layout>().unwrap();
    assert_eq!(read(" Twitter "), Layout::TWITTER);
    assert_eq!(
        read("time=39, sequence=8, worker=16, tick=10ms, epoch=2014-09-01"),
        Layout::SONYFLAKE
    );
    assert_eq!(read("icicle,epoch=2010-11-04T01:42:54.657Z"), Layout::TWITTER);
    assert_eq!(read("js53,tick=2s").spec().tick_ms, 2000);
    for epoch in ["2010-11-04T09:42:54.657+08:00", "2010-11-03 20:42:54.657 -0500"] {
        assert_eq!(read(&format!("icicle,epoch={epoch}")), Layout::TWITTER);
    }
    assert_eq!(
        read("timestamp=42,worker=5,process=5,increment=12,epoch=2015-01-01"),
        Layout::DISCORD
    );
    assert_eq!(read("time=39,seq=8,machine=16,tick=10ms,epoch=2014-09-01"), Layout::SONYFLAKE);
}

/// A pool compares the text that it has stored, and an older release or a firmware reads it.
#[test]
fn a_newer_preset_is_written_as_its_fields() {
    assert_eq!(
        Layout::TSID.to_string(),
        "time=42,worker=10,sequence=12,tick=1ms,epoch=1577836800000"
    );
    for (name, layout) in Layout::PRESETS {
        assert_eq!(
            (name.parse(), Layout::parse_basic(&layout.to_string())),
            (Ok(*layout), Ok(*layout))
        );
    }
}

#[test]
fn wrong_layout_text_names_its_fault() {
    for (text, error) in [
        ("", LayoutError::Syntax),
        ("snowflake", LayoutError::Syntax),
        ("icicle,worker=5", LayoutError::Syntax),
        ("time=41,worker=10,sequence=12", LayoutError::Incomplete),
        ("time=41,time=41,worker=10,sequence=12,epoch=0", LayoutError::Incomplete),
        ("worker=10,time=41,sequence=12,epoch=0", LayoutError::TimeNotFirst),
        ("time=43,worker=10,sequence=12,epoch=0", LayoutError::TooManyBits { total: 65 }),
        ("time=41,worker=10,sequence=0,epoch=0", LayoutError::EmptyField),
        ("time=20,worker=33,sequence=1,epoch=0", LayoutError::FieldTooWide),
        ("time=63,worker=0,sequence=1,tick=9ms,epoch=0", LayoutError::EndsTooLate),
        ("time=41,node=5,sequence=12,worker=5,epoch=0", LayoutError::WorkerApart),
        ("time=41,node=5,node=5,sequence=12,epoch=0", LayoutError::Incomplete),
        ("time=41,worker=10,sequnce=12,epoch=0", LayoutError::Syntax),
        ("icicle,epoch=2016-11-01T00:00:00", LayoutError::Epoch),
        ("icicle,epoch=1970-01-01T00:00:00+01:00", LayoutError::Epoch),
        ("icicle,tick=0ms", LayoutError::Tick),
        ("icicle,tick=10", LayoutError::Tick),
        ("icicle,epoch=2021-02-29", LayoutError::Epoch),
        ("icicle,epoch=1969-12-31", LayoutError::Epoch),
    ] {
        assert_eq!(text.parse::<Layout>(), Err(error), "{text}");
    }
}

fn layouts() -> impl Strategy<Value = Layout> {
    (1..=50u8, 0..=32u8, 1..=32u8, any::<bool>(), 1..2000u32, 0..T0).prop_filter_map(
        "fits",
        |(time_bits, worker_bits, sequence_bits, usual, tick_ms, epoch)| {
            let order =
                if usual { FieldOrder::WorkerThenSequence } else { FieldOrder::SequenceThenWorker };
            let epoch = UnixMillis(epoch);
            Layout::new(LayoutSpec { time_bits, worker_bits, sequence_bits, order, tick_ms, epoch })
                .ok()
        },
    )
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn any_layout_round_trips_its_text_and_its_ids(layout in layouts(), bits: u64) {
        prop_assert_eq!(layout.to_string().parse(), Ok(layout));
        let spec = layout.spec();
        let id = Id::new(bits >> (64 - spec.time_bits - spec.worker_bits - spec.sequence_bits));
        let parts = layout.decode(id).unwrap();
        prop_assert_eq!(layout.compose(parts.time, parts.worker, parts.sequence), Ok(id));

        let tick = layout.id_range(parts.time, parts.time).unwrap();
        prop_assert!(tick.contains(&id));
        let per_tick = 1 << (spec.worker_bits + spec.sequence_bits);
        prop_assert_eq!(tick.end().get() - tick.start().get(), per_tick - 1u64);
    }

    #[test]
    fn dates_agree_with_jiff(ms in 0..253_402_000_000_000u64) {
        let text = format!("{:.3}", jiff::Timestamp::from_millisecond(ms as i64).unwrap());
        prop_assert_eq!(&UnixMillis(ms).to_string(), &text);
        let layout: Layout = format!("js53,epoch={text}").parse().unwrap();
        prop_assert_eq!(layout.spec().epoch, UnixMillis(ms));
    }

    #[test]
    fn any_time_has_a_date(ms: u64) {
        prop_assert!(UnixMillis(ms).to_string().ends_with('Z'));
    }
}
