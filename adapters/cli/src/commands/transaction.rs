use std::{
    fs::File,
    io::{self, Read},
    path::{Path, PathBuf},
};

use clap::Args;
use tallymark::{Outcome, Reply, Request, Transaction, TransactionError};
use tallymark_core::table::Verb;
use tallymark_transfer::read_text;
use tallymark_wire::{self as wire, Answer, MAX_BODY, Operation, Results};

use super::stock;
use crate::{
    args::{Global, Labels},
    failure::{Failure, warn},
    output::Output,
};

const EXAMPLE: &str = r#"It prints a line for each operation. A file looks like this:

  {"operations": [
    {"op": "hold_complete", "name": "order-17"},
    {"op": "number_next", "name": "INV-{YYYY}-{N:6}"}
  ]}"#;

#[derive(Debug, Args)]
#[command(after_help = EXAMPLE)]
pub struct Arguments {
    /// The JSON body of POST /v1/transactions; - is standard input
    file: PathBuf,
    #[command(flatten)]
    labels: Labels,
}

pub fn run(arguments: &Arguments, global: &Global, output: &mut Output) -> Result<(), Failure> {
    let wire::Transaction { operations, note } = read(&arguments.file)?;
    let lists: Vec<_> = operations.iter().map(Operation::lists).collect();
    let requests = operations.iter().zip(&lists).enumerate().map(|(at, (operation, lists))| {
        let subject = || subject(at, operation.op.0, &operation.name);
        operation
            .to_request(lists)
            .map_err(|why| Failure::BadInput(format!("{}: {why}", subject())))
    });
    let requests: Vec<_> = requests.collect::<Result<_, _>>()?;
    let mut transaction = Transaction::new(&requests);
    transaction.key = arguments.labels.key.as_deref();
    transaction.note = arguments.labels.note.as_deref().or(note.as_deref());

    let answer = global.open_store()?.transaction(transaction);
    let replies = answer.map_err(|TransactionError { operation, cause, .. }| {
        match operation.and_then(|at| Some((at, requests.get(at)?))) {
            Some((at, it)) => Failure::of_op(subject(at, Verb::of(it.op).0, it.name), it.op, cause),
            None => cause.into(),
        }
    })?;
    let answered = || requests.iter().zip(&replies);
    let lines: Vec<_> = answered().map(|(request, reply)| plain(request, *reply)).collect();
    output.result(lines.join("\n"), || Results {
        results: answered()
            .map(|(request, reply)| Answer::Done(wire::Reply::to(request, *reply)))
            .collect(),
    })
}

fn read(file: &Path) -> Result<wire::Transaction, Failure> {
    let is_piped = file.as_os_str() == "-";
    let name = if is_piped { "standard input".into() } else { file.display().to_string() };
    let unreadable = |why| Failure::BadInput(format!("cannot read {name}: {why}"));
    let input: Box<dyn Read + Send> = match is_piped {
        true => Box::new(io::stdin()),
        false if file.is_dir() => return Err(unreadable(io::ErrorKind::IsADirectory.into())),
        false => Box::new(File::open(file).map_err(unreadable)?),
    };
    let text = read_text(&name, input, MAX_BODY, warn)?;
    if !text.trim_start().starts_with('{') {
        let wanted = r#"a transaction is a JSON object like {"operations": [...]}"#;
        let found = if text.trim().is_empty() { "is empty" } else { "does not begin with `{`" };
        return Err(Failure::BadInput(format!("{name} {found}; {wanted}")));
    }
    wire::with_whole_numbers(text.as_bytes(), |json| serde_json::from_slice(json))
        .map_err(|why| Failure::BadInput(format!("{name}: {why}")))
}

fn subject(at: usize, verb: Verb, name: &str) -> String {
    format!("operations[{at}], {} {name:?}", verb.spec().name)
}

fn plain(request: &Request<'_>, reply: Reply) -> String {
    match (reply.number(request.name), reply.outcome) {
        (Ok(text), _) => text.to_string(),
        (_, Outcome::Counter(value)) => value.to_string(),
        (_, Outcome::Stock(it)) => format!("moved={} {}", it.moved, stock::plain(it.stock)),
        (_, Outcome::Hold(hold)) => hold.state().to_string(),
        _ => String::new(),
    }
}
