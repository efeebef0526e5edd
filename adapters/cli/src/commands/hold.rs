use std::{ops::ControlFlow, time::Duration};

use clap::{Args, Subcommand, builder::PossibleValuesParser};
use serde_json::{Value, json};
use tallymark::{
    Hold, HoldItem, HoldOp, HoldOutcome, HoldRecord, HoldState, HoldStore, Refusal, Request, Store,
    UnixMillis, parse_duration,
};

use crate::{
    args::{Global, Labels},
    failure::{Failure, warn},
    output::{Output, continue_if_ok, field_text},
    values::{item, revision},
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
        labels: Labels,
    },
    /// Give an open hold exactly these items; if one is short, it keeps what it had
    Change {
        /// The hold's key
        #[arg(value_name = "KEY")]
        hold: String,
        /// A stock's name, and the new total; an item that is left out is given back
        #[arg(required = true, value_name = "NAME=N", value_parser = item)]
        items: Vec<(String, u64)>,
        /// Refuse unless the hold has this revision; a new hold has 0, and each change adds 1
        #[arg(long, value_name = "R", value_parser = revision, allow_negative_numbers = true)]
        revision: Option<u32>,
        #[command(flatten)]
        labels: Labels,
    },
    /// Make a hold's units final
    Complete {
        /// The hold's key
        #[arg(value_name = "KEY")]
        hold: String,
        /// Complete only these, and release the rest
        #[arg(value_name = "NAME=N", value_parser = item)]
        items: Vec<(String, u64)>,
        /// The items are the totals completed so far, and the rest stay held
        #[arg(long, requires = "items")]
        keep_open: bool,
        #[command(flatten)]
        labels: Labels,
    },
    /// Make a hold's units available again
    Release {
        /// The hold's key
        #[arg(value_name = "KEY")]
        hold: String,
        #[command(flatten)]
        labels: Labels,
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
        labels: Labels,
    },
    /// Print a hold's state and items
    Show {
        /// The hold's key
        #[arg(value_name = "KEY")]
        hold: String,
        #[command(flatten)]
        form: Form,
    },
    /// Print every hold that is open or ended recently: its key, a tab, its state and items
    List {
        /// Only those in this state
        #[arg(long, value_parser = PossibleValuesParser::new(HoldState::ALL.map(HoldState::name)))]
        state: Option<String>,
        #[command(flatten)]
        form: Form,
    },
}

#[derive(Clone, Copy, Debug, Args)]
pub struct Form {
    /// Also print the revision, when it was created and ended, and its note
    #[arg(long, short)]
    long: bool,
}

pub fn run(command: &Command, global: &Global, output: &mut Output) -> Result<(), Failure> {
    let mut store = global.open_store()?;
    store.require_holds()?;
    let items: Vec<_> = match command {
        Command::Create { items, .. }
        | Command::Change { items, .. }
        | Command::Complete { items, .. } => {
            items.iter().map(|(name, units)| (name.as_str(), *units)).collect()
        }
        _ => Vec::new(),
    };
    let (key, op, labels) = match command {
        Command::Create { hold, ttl, labels, .. } => {
            (hold, HoldOp::Create { items: &items, ttl: *ttl }, labels)
        }
        Command::Change { hold, revision, labels, .. } => {
            (hold, HoldOp::Change { items: &items, revision: *revision }, labels)
        }
        Command::Complete { hold, keep_open: true, labels, .. } => {
            (hold, HoldOp::CompleteSoFar(&items), labels)
        }
        Command::Complete { hold, labels, .. } if items.is_empty() => {
            (hold, HoldOp::Complete, labels)
        }
        Command::Complete { hold, labels, .. } => (hold, HoldOp::CompletePart(&items), labels),
        Command::Release { hold, labels } => (hold, HoldOp::Release, labels),
        Command::Extend { hold, ttl, labels } => (hold, HoldOp::Extend(*ttl), labels),
        Command::Show { hold, form } => {
            let found = store.hold_record(hold).map_err(|error| Failure::about(hold, error))?;
            let record = found.ok_or_else(|| Failure::about(hold, Refusal::NoHold))?;
            return output.result(plain(&record, *form), || json_of_record(&record));
        }
        Command::List { state, form } => return list(&store, state.as_deref(), *form, output),
    };
    let request = labels.attach(Request::hold(key, op));
    let outcome = store.apply_request(request).and_then(|reply| Ok(reply.hold()?));
    let outcome =
        outcome.map_err(|why| Failure::of_op(format_args!("{key:?}"), request.op, why))?;
    print_change(key, op, outcome, output)
}

fn print_change(
    key: &str,
    op: HoldOp<'_>,
    outcome: HoldOutcome,
    output: &mut Output,
) -> Result<(), Failure> {
    let HoldOutcome { hold, changed, .. } = outcome;
    output.result(hold.state(), || with(json(key, hold), json!({ "changed": changed })))?;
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

fn list(
    store: &Store,
    state: Option<&str>,
    form: Form,
    output: &mut Output,
) -> Result<(), Failure> {
    let mut printed = Ok(());
    let listed = store.list_hold_records("", |record| {
        if state.is_some_and(|state| state != record.hold.state().name()) {
            return ControlFlow::Continue(());
        }
        let line = format!("{}\t{}", record.key, plain(&record, form));
        continue_if_ok(&mut printed, output.result(line, || json_of_record(&record)))
    });
    printed?;
    Ok(listed?)
}

/// Tabs separate the items, since no name has one.
fn plain(record: &HoldRecord, form: Form) -> String {
    let HoldRecord { hold, items, details, .. } = record;
    let mut text = format!("state={}", hold.state());
    if hold.is_open() {
        text += &hold.expires().map_or(" expires=never".into(), |time| format!(" expires={time}"));
    }
    if form.long {
        text += &format!(" revision={}", hold.revision());
        text.extend(details.created.map(|time| format!(" created={time}")));
        text.extend(details.ended.map(|time| format!(" ended={time}")));
        text.extend(details.note.as_ref().map(|note| format!(" note={}", field_text(note))));
    }
    for &HoldItem { ref name, units, completed } in items {
        // The state alone says that all are completed, or that none is.
        let implied = if hold.state() == HoldState::Completed { units } else { 0 };
        text += &match completed == implied {
            true => format!("\t{name}={units}"),
            false => format!("\t{name}={completed}/{units}"),
        };
    }
    text
}

fn json(key: &str, hold: Hold) -> Value {
    let (state, expires) = (hold.state().name(), text_of(hold.expires()));
    json!({ "key": key, "state": state, "expires": expires, "revision": hold.revision() })
}

fn json_of_record(HoldRecord { key, hold, items, details, .. }: &HoldRecord) -> Value {
    let item =
        |it: &HoldItem<_>| json!({ "name": it.name, "units": it.units, "completed": it.completed });
    let more = json!({
        "items": Value::from_iter(items.iter().map(item)),
        "created": text_of(details.created),
        "ended": text_of(details.ended),
        "note": details.note,
    });
    with(json(key, *hold), more)
}

fn text_of(time: Option<UnixMillis>) -> Option<String> {
    time.map(|time| time.to_string())
}

fn with(mut object: Value, more: Value) -> Value {
    if let (Value::Object(object), Value::Object(more)) = (&mut object, more) {
        object.extend(more);
    }
    object
}
