//! Stretches of time that ids may have carried. Redis's `stretches.lua` repeats what leases need of it.

use std::{fmt, str::FromStr};

use tallymark_core::{UnixMillis, Window};

/// Few, because a server reads the whole pool every second.
const MAX_STRETCHES: usize = 4;

/// Sorted, with a gap between any two.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Stretches(Vec<Window>);

impl Stretches {
    /// All time before `until`.
    pub fn before(until: UnixMillis) -> Self {
        Self::default().with([Window { from: UnixMillis(0), until }])
    }

    pub fn iter(&self) -> impl Iterator<Item = Window> {
        self.0.iter().copied()
    }

    /// The end of the last one, or 0.
    pub fn end(&self) -> UnixMillis {
        self.0.last().map_or(UnixMillis(0), |last| last.until)
    }

    pub fn overlap(&self, window: Window) -> bool {
        self.iter().any(|stretch| stretch.from < window.until && window.from < stretch.until)
    }

    /// The earliest time from `time` on that none of them covers.
    pub fn first_gap(&self, time: UnixMillis) -> UnixMillis {
        let covering = self.iter().find(|stretch| stretch.from <= time && time < stretch.until);
        covering.map_or(time, |stretch| stretch.until)
    }

    pub fn with(mut self, more: impl IntoIterator<Item = Window>) -> Self {
        self.0.extend(more.into_iter().filter(|stretch| stretch.from < stretch.until));
        self.0.sort_by_key(|stretch| stretch.from);
        self.0.dedup_by(|later, earlier| {
            let touches = later.from <= earlier.until;
            if touches {
                earlier.until = earlier.until.max(later.until);
            }
            touches
        });
        self
    }

    pub fn without(&self, gap: Window) -> Self {
        let sides = |Window { from, until }| {
            [
                Window { from, until: until.min(gap.from) },
                Window { from: from.max(gap.until), until },
            ]
        };
        Self::default().with(self.iter().flat_map(sides))
    }

    /// Closes gaps until few enough are left, but never the one that `present` is in. It keeps those
    /// that are longest for their distance from it, since a wrong clock leaves such gaps.
    pub fn shortened(mut self, present: UnixMillis) -> Self {
        while self.0.len() > MAX_STRETCHES {
            let gap = |at: usize| self.0[at - 1].until..self.0[at].from;
            let weight = |at: usize| {
                let gap = gap(at);
                let distance = present.since(gap.end).max(gap.start.since(present));
                gap.end.since(gap.start) as f64 / (distance as f64 + 1.0)
            };
            let closable = (1..self.0.len()).filter(|&at| !gap(at).contains(&present));
            let Some(at) = closable.min_by(|&a, &b| weight(a).total_cmp(&weight(b))) else { break };
            self.0[at - 1].until = self.0.remove(at).until;
        }
        self
    }
}

impl fmt::Display for Stretches {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let each = self.iter().map(|stretch| format!("{}-{}", stretch.from.0, stretch.until.0));
        let text = each.collect::<Vec<_>>().join(",");
        f.write_str(if text.is_empty() { "-" } else { &text })
    }
}

impl FromStr for Stretches {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let stretch = |text: &str| {
            let (from, until) = text.split_once('-')?;
            let time = |text: &str| text.parse().ok().map(UnixMillis);
            Some(Window { from: time(from)?, until: time(until)? }).filter(|it| it.from < it.until)
        };
        let each = text.split(',').filter(|_| text != "-").map(stretch);
        Ok(Self::default().with(each.collect::<Option<Vec<_>>>().ok_or(())?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DAY: u64 = 86_400_000;

    fn window(from: u64, until: u64) -> Window {
        Window { from: UnixMillis(from), until: UnixMillis(until) }
    }

    #[test]
    fn text_is_read_as_its_union_and_damage_is_refused() {
        let read: Stretches = "20-30,1-9,3-4,8-12,12-13".parse().unwrap();
        assert_eq!(read.to_string(), "1-13,20-30");
        assert_eq!(read.without(window(5, 25)).to_string(), "1-5,25-30");
        assert_eq!(read.without(window(25, 5)), read);
        assert_eq!("-".parse(), Ok(Stretches::default()));
        assert!(
            ["", "1", "2-1", "1-2,", "-,1-2"].iter().all(|it| it.parse::<Stretches>().is_err())
        );
    }

    #[test]
    fn a_repair_keeps_the_gap_of_a_wrong_clock_that_begins_just_after_the_present() {
        let used: Stretches = "6099-6148,15254-18548,21232-21548,22077-22763".parse().unwrap();
        let used = used.with([window(DAY, DAY + 10)]).shortened(UnixMillis(22072));
        assert_eq!(used.to_string(), "6099-18548,21232-21548,22077-22763,86400000-86400010");
    }

    #[test]
    fn the_gap_of_a_wrong_clock_outlasts_many_later_leases() {
        let days = (1..=600).map(|day| day * DAY);
        let wrong_for_hours = (0..500).map(|minute| 965 * DAY + minute * 60_000);
        let mut used = Stretches::default();
        for time in days.chain(wrong_for_hours) {
            used = used.with([window(time, time + 10)]).shortened(UnixMillis(time + 10));
            assert!(used.0.len() <= MAX_STRETCHES);
        }
        assert!(!used.overlap(window(601 * DAY, 965 * DAY)));
        assert_eq!(used.first_gap(UnixMillis(965 * DAY)).0 / DAY, 965);
        assert!(used.overlap(window(DAY, DAY + 1)));
    }
}
