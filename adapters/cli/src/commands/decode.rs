use std::{
    fmt::Display,
    io::{self, IsTerminal},
};

use clap::Args;
use encoding_rs_io::DecodeReaderBytes;
use serde_json::{Value, json};
use tallymark::{Codec, Format, Id, Parts, SystemClock, TextError};

use crate::{
    args::TextOptions,
    failure::{Failure, tell, warn},
    lines::Lines,
    output::Output,
    progress::Progress,
};

/// Ids made just after a crash lead the clock by up to a window.
const FUTURE_AFTER_MS: u64 = 5_000;
const MAX_WARNINGS: u32 = 10;
const MAX_QUOTED_CHARS: usize = 40;

#[derive(Debug, Args)]
pub struct Arguments {
    /// Ids in any form [default: one a line from standard input]
    #[arg(value_name = "ID", allow_negative_numbers = true)]
    texts: Vec<String>,
    #[command(flatten)]
    text: TextOptions,
}

pub fn run(arguments: &Arguments, output: &mut Output) -> Result<(), Failure> {
    let mut decoder =
        Decoder { options: &arguments.text, codec: arguments.text.codec()?, warnings: 0 };
    if arguments.texts.is_empty() {
        return decoder.decode_stdin(output);
    }
    let read = |text: &String| decoder.read(text).map_err(|why| not_an_id("", text, why));
    let all: Vec<Decoded> = arguments.texts.iter().map(read).collect::<Result<_, _>>()?;
    all.iter().try_for_each(|decoded| decoder.print(decoded, output))
}

pub fn json(id: &str, parts: Parts) -> Value {
    let Parts { time, worker, sequence } = parts;
    json!({ "id": id, "time": time.to_string(), "worker": worker, "sequence": sequence })
}

struct Decoder<'a> {
    options: &'a TextOptions,
    codec: Codec,
    warnings: u32,
}

struct Decoded {
    id: Id,
    parts: Parts,
    could_be: Option<Format>,
}

impl Decoder<'_> {
    fn decode_stdin(&mut self, output: &mut Output) -> Result<(), Failure> {
        if io::stdin().is_terminal() {
            tell("reading ids, one a line, until the end of input");
        }
        // The reader obeys a byte-order mark, since PowerShell writes UTF-16.
        let mut lines = Lines::new(DecodeReaderBytes::new(io::stdin().lock()));
        let mut progress = Progress::of_output("ids", None);
        while let Some(line) = lines.next(|| output.flush())? {
            match self.read(&line) {
                Ok(decoded) => self.print(&decoded, output)?,
                Err(TextError::Empty) => continue,
                Err(why) => {
                    return Err(not_an_id(format_args!("line {}: ", lines.number), &line, why));
                }
            }
            progress.add(1);
        }
        Ok(())
    }

    fn read(&self, text: &str) -> Result<Decoded, TextError> {
        let (id, could_be) = match self.options.format {
            Some(format) => (self.codec.parse(text, format)?, None),
            None => self.codec.detect(text).map(|found| (found.id, found.could_be))?,
        };
        Ok(Decoded { id, parts: self.options.layout().decode(id)?, could_be })
    }

    fn print(&mut self, decoded: &Decoded, output: &mut Output) -> Result<(), Failure> {
        let Decoded { id, parts, could_be } = *decoded;
        let Parts { time, worker, sequence } = parts;
        if let Some(other) = could_be {
            self.warn(format_args!("{id} was a guess; the text also fits --format {other}"));
        }
        if time > SystemClock::read().plus(FUTURE_AFTER_MS) {
            self.warn(format_args!("{id} is dated in the future; check --layout and --format"));
        }
        let plain = format_args!("{id} {time} worker={worker} sequence={sequence}");
        output.result(plain, || json(&id.to_decimal(), parts))
    }

    fn warn(&mut self, message: impl Display) {
        if self.warnings < MAX_WARNINGS {
            warn(message);
        } else if self.warnings == MAX_WARNINGS {
            warn("further warnings are not shown");
        }
        self.warnings = self.warnings.saturating_add(1);
    }
}

fn not_an_id(place: impl Display, text: &str, why: TextError) -> Failure {
    let start: String = text.trim().chars().take(MAX_QUOTED_CHARS).collect();
    Failure::BadInput(format!("{place}cannot decode {start:?}: {why}"))
}
