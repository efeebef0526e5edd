use std::{
    io::{self, IsTerminal},
    path::PathBuf,
    thread,
    time::Duration,
};

use clap::{Args, Subcommand};
use serde_json::json;
use tallymark::{
    Error, ErrorKind, Gateway, GatewayChange, GatewayUpdate, Refusal, Store, lending::Totals,
    parse_duration,
};
use tallymark_http::Client;

use super::device::read_message;
use crate::{
    args::Global,
    credential_file,
    failure::{Failure, tell, warn},
    output::Output,
};

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Report to the server and accept its answer, and print each stock that changed
    Sync {
        #[command(flatten)]
        device: Device,
        /// The server that lends the stock
        #[arg(long, env = "TALLYMARK_SERVER", hide_env_values = true, value_name = "URL")]
        server: String,
        /// Do so for ever, with this pause, and through outages
        #[arg(long, value_name = "T", value_parser = pause)]
        every: Option<Duration>,
    },
    /// Write a report to standard output, for `device answer`
    Report(Device),
    /// Accept an answer from standard input, and print each stock that changed
    Accept(Device),
}

#[derive(Debug, Args)]
pub struct Device {
    /// The file that `device add` wrote
    #[arg(long, value_name = "FILE")]
    credential: PathBuf,
}

pub fn run(command: &Command, global: &Global, output: &mut Output) -> Result<(), Failure> {
    match command {
        Command::Sync { device, server, every } => {
            let (gateway, client) =
                (device.open(global.open_store()?)?, Client::new(server, None)?);
            let mut link = Link { gateway, client, output, skipped: Vec::new() };
            match *every {
                Some(pause) => link.keep_syncing(pause),
                None => link.sync()?.map_err(Into::into),
            }
        }
        Command::Report(device) => {
            if io::stdout().is_terminal() {
                return Err(Failure::bad_input("a report is binary; send it to a file or a pipe"));
            }
            output.raw(&device.open(global.open_store()?)?.report()?)
        }
        Command::Accept(device) => {
            // First, as the report that creates the store may be earlier in the same pipeline.
            let answer = read_answer()?;
            let update = device.open(global.open_existing_store()?)?.accept(&answer)?;
            print(&update, &mut Vec::new(), output)?;
            if update.had_forgotten() {
                tell(
                    "the server learns of this with the next report, so send one before you resume",
                );
            } else if update.is_report_due() {
                tell("the server gets the withdrawn units back with the next report");
            }
            Ok(())
        }
    }
}

impl Device {
    fn open(&self, store: Store) -> Result<Gateway, Failure> {
        Ok(Gateway::new(store, credential_file::read(&self.credential)?)?)
    }
}

struct Link<'a> {
    gateway: Gateway,
    client: Client,
    output: &'a mut Output,
    /// The warnings of the last answer, which are not given again.
    skipped: Vec<String>,
}

impl Link<'_> {
    /// The inner error is one that may pass by itself.
    fn sync(&mut self) -> Result<Result<(), Error>, Failure> {
        let (mut printed, mut is_the_servers) = (Ok(()), false);
        let send =
            |report: &[u8]| self.client.send_report(report).inspect_err(|_| is_the_servers = true);
        let synced = self.gateway.sync(send, |update| {
            if printed.is_ok() {
                printed = print(&update, &mut self.skipped, self.output);
            }
        });
        printed?;
        let Err(error) = synced.map_err(Error::from) else { return Ok(Ok(())) };
        let may_pass = match error.kind() {
            _ if is_the_servers => error.cause_as() != Some(&Refusal::DeviceRevoked),
            // An answer that was altered on its way is the bad input. A store that was rolled back
            // has to tell the server so, and goes on once it is resumed.
            kind => matches!(
                kind,
                ErrorKind::Unavailable
                    | ErrorKind::Io
                    | ErrorKind::OutcomeUnknown
                    | ErrorKind::InvalidInput
                    | ErrorKind::RolledBack
            ),
        };
        if may_pass { Ok(Err(error)) } else { Err(error.into()) }
    }

    fn keep_syncing(&mut self, pause: Duration) -> Result<(), Failure> {
        // A refusal is news even during an outage, as the operator may have to act.
        let mut trouble = None;
        loop {
            let error = self.sync()?.err();
            let is_refusal = |it: &Error| {
                matches!(
                    it.kind(),
                    ErrorKind::Refused | ErrorKind::InvalidInput | ErrorKind::RolledBack
                )
            };
            let before = std::mem::replace(&mut trouble, error.as_ref().map(is_refusal));
            match error {
                _ if before == trouble => {}
                Some(error) => warn(format_args!("cannot sync, and will keep trying: {error}")),
                None => tell("in sync again"),
            }
            thread::sleep(pause);
        }
    }
}

fn print(
    update: &GatewayUpdate,
    told: &mut Vec<String>,
    output: &mut Output,
) -> Result<(), Failure> {
    let warning = |(name, why): &(String, _)| format!("{name:?} was not borrowed: {why}");
    let skipped = Vec::from_iter(update.skipped.iter().map(warning));
    skipped.iter().filter(|it| !told.contains(it)).for_each(warn);
    *told = skipped;
    if update.had_forgotten() {
        warn(
            "the server knows of sales or returns that this store does not, so the store was restored \
             or copied; it is suspended, and `tallymark resume` drops its lent units; stop any copy, and \
             write the incarnation off on the server",
        );
    }
    for GatewayChange { name, received, withdrawn, stock, totals, level, .. } in &update.changes {
        let (available, Totals { granted, sold, returned }) = (stock.available(), totals);
        let plain = format_args!(
            "{name} available={available} received={received} withdrawn={withdrawn} \
             granted={granted} sold={sold} returned={returned} level={level}"
        );
        output.result(plain, || {
            json!({
                "name": name, "available": available, "received": received, "withdrawn": withdrawn,
                "granted": granted, "sold": sold, "returned": returned, "level": level,
            })
        })?;
    }
    output.flush()
}

fn read_answer() -> Result<Vec<u8>, Failure> {
    if io::stdin().is_terminal() {
        return Err(Failure::bad_input("an answer is binary; give it from a file or a pipe"));
    }
    read_message("answer")
}

fn pause(text: &str) -> Result<Duration, String> {
    let pause = parse_duration(text).map_err(|error| error.to_string())?;
    (!pause.is_zero()).then_some(pause).ok_or("expected a time above 0, like 30s".into())
}
