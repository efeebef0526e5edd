//! The firmware `kiosk` in QEMU, which prints a line and then waits for a frame.

use std::{
    collections::BTreeSet,
    io::{BufRead, BufReader, Lines, Write},
    path::Path,
    process::{ChildStdin, ChildStdout, Stdio},
};

use super::shop::{Radio, Running, Shop};
use crate::{
    boards::MICROBIT,
    firmware::{field, number},
    run::{Outcome, in_words},
};

/// As in the firmware's `host` module.
const FRAME_LEN: usize = 256;

pub struct Kiosk {
    qemu: Running,
    input: ChildStdin,
    lines: Lines<BufReader<ChildStdout>>,
    radio: Radio,
    receipts: BTreeSet<u64>,
    pub resets: u64,
    pub resets_in_syncs: u64,
}

impl Kiosk {
    pub fn start(program: &Path, image: &[u8]) -> Outcome<Self> {
        let mut qemu = MICROBIT.qemu(program, "");
        let mut qemu =
            Running(qemu.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().map_err(in_words)?);
        let (input, output) =
            qemu.0.stdin.take().zip(qemu.0.stdout.take()).ok_or("QEMU has no pipes")?;
        let (lines, radio, receipts) =
            (BufReader::new(output).lines(), Radio::default(), BTreeSet::new());
        let mut kiosk = Self { qemu, input, lines, radio, receipts, resets: 0, resets_in_syncs: 0 };
        kiosk.input.write_all(image).map_err(in_words)?;
        kiosk.read_line().map(|_| kiosk)
    }

    /// Syncs and serves four customers. Gives how many of them got a receipt.
    pub fn sell(&mut self, shop: &Shop<'_>, round: u32) -> Outcome<u64> {
        let before = self.receipts.len();
        self.sync(shop)?;
        for order in 0..4 {
            let served = self.order(&format!("order-{round}-{order}"))?;
            let receipt = number(&served, "receipt").filter(|&receipt| receipt > 0);
            let is_repeated = receipt.is_some_and(|receipt| !self.receipts.insert(receipt));
            let receipts = self.receipts.len();
            if is_repeated || number(&served, "sold") != Some(receipts as u64) {
                return Err(format!("after {receipts} receipts, the kiosk said: {served}"));
            }
        }
        Ok((self.receipts.len() - before) as u64)
    }

    pub fn finish(mut self) -> Outcome {
        // A reset can swallow the message.
        while self.ask(b"end").is_ok() {}
        let status = self.qemu.0.wait().map_err(in_words)?;
        status.success().then_some(()).ok_or(format!("the kiosk ended with {status}"))
    }

    /// Sends the order until it is answered, as a payment terminal does.
    fn order(&mut self, key: &str) -> Outcome<String> {
        loop {
            let line = self.ask(key.as_bytes())?;
            if line.starts_with("served ") {
                return Ok(line);
            }
        }
    }

    fn sync(&mut self, shop: &Shop<'_>) -> Outcome {
        let (resets, mut line) = (self.resets, self.ask(b"sync")?);
        if let Some(hex) = field(&line, "report") {
            let byte = |at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok();
            let report = (0..hex.len()).step_by(2).map(byte).collect::<Option<_>>();
            let answer = self.radio.send(shop, report.ok_or("a report is not hexadecimal")?)?;
            line = self.ask(answer.as_deref().unwrap_or_default())?;
            if line.starts_with(if answer.is_some() { "refused " } else { "synced " }) {
                return Err(format!("given the answer {answer:?}, the kiosk said: {line}"));
            }
        }
        self.resets_in_syncs += self.resets - resets;
        Ok(())
    }

    fn ask(&mut self, message: &[u8]) -> Outcome<String> {
        self.write_frame(message)?;
        let line = self.read_line()?;
        self.resets += u64::from(line.starts_with("boot "));
        Ok(line)
    }

    fn write_frame(&mut self, message: &[u8]) -> Outcome {
        let mut frame = [&[u8::try_from(message.len()).map_err(in_words)?], message].concat();
        frame.resize(FRAME_LEN, 0);
        self.input.write_all(&frame).map_err(in_words)
    }

    fn read_line(&mut self) -> Outcome<String> {
        self.lines.next().and_then(Result::ok).ok_or("the kiosk has panicked, or timed out".into())
    }
}
