use std::{
    io::{self, IsTerminal},
    time::{Duration, Instant},
};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use tallymark_transfer::{Event, Stage};

use crate::failure::warn;

/// Shorter runs show nothing.
const QUIET_FOR: Duration = Duration::from_millis(500);

/// Shows a long run's progress on a terminal.
pub struct Progress {
    bar: Option<ProgressBar>,
    hidden_until: Option<Instant>,
}

impl Progress {
    /// For a command that prints what it counts. It shows no bar if that output is on the terminal.
    pub fn of_output(unit: &str, total: Option<u64>) -> Self {
        Self::shown_if(!io::stdout().is_terminal(), unit, total)
    }

    /// For a command that prints little.
    pub fn of_work(unit: &str, total: Option<u64>) -> Self {
        Self::shown_if(true, unit, total)
    }

    fn shown_if(wanted: bool, unit: &str, total: Option<u64>) -> Self {
        let bar = (wanted && io::stderr().is_terminal()).then(|| {
            let template = match total {
                Some(_) => {
                    format!("{{wide_bar}} {{human_pos}}/{{human_len}} {unit}, {{eta}} left")
                }
                None => format!("{{spinner}} {{human_pos}} {unit}"),
            };
            let style = ProgressStyle::with_template(&template).expect("a fixed template");
            ProgressBar::with_draw_target(total, ProgressDrawTarget::hidden()).with_style(style)
        });
        Self { bar, hidden_until: Some(Instant::now() + QUIET_FOR) }
    }

    pub fn add(&mut self, count: u64) {
        let Some(bar) = &self.bar else { return };
        if self.hidden_until.take_if(|time| *time <= Instant::now()).is_some() {
            bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        bar.inc(count);
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
    }
}

/// Prints a transfer's warnings, and shows a bar from `new_bar` for each of its stages.
pub fn show_events(new_bar: fn(&str, Option<u64>) -> Progress) -> impl FnMut(Event) {
    let mut bar = None;
    move |event| match event {
        Event::Started(Stage::Checking, total) => bar = Some(new_bar("entries checked", total)),
        Event::Started(Stage::Comparing, total) => bar = Some(new_bar("entries compared", total)),
        Event::Started(_, total) => bar = Some(new_bar("entries", total)),
        Event::Progressed(count) => bar.iter_mut().for_each(|bar| bar.add(count)),
        Event::Warning(message) => warn(message),
        _ => {}
    }
}
