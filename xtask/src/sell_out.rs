//! Lending from end to end: the kiosk in QEMU, a Linux gateway and web buyers sell out one stock.

use std::{
    collections::BTreeSet,
    fs,
    io::{BufRead, BufReader, Lines, Write},
    path::Path,
    process::{Child, ChildStdin, ChildStdout, Command, Stdio},
    sync::atomic::{AtomicBool, Ordering::SeqCst},
    thread,
    time::{Duration, Instant},
};

use crate::{
    boards::{MICROBIT, read},
    firmware::{field, number},
    programs,
    run::{Outcome, in_words},
};

const TICKETS: u64 = 120;
/// As in the firmware's `host` module.
const FRAME_LEN: usize = 256;
const TIMEOUT: Duration = Duration::from_secs(100);

pub fn test() -> Outcome {
    let program = MICROBIT.build_with("kiosk", "--features=lending")?;
    let (folder, started) = (tempfile::tempdir().map_err(in_words)?, Instant::now());
    let (_server, shop) = Shop::serve(folder.path())?;
    shop.on_server(&format!("stock init tickets {TICKETS}"))?;
    for (serial, level) in [("kiosk", 12), ("ferry", 9)] {
        shop.on_server(&format!("device add {serial} -o {serial}.txt"))?;
        shop.on_server(&format!("device allot {serial} tickets={level}"))?;
    }
    let image =
        "flash image --shared --credential kiosk.txt --page-size 1024 --pages 16 -o kiosk.bin";
    shop.run(&format!("{image} --server {}", shop.url), b"")?;
    let mut kiosk = Kiosk::start(&program, &read(&folder.path().join("kiosk.bin"))?)?;

    let is_over = AtomicBool::new(false);
    let goes_on = || !is_over.load(SeqCst) && started.elapsed() < TIMEOUT;
    let [on_kiosk, on_ferry, first, second] = thread::scope(|scope| {
        let stop_at_failure =
            |sold: Outcome<u64>| sold.inspect_err(|_| is_over.store(true, SeqCst));
        let (shop, kiosk, goes_on) = (&shop, &mut kiosk, &goes_on);
        let buyer = || scope.spawn(move || stop_at_failure(buy_on_the_web(shop, goes_on)));
        let sellers = [
            scope.spawn(move || stop_at_failure(kiosk.sell(shop, goes_on))),
            scope.spawn(move || stop_at_failure(sell_on_the_ferry(shop, goes_on))),
            buyer(),
            buyer(),
        ];
        while goes_on() && shop.figures().is_ok_and(|it| field(&it, "exhausted") != Some("true")) {
            thread::sleep(Duration::from_millis(300));
        }
        is_over.store(true, SeqCst);
        sellers.map(|seller| seller.join().unwrap_or(Err("a seller panicked".into())))
    });
    let (on_kiosk, on_ferry, on_web) = (on_kiosk?, on_ferry?, first? + second?);

    let sold =
        format!("{on_kiosk} by the kiosk, {on_ferry} by the gateway and {on_web} on the web");
    let (figures, books) = (shop.figures()?, shop.on_server("device list")?);
    let are_booked = books.lines().zip([on_ferry, on_kiosk]).filter(|&(line, sold)| {
        let line = line.replace('\t', " ");
        field(&line, "books") == Some("agree") && number(&line, "sold") == Some(sold)
    });
    if on_kiosk + on_ferry + on_web != TICKETS
        || number(&figures, "completed") != Some(TICKETS)
        || are_booked.count() != 2
    {
        return Err(format!("of {TICKETS} tickets, these were sold: {sold}\n{figures}\n{books}"));
    }
    let Kiosk { resets, resets_in_syncs, .. } = kiosk;
    if on_kiosk.min(on_ferry).min(on_web) < 9 || resets < 10 || resets_in_syncs == 0 {
        return Err(format!("the run proves too little: {sold}, with {resets} resets"));
    }
    println!(
        "ok: {TICKETS} tickets sold once, in {} seconds: {sold}; {resets} resets, {resets_in_syncs} of them in a sync",
        started.elapsed().as_secs()
    );
    Ok(())
}

