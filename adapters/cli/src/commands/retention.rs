use std::time::Duration;

use clap::Args;
use tallymark::{Error, parse_duration};
use tallymark_std::duration_text;
use tallymark_wire::Settings;

use crate::{args::Global, failure::Failure, output::Output};

#[derive(Debug, Args)]
pub struct Arguments {
    /// A time like 7d, which every process then follows; `default` leaves it to each process's
    /// --retention, or 24h [default: print the setting]
    #[arg(value_name = "T|default", value_parser = choice)]
    choice: Option<Choice>,
}

#[derive(Clone, Copy, Debug)]
struct Choice(Option<Duration>);

pub fn run(arguments: &Arguments, global: &Global, output: &mut Output) -> Result<(), Failure> {
    let Some(Choice(retention)) = arguments.choice else {
        let settings = global.open_existing_store()?.settings()?;
        let plain = settings.retention.map_or("default".into(), duration_text);
        return output.result(plain, || Settings::from(settings));
    };
    let store = global.open_store()?;
    store.set_retention(retention)?;
    let settings = store.settings()?;
    output.json_only(|| Settings::from(settings))
}

fn choice(text: &str) -> Result<Choice, Error> {
    let is_default = text.trim().eq_ignore_ascii_case("default");
    (!is_default).then(|| parse_duration(text)).transpose().map(Choice)
}
