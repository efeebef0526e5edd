use clap::{Args, Subcommand, builder::BoolishValueParser};
use serde_json::{Value, json};
use tallymark::{CounterStore, Name, Stock, StockOp, StockOutcome};

use crate::{
    args::{Global, amount, positive},
    failure::{Failure, warn},
    output::{Output, print_listing},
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
    },
    /// Move units from available to reserved, all or none, and print how many
    Reserve {
        #[command(flatten)]
        of: Units,
        /// Take as many as there are
        #[arg(long, env = "TALLYMARK_PARTIAL", value_parser = BoolishValueParser::new())]
        partial: bool,
    },
    /// Move units from reserved to completed, for good
    Complete(Units),
    /// Move units from reserved back to available
    Release(Units),
    /// Add available units; also how a return is booked
    Restock(Units),
    /// Take away as many of the units as are available, and print how many
    Withdraw(Units),
}

#[derive(Debug, Args)]
pub struct Units {
    /// The stock's name
    name: String,
    /// How many units
    #[arg(value_name = "N", value_parser = positive, allow_negative_numbers = true)]
    units: u64,
}

pub fn run(command: Command, global: &Global, output: &mut Output) -> Result<(), Failure> {
    let mut store = global.open_store()?;
    let (name, op) = match command {
        Command::Init { name, units, reset: false } => (name, StockOp::Init(units)),
        Command::Init { name, units, reset: true } => (name, StockOp::Reset(units)),
        Command::Show { name } => (name, StockOp::Get),
        Command::Delete { name } => (name, StockOp::Delete),
        Command::Reserve { of, partial: false } => (of.name, StockOp::Reserve(of.units)),
        Command::Reserve { of, partial: true } => (of.name, StockOp::ReservePartial(of.units)),
        Command::Complete(of) => (of.name, StockOp::Complete(of.units)),
        Command::Release(of) => (of.name, StockOp::Release(of.units)),
        Command::Restock(of) => (of.name, StockOp::Restock(of.units)),
        Command::Withdraw(of) => (of.name, StockOp::Withdraw(of.units)),
        Command::List => {
            return print_listing(
                |visit| store.list_stocks("", visit),
                |name, stock| {
                    output.result(format_args!("{name}\t{}", plain(stock)), || json(name, stock))
                },
            );
        }
    };
    let applied = store.apply_stock(Name::new(&name).map_err(Failure::bad_input)?, op);
    print(&name, op, applied.map_err(|error| Failure::about(&name, error))?, output)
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