/// Ends its process when it is dropped.
struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// The program, in the test's folder, and the server that it started.
struct Shop<'a> {
    folder: &'a Path,
    url: String,
}

impl<'a> Shop<'a> {
    fn serve(folder: &'a Path) -> Outcome<(Running, Self)> {
        let (mut shop, log) = (Self { folder, url: String::new() }, folder.join("server.log"));
        let mut serve =
            shop.command("serve --listen 127.0.0.1 --port 0 --first --store sqlite:shop.db");
        let serve = serve.stdout(Stdio::null()).stderr(fs::File::create(&log).map_err(in_words)?);
        let server = Running(serve.spawn().map_err(in_words)?);
        for _ in 0..1000 {
            let text = fs::read_to_string(&log).map_err(in_words)?;
            if let Some(address) = text.lines().find_map(address_in) {
                shop.url = format!("http://{address}");
                return Ok((server, shop));
            }
            thread::sleep(Duration::from_millis(20));
        }
        Err(format!("the server did not start:\n{}", fs::read_to_string(log).map_err(in_words)?))
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = programs::command("tallymark");
        command
            .args(arguments.split(' '))
            .current_dir(self.folder)
            .env("TALLYMARK_DIR", self.folder);
        command
    }

    /// Its output, or `None` if the rules refused.
    fn attempt(&self, arguments: &str, input: &[u8]) -> Outcome<Option<Vec<u8>>> {
        let mut command = self.command(arguments);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().map_err(in_words)?;
        child.stdin.take().map(|mut it| it.write_all(input)).transpose().map_err(in_words)?;
        let ran = child.wait_with_output().map_err(in_words)?;
        match ran.status.code() {
            Some(0) => Ok(Some(ran.stdout)),
            Some(3) => Ok(None),
            _ => Err(format!("`{arguments}` failed: {}", String::from_utf8_lossy(&ran.stderr))),
        }
    }

    fn run(&self, arguments: &str, input: &[u8]) -> Outcome<Vec<u8>> {
        self.attempt(arguments, input)?.ok_or(format!("`{arguments}` was refused"))
    }

    fn on_server(&self, arguments: &str) -> Outcome<String> {
        let printed = self.run(&format!("{arguments} --store {}", self.url), b"")?;
        Ok(String::from_utf8_lossy(&printed).trim().into())
    }

    fn figures(&self) -> Outcome<String> {
        self.on_server("stock show tickets")
    }

    /// Whether it got one ticket from `store`.
    fn buy(&self, store: &str) -> Outcome<bool> {
        let is_reserved =
            self.attempt(&format!("stock reserve tickets 1 --store {store}"), b"")?.is_some();
        if is_reserved {
            self.run(&format!("stock complete tickets 1 --store {store}"), b"")?;
        }
        Ok(is_reserved)
    }
}

fn address_in(line: &str) -> Option<&str> {
    field(line, "address").filter(|_| line.contains("listening"))
}

/// Carries a device's messages, and most of them badly.
#[derive(Default)]
struct Radio {
    reports: Vec<Vec<u8>>,
    answers: Vec<Vec<u8>>,
}

impl Radio {
    /// The answer that arrives after this report was sent, if one does.
    fn send(&mut self, shop: &Shop<'_>, report: Vec<u8>) -> Outcome<Option<Vec<u8>>> {
        self.reports.push(report);
        // How old the report is that reaches the server, and the answer that comes back.
        let (report_age, answer_age) = match self.reports.len() % 7 {
            2 => (None, None),
            3 => (Some(0), None),
            4 => (None, Some(0)),
            5 => (Some(3), Some(0)),
            0 => (None, Some(3)),
            _ => (Some(0), Some(0)),
        };
        if let Some(report) = report_age.and_then(|age| self.reports.iter().nth_back(age)) {
            self.answers.push(shop.run(&format!("device answer --store {}", shop.url), report)?);
        }
        Ok(answer_age.and_then(|age| self.answers.iter().nth_back(age).cloned()))
    }
}

