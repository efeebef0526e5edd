mod json_line;
mod list;
mod table;

use std::{
    fmt::{Display, Write},
    io::{self, IsTerminal},
    path::Path,
};

use clap::Args;
use serde_json::{Value, json};
use tallymark::{DecodeWarning, Decoded, Decoder, Id, Parts};
use tallymark_transfer::as_utf8;

use self::list::{Item, List};
use crate::{
    args::TextOptions,
    failure::{Failure, tell, warn},
    output::Output,
    progress::Progress,
};

const MAX_WARNINGS: u32 = 10;
const MAX_QUOTED_CHARS: usize = 40;

#[derive(Debug, Args)]
pub struct Arguments {
    /// Ids in any form, or links or mentions that have one [default: a list on standard input]
    #[arg(value_name = "ID", allow_negative_numbers = true)]
    texts: Vec<String>,
    #[command(flatten)]
    text: TextOptions,
    /// The list's column or JSON member that has the ids: its name, or its number from 1
    #[arg(long, value_name = "NAME|N", conflicts_with = "texts")]
    column: Option<String>,
    /// Warn of what is not an id, and go on
    #[arg(long)]
    skip_invalid: bool,
}

pub fn run(arguments: &Arguments, output: &mut Output) -> Result<(), Failure> {
    let options = &arguments.text;
    options.codec()?;
    let offset = options.utc_offset.unwrap_or_default();
    let decoder = Decoder::of_options(options.ids.layout, options.format, offset);
    let mut printer = Printer { output, warnings: 0, has_told_of_epoch: false, previous: None };
    let invalid = |message: String| match arguments.skip_invalid {
        true => {
            warn(message);
            Ok(())
        }
        false => Err(Failure::BadInput(message)),
    };
    if !arguments.texts.is_empty() && arguments.texts != ["-"] {
        let mut all = Vec::new();
        for text in &arguments.texts {
            let advice = || match Path::new(text).is_file() {
                true => "; to read a file, put < before its name",
                false => "",
            };
            match decoder.decode(text) {
                Ok(decoded) => all.push(decoded),
                Err(why) => invalid(format!("{}{}", not_an_id(text, why), advice()))?,
            }
        }
        return all.into_iter().try_for_each(|decoded| printer.print(decoded));
    }

    if io::stdin().is_terminal() {
        tell("reading ids, one a line, until the end of input");
    }
    let input = as_utf8(io::stdin().lock());
    let mut list = List::new(input, decoder, arguments.column.as_deref());
    let mut progress = Progress::of_output("ids", None);
    while let Some((line, items)) = list.next(&mut || printer.output.flush())? {
        let read = |item: Item| match decoder.decode(&item.text) {
            Ok(decoded) => Ok((decoded, item.time)),
            Err(why) => Err(not_an_id(&item.text, why)),
        };
        for item in items {
            match item.and_then(read) {
                Ok((decoded, time)) => {
                    if let Some(time) = time.filter(|it| *it != decoded.parts.time.to_string()) {
                        printer.warn(format_args!(
                            "line {line} gives the time {time}; check --layout, --format and --utc-offset"
                        ));
                    }
                    printer.print(decoded)?;
                    progress.add(1);
                }
                Err(why) => invalid(format!("line {line}: {why}"))?,
            }
        }
    }
    Ok(())
}

pub fn json(id: &str, parts: Parts) -> Value {
    let Parts { time, worker, sequence } = parts;
    json!({ "id": id, "time": time.to_string(), "worker": worker, "sequence": sequence })
}

struct Printer<'a> {
    output: &'a mut Output,
    warnings: u32,
    has_told_of_epoch: bool,
    previous: Option<Id>,
}

impl Printer<'_> {
    fn print(&mut self, decoded: Decoded) -> Result<(), Failure> {
        let Decoded { id, parts, fields, mut warnings, .. } = decoded;
        // An id that follows its neighbour ends in zeros by chance.
        if self.previous.replace(id).is_some_and(|it| it.get().abs_diff(id.get()) == 1) {
            warnings.retain(|&warning| warning != DecodeWarning::Zeroed);
        }
        warnings.iter().for_each(|&warning| self.warn_of(id, warning));
        let mut worker = String::new();
        let whole = [("worker", parts.worker)];
        for (name, value) in if fields.is_empty() { &whole[..] } else { &fields } {
            _ = write!(worker, " {name}={value}");
        }
        let Parts { time, sequence, .. } = parts;
        self.output.result(format_args!("{id} {time}{worker} sequence={sequence}"), || {
            let mut object = json(&id.to_decimal(), parts);
            if !fields.is_empty() {
                object["fields"] = fields.iter().copied().collect();
            }
            if !warnings.is_empty() {
                let one =
                    |it: &DecodeWarning| json!({ "code": it.code(), "message": it.to_string() });
                object["warnings"] = warnings.iter().map(one).collect();
            }
            object
        })
    }

    /// Adds the flags that would help, which the library does not know of.
    fn warn_of(&mut self, id: Id, warning: DecodeWarning) {
        match warning {
            DecodeWarning::OtherForm(other) => {
                self.warn(format_args!("{id} was a guess; the text also fits --format {other}"))
            }
            DecodeWarning::Future => {
                self.warn(format_args!("{id} is dated in the future; check --layout and --format"))
            }
            DecodeWarning::EpochIn1970(_) if self.has_told_of_epoch => {}
            DecodeWarning::EpochIn1970(_) => {
                self.has_told_of_epoch = true;
                self.warn(warning);
            }
            _ => self.warn(format_args!("{id}: {warning}")),
        }
    }

    fn warn(&mut self, message: impl Display) {
        if self.warnings < MAX_WARNINGS {
            warn(message);
        } else if self.warnings == MAX_WARNINGS {
            warn("further warnings are not shown; --json has each id's own");
        }
        self.warnings = self.warnings.saturating_add(1);
    }
}

fn not_an_id(text: &str, why: impl Display) -> String {
    format!("cannot decode {}: {why}", quoted(text))
}

fn quoted(text: &str) -> String {
    format!("{:?}", text.trim().chars().take(MAX_QUOTED_CHARS).collect::<String>())
}
