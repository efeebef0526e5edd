use clap::{Args, Subcommand, builder::BoolishValueParser};
use serde_json::{Value, json};
use tallymark::{CounterStore, HoldStore, Request, Stock, StockOp, StockOutcome};

use crate::{
    args::{Global, Labels},
    failure::{Failure, warn},
    output::{Output, print_listing},
    values::{amount, positive},
};

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Create a stock
    Init {
        /// The stock's name
        name: String,
        /// How many units are available
        #[arg(value_name = "N", value_parser = amount, allow_negative_numbers = true)]
        units: u64,
        /// Replace an existing stock that has nothing reserved or completed
        #[arg(long, env = "TALLYMARK_RESET", value_parser = BoolishValueParser::new())]
        reset: bool,
        #[command(flatten)]
        labels: Labels,
    },
    /// Print a stock's figures
    Show {
        /// The stock's name
        name: String,
    },
    /// Print every stock: its name, a tab and its figures
    List,
    /// Remove a stock
    Delete {
        /// The stock's name
        name: String,
        #[command(flatten)]
        labels: Labels,
    },
    /// Move units from available to reserved, all or none, and print how many
    Reserve {
        #[command(flatten)]
        of: Units,
        /// Take as many as there are
        #[arg(long, env = "TALLYMARK_PARTIAL", value_parser = BoolishValueParser::new())]
        partial: bool,
    },
    /// Move units from reserved to completed, permanently
    Complete(Units),
    /// Move units from reserved back to available
    Release(Units),
    /// Add available units, such as a delivery or a return
    Restock(Units),
    /// Remove up to N available units, and print how many
    Withdraw(Units),
    /// Book a stocktake: N units are unsold, the reserved ones included
    Count {
        /// The stock's name
        name: String,
        /// How many units were counted
        #[arg(value_name = "N", value_parser = amount, allow_negative_numbers = true)]
        units: u64,
        #[command(flatten)]
        labels: Labels,
    },
}

#[derive(Debug, Args)]
pub struct Units {
    /// The stock's name
    name: String,
    /// How many units
    #[arg(value_name = "N", value_parser = positive, allow_negative_numbers = true)]
    units: u64,
    #[command(flatten)]
    labels: Labels,
}

impl Units {
    fn with(self, op: fn(u64) -> StockOp) -> (String, StockOp, Labels) {
        (self.name, op(self.units), self.labels)
    }
}

pub fn run(command: Command, global: &Global, output: &mut Output) -> Result<(), Failure> {
    let mut store = global.open_store()?;
    let (name, op, labels) = match command {
        Command::Init { name, units, reset: false, labels } => (name, StockOp::Init(units), labels),
        Command::Init { name, units, reset: true, labels } => (name, StockOp::Reset(units), labels),
        Command::Show { name } => (name, StockOp::Get, Labels::default()),
        Command::Delete { name, labels } => (name, StockOp::Delete, labels),
        Command::Reserve { of, partial: false } => of.with(StockOp::Reserve),
        Command::Reserve { of, partial: true } => of.with(StockOp::ReservePartial),
        Command::Complete(of) => of.with(StockOp::Complete),
        Command::Release(of) => of.with(StockOp::Release),
        Command::Restock(of) => of.with(StockOp::Restock),
        Command::Withdraw(of) => of.with(StockOp::Withdraw),
        Command::Count { name, units, labels } => (name, StockOp::Count(units), labels),
        Command::List => {
            return print_listing(
                |visit| store.list_stocks("", visit),
                |name, stock| {
                    output.result(format_args!("{name}\t{}", plain(stock)), || json(name, stock))
                },
            );
        }
    };
    let reply = store.apply_request(labels.attach(Request::stock(&name, op)));
    let outcome = reply.and_then(|reply| Ok(reply.stock()?));
    print(&name, op, outcome.map_err(|error| Failure::about(&name, error))?, output)
}

fn print(
    name: &str,
    op: StockOp,
    outcome: StockOutcome,
    output: &mut Output,
) -> Result<(), Failure> {
    let StockOutcome { moved, stock, .. } = outcome;
    let with_moved = || {
        let mut object = json(name, stock);
        object["moved"] = moved.into();
        object
    };
    if op == StockOp::Delete && stock.reserved() > 0 {
        warn(format_args!("{name:?} was deleted with {} reserved", stock.reserved()));
    }
    match op {
        StockOp::Get => output.result(plain(stock), || json(name, stock)),
        StockOp::Reserve(asked) | StockOp::ReservePartial(asked) | StockOp::Withdraw(asked) => {
            output.result(moved, with_moved)?;
            if moved == 0 {
                let available = stock.available();
                return Err(Failure::Refused(format!(
                    "{name:?}: {asked} wanted, {available} available"
                )));
            }
            Ok(())
        }
        _ => output.json_only(with_moved),
    }
}

pub fn plain(stock: Stock) -> String {
    let (available, reserved, completed) = (stock.available(), stock.reserved(), stock.completed());
    let exhausted = stock.exhausted();
    format!("available={available} reserved={reserved} completed={completed} exhausted={exhausted}")
}

pub fn json(name: &str, stock: Stock) -> Value {
    json!({
        "name": name,
        "available": stock.available(),
        "reserved": stock.reserved(),
        "completed": stock.completed(),
        "exhausted": stock.exhausted(),
    })
}