/// It waits until both devices have their first tickets, so that it cannot take them all.
fn buy_on_the_web(shop: &Shop<'_>, goes_on: &impl Fn() -> bool) -> Outcome<u64> {
    while goes_on() && shop.on_server("device list")?.contains("last_report=never") {
        thread::sleep(Duration::from_millis(50));
    }
    let mut sold = 0;
    while goes_on() {
        sold += u64::from(shop.buy(&shop.url)?);
        thread::sleep(Duration::from_millis(100));
    }
    Ok(sold)
}

fn sell_on_the_ferry(shop: &Shop<'_>, goes_on: &impl Fn() -> bool) -> Outcome<u64> {
    const STORE: &str = "sqlite:ferry.db";
    let gateway = |verb: &str, input: &[u8]| {
        shop.run(&format!("gateway {verb} --credential ferry.txt --store {STORE}"), input)
    };
    let (mut radio, mut sold) = (Radio::default(), 0);
    for round in (0..).take_while(|_| goes_on()) {
        if round % 4 == 0 {
            gateway(&format!("sync --server {}", shop.url), b"")?;
        } else if let Some(answer) = radio.send(shop, gateway("report", b"")?)? {
            gateway("accept", &answer)?;
        }
        for _ in 0..3 {
            sold += u64::from(shop.buy(STORE)?);
        }
    }
    Ok(sold)
}

/// The firmware, which prints a line and then waits for a frame.
struct Kiosk {
    _qemu: Running,
    input: ChildStdin,
    lines: Lines<BufReader<ChildStdout>>,
    resets: u64,
    resets_in_syncs: u64,
}

impl Kiosk {
    fn start(program: &Path, image: &[u8]) -> Outcome<Self> {
        let mut qemu = MICROBIT.qemu(program, "");
        let mut qemu =
            Running(qemu.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().map_err(in_words)?);
        let (input, output) =
            qemu.0.stdin.take().zip(qemu.0.stdout.take()).ok_or("QEMU has no pipes")?;
        let lines = BufReader::new(output).lines();
        let mut kiosk = Self { _qemu: qemu, input, lines, resets: 0, resets_in_syncs: 0 };
        kiosk.input.write_all(image).map_err(in_words)?;
        kiosk.read_line().map(|_| kiosk)
    }

    /// Gives how many customers got a receipt.
    fn sell(&mut self, shop: &Shop<'_>, goes_on: &impl Fn() -> bool) -> Outcome<u64> {
        let (mut radio, mut receipts) = (Radio::default(), BTreeSet::new());
        for round in (0..).take_while(|_| goes_on()) {
            if round == 5 {
                // So that it returns some tickets, and that older answers have a higher level.
                shop.on_server("device allot kiosk tickets=5")?;
            }
            self.sync(shop, &mut radio)?;
            for order in 0..4 {
                let served = self.order(&format!("order-{round}-{order}"))?;
                let receipt = number(&served, "receipt").filter(|&receipt| receipt > 0);
                let is_repeated = receipt.is_some_and(|receipt| !receipts.insert(receipt));
                if is_repeated || number(&served, "sold") != Some(receipts.len() as u64) {
                    return Err(format!(
                        "after {} receipts, the kiosk said: {served}",
                        receipts.len()
                    ));
                }
            }
            thread::sleep(Duration::from_millis(100));
        }
        self.write_frame(b"end")?;
        Ok(receipts.len() as u64)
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

    fn sync(&mut self, shop: &Shop<'_>, radio: &mut Radio) -> Outcome {
        let (resets, mut line) = (self.resets, self.ask(b"sync")?);
        if let Some(hex) = field(&line, "report") {
            let byte = |at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok();
            let report = (0..hex.len()).step_by(2).map(byte).collect::<Option<_>>();
            let answer = radio.send(shop, report.ok_or("a report is not hexadecimal")?)?;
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
