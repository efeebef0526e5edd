use clap::Subcommand;
use serde_json::{Value, json};
use tallymark::{CounterOp, CounterStore, Date, HoldStore, Pattern, Request, SystemClock};

use crate::{
    args::{Global, Labels},
    failure::{Failure, warn},
    output::{Output, print_listing},
    values::integer,
};

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Count, and print the new value; a new counter starts at 0
    Next {
        /// The counter's name
        name: String,
        /// What to add: any whole number but 0
        #[arg(long, env = "TALLYMARK_STEP", default_value_t = 1, value_name = "N")]
        #[arg(value_parser = integer, allow_negative_numbers = true)]
        step: i64,
        /// Continue from this value if the counter is missing or has not reached it
        #[arg(long, env = "TALLYMARK_LAST_USED", value_name = "N")]
        #[arg(value_parser = integer, allow_negative_numbers = true)]
        last_used: Option<i64>,
        #[command(flatten)]
        labels: Labels,
    },
    /// Print a counter's value
    Get {
        /// The counter's name
        name: String,
    },
    /// Store a value; setting a counter back makes it repeat values
    Set {
        /// The counter's name
        name: String,
        /// The value to continue from
        #[arg(value_name = "N", value_parser = integer, allow_negative_numbers = true)]
        value: i64,
        #[command(flatten)]
        labels: Labels,
    },
    /// Remove a counter
    Delete {
        /// The counter's name
        name: String,
        #[command(flatten)]
        labels: Labels,
    },
    /// Print every counter: its name, a tab and its value
    List,
}

pub fn run(command: Command, global: &Global, output: &mut Output) -> Result<(), Failure> {
    let mut store = global.open_store()?;
    let (name, op, labels) = match command {
        Command::Next { name, step, last_used, labels } => {
            (name, CounterOp::Next { step, last_used }, labels)
        }
        Command::Get { name } => (name, CounterOp::Get, Labels::default()),
        Command::Set { name, value, labels } => (name, CounterOp::Set(value), labels),
        Command::Delete { name, labels } => (name, CounterOp::Delete, labels),
        Command::List => {
            return print_listing(
                |visit| store.list_counters("", visit),
                |name, value| output.result(format_args!("{name}\t{value}"), || json(name, value)),
            );
        }
    };
    warn_if_pattern(&name);
    // Only for a warning, so a damaged counter can still be set.
    let before = matches!(op, CounterOp::Set(_)).then(|| store.counter(&name).ok()?).flatten();
    let reply = store.apply_request(labels.attach(Request::counter(&name, op)));
    let (value, has_changed) = reply
        .and_then(|reply| Ok((reply.counter()?, reply.changed)))
        .map_err(|error| Failure::about(&name, error))?;
    if let Some(before) = before.filter(|&before| has_changed && value < before) {
        warn(format!(
            "{name:?} was {before}; if it counts upwards, it now repeats values, unless you set it \
             to {before} again"
        ));
    }
    match op {
        CounterOp::Set(_) | CounterOp::Delete => output.json_only(|| json(&name, value)),
        _ => output.result(value, || json(&name, value)),
    }
}

/// Whoever repairs the wrong counter goes on to repeat numbers.
fn warn_if_pattern(name: &str) {
    if let (Ok(pattern), Some(today)) = (Pattern::new(name), Date::in_utc(SystemClock::read()))
        && let counter = pattern.counter(today)
        && counter.as_str() != name
    {
        warn(format!(
            "the numbers of the pattern {name:?} do not come from the counter of that name, but from one with the date filled in and no width, such as {:?}",
            counter.as_str()
        ));
    }
}

pub fn json(name: &str, value: i64) -> Value {
    json!({ "name": name, "value": value.to_string() })
}
