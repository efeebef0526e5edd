use super::FieldOrder::{self, SequenceThenWorker, WorkerThenSequence};
use crate::{Layout, LayoutSpec, UnixMillis};

impl Layout {
    /// idworker's, and the default: 42 bits of milliseconds, 10 worker, 11 sequence.
    pub const IDWORKER: Self = preset([42, 10, 11], WorkerThenSequence, 1, 1_387_886_498_127);
    /// Icicle's: 41 bits of milliseconds, 10 shard, 12 sequence.
    pub const ICICLE: Self = preset([41, 10, 12], WorkerThenSequence, 1, 1_455_788_600_316);
    /// Twitter's Snowflake: 41 bits of milliseconds, 10 worker, 12 sequence.
    pub const TWITTER: Self = preset([41, 10, 12], WorkerThenSequence, 1, 1_288_834_974_657);
    /// Discord's: 42 bits of milliseconds, 10 worker, 12 sequence. It has no sign bit.
    pub const DISCORD: Self = preset([42, 10, 12], WorkerThenSequence, 1, 1_420_070_400_000);
    /// Instagram's: 41 bits of milliseconds, 13 worker, 10 sequence. It has no sign bit.
    pub const INSTAGRAM: Self = preset([41, 13, 10], WorkerThenSequence, 1, 1_314_220_021_721);
    /// Sonyflake: 39 bits of 10 ms ticks, 8 sequence, 16 worker.
    pub const SONYFLAKE: Self = preset([39, 16, 8], SequenceThenWorker, 10, 1_409_529_600_000);
    /// Exact as a JavaScript number: 41 bits of milliseconds since 2025, 5 worker, 7 sequence.
    pub const JS53: Self = preset([41, 5, 7], WorkerThenSequence, 1, 1_735_689_600_000);
    /// Mastodon's: 48 bits of Unix milliseconds, and 16 that count as the sequence.
    pub const MASTODON: Self = preset([48, 0, 16], WorkerThenSequence, 1, 0);
    /// TikTok's: 32 bits of Unix seconds, and 32 that count as the sequence.
    pub const TIKTOK: Self = preset([32, 0, 32], WorkerThenSequence, 1000, 0);
    /// TSID with its default node size: 42 bits of milliseconds since 2020, 10 worker, 12 sequence.
    pub const TSID: Self = preset([42, 10, 12], WorkerThenSequence, 1, 1_577_836_800_000);

    /// Every preset, with the name that parses to it.
    pub const PRESETS: &'static [(&'static str, Self)] = &[
        ("idworker", Self::IDWORKER),
        ("icicle", Self::ICICLE),
        ("twitter", Self::TWITTER),
        ("discord", Self::DISCORD),
        ("instagram", Self::INSTAGRAM),
        ("sonyflake", Self::SONYFLAKE),
        ("js53", Self::JS53),
        ("mastodon", Self::MASTODON),
        ("tiktok", Self::TIKTOK),
        ("tsid", Self::TSID),
    ];
}

/// The presets that every release knows. Any other is written as its fields, since pools store that
/// text and compare it.
pub(super) static WRITTEN_BY_NAME: [(&str, Layout); 7] = match Layout::PRESETS.first_chunk() {
    Some(first) => *first,
    None => panic!("too few presets"),
};

#[expect(clippy::panic, reason = "runs only while compiling")]
const fn preset(bits: [u8; 3], order: FieldOrder, tick_ms: u32, epoch_ms: u64) -> Layout {
    let [time_bits, worker_bits, sequence_bits] = bits;
    let epoch = UnixMillis(epoch_ms);
    match Layout::new(LayoutSpec { time_bits, worker_bits, sequence_bits, order, tick_ms, epoch }) {
        Ok(layout) => layout,
        Err(_) => panic!("invalid preset"),
    }
}
