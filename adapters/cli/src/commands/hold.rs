use std::{ops::ControlFlow, time::Duration};

use clap::{Subcommand, builder::PossibleValuesParser};
use serde_json::{Value, json};
use tallymark::{
    Hold, HoldItem, HoldOp, HoldOutcome, HoldState, HoldStore, Refusal, Request, Store, StoreError,
    parse_duration,
};

use crate::{
    args::{Global, RequestKey},
    failure::{Failure, warn},
    output::{Output, continue_if_ok},
    values::amount,
};

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Reserve all of the items or none under a key, and print the hold's state
    Create {
        /// The hold's key, such as an order's number
        #[arg(value_name = "KEY")]
        hold: String,
        /// A stock's name, and how many units
        #[arg(required = true, value_name = "NAME=N", value_parser = item)]
        items: Vec<(String, u64)>,
        /// How long until it expires, such as 90s or 10m [default: never]
        #[arg(long, env = "TALLYMARK_TTL", value_name = "T", value_parser = parse_duration)]
        ttl: Option<Duration>,
        #[command(flatten)]
        request_key: RequestKey,
    },
    /// Make a hold's units final
    Complete {
        /// The hold's key
        #[arg(value_name = "KEY")]
        hold: String,
        /// Complete only these, and release the rest
        #[arg(value_name = "NAME=N", value_parser = item)]
        items: Vec<(String, u64)>,
        #[command(flatten)]
        request_key: RequestKey,
    },
    /// Make a hold's units available again
    Release {
        /// The hold's key
        #[arg(value_name = "KEY")]
        hold: String,
        #[command(flatten)]
        request_key: RequestKey,
    },
    /// Make a hold last at least this long from now
    Extend {
        /// The hold's key
        #[arg(value_name = "KEY")]
        hold: String,
        /// How long, such as 90s or 10m
        #[arg(long, env = "TALLYMARK_TTL", value_name = "T", value_parser = parse_duration)]
        ttl: Duration,
        #[command(flatten)]
        request_key: RequestKey,
    },
    /// Print a hold's state and items
    Show {
        /// The hold's key
        #[arg(value_name = "KEY")]
        hold: String,
    },
    /// Print every hold that is open or ended recently: its key, a tab, its state and items
    List {
        /// Only those in this state
        #[arg(long, value_parser = PossibleValuesParser::new(HoldState::ALL.map(HoldState::name)))]
        state: Option<String>,
    },
}

pub fn run(command: &Command, global: &Global, output: &mut Output) -> Result<(), Failure> {
    let mut store = global.open_store()?;
    store.require_holds()?;
    let items: Vec<_> = match command {
        Command::Create { items, .. } | Command::Complete { items, .. } => {
            items.iter().map(|(name, units)| (name.as_str(), *units)).collect()
        }
        _ => Vec::new(),
    };
    let (key, op, request_key) = match command {
        Command::Create { hold, ttl, request_key, .. } => {
            (hold, HoldOp::Create { items: &items, ttl: *ttl }, request_key)
        }
        Command::Complete { hold, request_key, .. } if items.is_empty() => {
            (hold, HoldOp::Complete, request_key)
        }
        Command::Complete { hold, request_key, .. } => {
            (hold, HoldOp::CompletePart(&items), request_key)
        }
        Command::Release { hold, request_key } => (hold, HoldOp::Release, request_key),
        Command::Extend { hold, ttl, request_key } => (hold, HoldOp::Extend(*ttl), request_key),
        Command::Show { hold } => return show(&mut store, hold, output),
        Command::List { state } => return list(&mut store, state.as_deref(), output),
    };
    let reply = store.apply_request(request_key.attach(Request::hold(key, op)));
    let outcome = match reply.and_then(|reply| Ok(reply.hold()?)) {
        Ok(outcome) => outcome,
        Err(error) => return Err(failure(key, &items, error)),
    };
    print_change(key, op, outcome, output)
}

fn print_change(
    key: &str,
    op: HoldOp<'_>,
    outcome: HoldOutcome,
    output: &mut Output,
) -> Result<(), Failure> {
    let HoldOutcome { hold, changed, .. } = outcome;
    output.result(hold.state(), || with(json(key, hold), "changed", changed.into()))?;
    match op {
        // A repeat for a hold that has ended must fail, or a script would think that it has the units.
        HoldOp::Create { .. } => {
            outcome.require_held().map_err(|why| Failure::about(key, why))?;
        }
        HoldOp::Extend(_) if hold.expires().is_none() => {
            warn(format_args!("{key:?} never expires"))
        }
        _ => {}
    }
    Ok(())
}

fn show(store: &mut Store, key: &str, output: &mut Output) -> Result<(), Failure> {
    let mut printed = Err(Failure::about(key, Refusal::NoHold));
    let read = store.read_hold(key, &mut |key, hold, items| {
        printed = output.result(plain(hold, items), || json_with_items(key, hold, items));
    });
    read.map_err(|error| Failure::about(key, error)).and(printed)
}

fn list(store: &mut Store, state: Option<&str>, output: &mut Output) -> Result<(), Failure> {
    let mut printed = Ok(());
    let listed = store.list_holds("", &mut |key, hold, items| {
        if state.is_some_and(|state| state != hold.state().name()) {
            return ControlFlow::Continue(());
        }
        let line = format!("{key}\t{}", plain(hold, items));
        continue_if_ok(&mut printed, output.result(line, || json_with_items(key, hold, items)))
    });
    printed?;
    Ok(listed?)
}

fn failure(key: &str, items: &[(&str, u64)], error: StoreError<tallymark::Error>) -> Failure {
    let StoreError::Refused(refusal) = error else { return Failure::about(key, error) };
    let Some((name, units)) = refusal.item().and_then(|at| items.get(at)) else {
        return Failure::about(key, refusal);
    };
    let message = format!("{key:?}: {units} of {name:?}: {refusal}");
    if refusal.is_bad_input() { Failure::BadInput(message) } else { Failure::Refused(message) }
}

/// A name may itself have a `=`.
fn item(text: &str) -> Result<(String, u64), String> {
    let (name, units) =
        text.rsplit_once('=').ok_or("expected a stock's name, = and a number, like seats=2")?;
    Ok((name.to_owned(), amount(units)?))
}

/// Tabs separate the items, since no name has one.
fn plain(hold: Hold, items: &[HoldItem<&str>]) -> String {
    let mut text = format!("state={}", hold.state());
    if hold.is_open() {
        text += &hold.expires().map_or(" expires=never".into(), |time| format!(" expires={time}"));
    }
    for HoldItem { name, units, completed } in items {
        text += &match hold.state() {
            HoldState::Completed if completed < units => format!("\t{name}={completed}/{units}"),
            _ => format!("\t{name}={units}"),
        };
    }
    text
}

fn json(key: &str, hold: Hold) -> Value {
    let expires = hold.expires().map(|time| time.to_string());
    json!({ "key": key, "state": hold.state().name(), "expires": expires })
}

fn json_with_items(key: &str, hold: Hold, items: &[HoldItem<&str>]) -> Value {
    let item = |HoldItem { name, units, completed }: &HoldItem<&str>| json!({ "name": name, "units": units, "completed": completed });
    with(json(key, hold), "items", items.iter().map(item).collect())
}

fn with(mut object: Value, field: &str, value: Value) -> Value {
    object[field] = value;
    object
}
