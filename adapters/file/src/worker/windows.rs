//! The stretches of time that a worker id has been granted.
//!
//! The window's end alone keeps ids unique. The stretches let a repair lower an end that a wrong
//! clock left in the future without forgetting the ids stamped there: windows later step over them.

use std::{fmt, str::FromStr};

use tallymark_core::{UnixMillis, Window, WindowRequest};

const MAX_STRETCHES: usize = 8;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct WindowHistory {
    /// Where the next holder's window starts at the earliest.
    pub until: UnixMillis,
    pub used: Stretches,
}

/// Sorted and disjoint. They cover every id issued, and may cover more.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Stretches(Vec<Window>);

impl WindowHistory {
    /// Grants a new holder its window.
    pub fn acquire(&mut self, request: &WindowRequest) -> Window {
        let mut window = request.window_after(self.until);
        while let Some(fence) = self.fence_before(window.until) {
            self.until = fence.until;
            window = request.window_after(self.until);
        }
        self.record(window);
        window
    }

    /// Extends the holder's window. After a pause it starts anew, leaving the gap unused.
    pub fn extend(&mut self, held: Window, request: &WindowRequest) -> Window {
        let until = request.extended_end(self.until);
        if request.next > self.until || self.fence_before(until).is_some() {
            return self.acquire(request);
        }
        self.record(Window { from: self.until, until });
        Window { from: held.from, until }
    }

    /// Takes back the part of the holder's window from `end` on.
    pub fn release(&mut self, end: UnixMillis) {
        if let Some(last) = self.used.0.iter_mut().find(|stretch| stretch.until == self.until) {
            last.until = end;
        }
        self.used.0.retain(|stretch| stretch.from < stretch.until);
        self.until = end;
    }

    /// Lowers the end to the earliest time from `now` on that was never granted.
    pub fn rewind(&mut self, now: UnixMillis) {
        let begun = self.used.0.iter().rfind(|stretch| stretch.from <= now);
        self.until = self.until.min(begun.map_or(now, |stretch| stretch.until));
    }

    /// Counts all time before `time` as used, since an earlier owner may have used it.
    pub fn skip_to(&mut self, time: UnixMillis) {
        if time > self.until {
            *self = Self::starting_at(time.max(self.latest()));
        }
    }

    /// Forgets everything, on an operator's word that no id carries `time` or a later one.
    pub fn starting_at(time: UnixMillis) -> Self {
        let mut windows = Self::default();
        windows.record(Window { from: UnixMillis(0), until: time });
        windows
    }

    /// The end of the latest stretch in use.
    pub fn latest(&self) -> UnixMillis {
        self.used.0.last().map_or(self.until, |stretch| stretch.until.max(self.until))
    }

    /// The first used stretch that lies past the end and begins before `time`.
    fn fence_before(&self, time: UnixMillis) -> Option<Window> {
        self.used
            .0
            .iter()
            .copied()
            .find(|stretch| stretch.until > self.until && stretch.from < time)
    }

    fn record(&mut self, window: Window) {
        let used = &mut self.used.0;
        let at = used.partition_point(|stretch| stretch.until <= window.from);
        match used[..at].last_mut() {
            Some(previous) if previous.until == window.from => previous.until = window.until,
            _ if window.from < window.until => used.insert(at, window),
            _ => {}
        }
        self.until = window.until;
        if self.used.0.len() > MAX_STRETCHES {
            self.close_least_telling_gap();
        }
    }

    /// Keeps the gaps that are longest for their distance from the end, as a wrong clock leaves those.
    fn close_least_telling_gap(&mut self) {
        let (used, end) = (&mut self.used.0, self.until);
        let weight = |at: usize| {
            let (before, after) = (used[at - 1], used[at]);
            let distance = end.since(after.from).max(before.until.since(end));
            after.from.since(before.until) as f64 / (distance + 1) as f64
        };
        // The gap after the end must stay, or the end would fall inside a stretch.
        let closable = (1..used.len()).filter(|&at| used[at - 1].until != end);
        if let Some(at) = closable.min_by(|&a, &b| weight(a).total_cmp(&weight(b))) {
            used[at - 1].until = used.remove(at).until;
        }
    }
}

