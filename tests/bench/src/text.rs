//! An id written as a Sid, ready to use as a `&str`.

use std::{hint::black_box, path::Path, time::Instant};

use jiff::{Timestamp, tz::Offset};
use tallymark::{Codec, Format, Id, Layout};

use crate::report::{Target, median, row};

pub fn run(scratch: &Path) {
    let mut generator = crate::builder(scratch).build().unwrap();
    let ids: Vec<Id> = (0..10_000).map(|_| generator.next_id().unwrap()).collect();
    let codec = black_box(Codec::default());
    for &id in &ids {
        assert_eq!(codec.encode(id, Format::Sid).unwrap(), by_format(id).as_str());
    }

    let (mut ours, mut peer) = (Vec::new(), Vec::new());
    for _ in 0..200 {
        ours.push(ns_each(&ids, |id| {
            black_box(codec.encode(id, Format::Sid).unwrap().as_str()).len()
        }));
        peer.push(ns_each(&ids, |id| black_box(by_format(id).as_str()).len()));
    }
    let rate = |samples| 1e3 / median(samples);
    row("Sid as text", "M/s", rate(ours), ("`format!`", rate(peer)), Target::AtLeast(5.0));
}

fn by_format(id: Id) -> String {
    let ms = (id.get() >> 21) + Layout::IDWORKER.spec().epoch.0;
    let date = Offset::UTC.to_datetime(Timestamp::from_millisecond(ms as i64).unwrap());
    let number = (ms % 86_400_000) << 21 | id.get() & 0x1F_FFFF;
    format!("{:02}{:02}{:02}{number:015}", date.year() % 100, date.month(), date.day())
}

fn ns_each(ids: &[Id], write: impl Fn(Id) -> usize) -> f64 {
    let started = Instant::now();
    black_box(ids.iter().map(|&id| write(black_box(id))).sum::<usize>());
    started.elapsed().as_nanos() as f64 / ids.len() as f64
}