impl fmt::Display for Stretches {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let each = self.0.iter().map(|stretch| format!("{}-{}", stretch.from.0, stretch.until.0));
        f.write_str(&each.collect::<Vec<_>>().join(","))
    }
}

impl FromStr for Stretches {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let stretch = |text: &str| {
            let (from, until) = text.split_once('-')?;
            let time = |text: &str| text.parse().ok().map(UnixMillis);
            Some(Window { from: time(from)?, until: time(until)? })
        };
        let mut used: Vec<_> =
            text.split_terminator(',').map(stretch).collect::<Option<_>>().ok_or(())?;
        // Windows step over them in order, so a list that was edited is put in order first.
        used.retain(|stretch| stretch.from < stretch.until);
        used.sort_by_key(|stretch| stretch.from);
        used.dedup_by(|later, earlier| {
            let overlaps = later.from < earlier.until;
            if overlaps {
                earlier.until = earlier.until.max(later.until);
            }
            overlaps
        });
        Ok(Self(used))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
    use tallymark_core::Layout;

    use super::*;

    const T0: u64 = 1_800_000_000_000;
    const DAY: u64 = 86_400_000;

    fn request(now: u64) -> WindowRequest {
        WindowRequest::new(Layout::IDWORKER, UnixMillis(now), 10)
    }

    #[test]
    fn a_wrong_jump_is_remembered_through_many_later_runs() {
        let mut windows = WindowHistory::default();
        let months = (0..20).map(|month| T0 + month * 30 * DAY);
        let wrong_for_hours = (0..500).map(|minute| T0 + 571 * DAY + minute * 60_000);
        for now in months.chain(wrong_for_hours) {
            windows.acquire(&request(now));
        }
        let now = T0 + 570 * DAY + 600 * 60_000;
        windows.rewind(UnixMillis(now));
        assert_eq!(windows.acquire(&request(now)).from.0, now);
    }

    #[test]
    fn stretches_out_of_order_are_read_as_their_union() {
        let read: Stretches = "20-30,1-9,3-4,8-12,12-13,15-15".parse().unwrap();
        assert_eq!(read.to_string(), "1-12,12-13,20-30");
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(7),
            failure_persistence: None,
            ..ProptestConfig::with_cases(2000)
        })]

        #[test]
        fn no_repair_lets_a_millisecond_be_used_twice(
            runs in vec((0..600u64, vec(0..40u64, 0..4), any::<Option<u8>>(), any::<bool>()), 1..40),
        ) {
            let (mut windows, mut used) = (WindowHistory::default(), HashSet::new());
            for (start, pauses, released_after, repair) in runs {
                let mut now = T0 + start;
                if repair {
                    windows.rewind(UnixMillis(now));
                }
                let mut window = windows.acquire(&request(now));
                let mut mine = Vec::new();
                for pause in pauses {
                    mine.extend(window.from.0..window.until.0);
                    now += pause;
                    window = windows.extend(window, &request(now));
                }
                mine.extend(window.from.0..window.until.0);
                if let Some(ms) = released_after {
                    let end = window.from.plus(u64::from(ms % 16)).min(window.until);
                    windows.release(end);
                    mine.retain(|&ms| ms < end.0);
                }
                let mine: HashSet<u64> = mine.into_iter().collect();
                prop_assert!(used.is_disjoint(&mine));
                used.extend(mine);
                prop_assert!(windows.used.0.len() <= MAX_STRETCHES);
                prop_assert_eq!(windows.used.to_string().parse(), Ok(windows.used.clone()));
            }
        }
    }

    #[test]
    fn the_gap_of_a_wrong_clock_stays_though_it_begins_after_another_stretch() {
        let earlier = "1-2,800000-800001,960000-960001,992000-992001,999000-999001,999800-999801,999999-1000000";
        let used = format!("{earlier},1000009-1000050,9000000-9000010");
        let mut windows =
            WindowHistory { until: UnixMillis(1_000_000), used: used.parse().unwrap() };
        windows.close_least_telling_gap();
        assert!(windows.used.to_string().ends_with("1000050,9000000-9000010"));
    }
}
