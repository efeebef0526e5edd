//! Runs each firmware example, and checks what it logs.

use std::{collections::BTreeSet, fs};

use crate::{
    boards::{Board, MICROBIT, MPS2, RISCV, build_dir},
    c_firmware, programs,
    run::{Outcome, output},
    samples, sell_out, till,
};

const RTC_DATE: &str = "-rtc base=2031-02-28T23:59:58,clock=vm";
const DS1338: &str = "-device ds1338,bus=i2c,address=0x68";

macro_rules! check {
    ($holds:expr) => {
        if !$holds {
            return Err(format!("the firmware's log fails `{}`", stringify!($holds)));
        }
    };
}

pub fn run_examples() -> Outcome {
    samples::check()?;
    programs::build()?;
    first_id()?;
    resets()?;
    till()?;
    sell_out::test()?;
    interrupts()?;
    embassy()?;
    riscv()?;
    in_c()?;
    c_firmware::test()
}

/// The least program, on an image from the factory.
fn first_id() -> Outcome {
    let program = MICROBIT.build("first_id")?;
    let image =
        "flash image --worker 77 --not-before 2030-01-01 --page-size 1024 --address 0x3E000";
    output(tallymark(image).arg("-o").arg(build_dir().join("worker.hex")))
        .ok_or("cannot make an image")?;
    let log = Log(MICROBIT.run(&program, "-device loader,file=worker.hex")?);
    let decoded = decode(&log.numbers("id"), 77)?;
    check!(decoded.len() == 1 && decoded[0].starts_with("2031-01-01T12:00:00"));
    log.report("one id, with the worker id of the factory's image");
    Ok(())
}

fn resets() -> Outcome {
    let log = Log::of(&MICROBIT, "resets", "")?;
    let (ids, sold) = (log.numbers("id"), log.numbers("sold"));
    check!(log.numbers("worker") == [312]);
    check!(log.numbers("boot") == Vec::from_iter(1..=200));
    check!(ids.len() > 200 && rise(&ids) && sold.len() > 200 && rise(&sold));
    decode(&ids, 312)?;

    let (mut last_sold, mut unreported) = (0, 0);
    for line in &log.0 {
        last_sold = number(line, "sold").unwrap_or(last_sold);
        if let (Some(available), Some(completed)) =
            (number(line, "available"), number(line, "completed"))
        {
            // Only the sale under way at the reset may be there without having been logged.
            check!(
                available + completed == 100_000 && [last_sold, last_sold + 2].contains(&completed)
            );
            unreported += u64::from(completed > last_sold);
            last_sold = completed;
        }
    }
    // Shows that resets did land inside the store's writes.
    check!(unreported > 0 && !log.numbers("torn").is_empty());
    log.report(&format!(
        "200 boots past torn words, {} rising ids, {last_sold} seats sold and none lost",
        ids.len()
    ));
    Ok(())
}

fn till() -> Outcome {
    let log = Log::of(&MICROBIT, "till", "")?;
    let till::Resets { before_payment, after_payment } = till::check(&log.0)?;
    check!(before_payment >= 5 && after_payment >= 5);
    let ids = log.numbers("id");
    check!(rise(&ids));
    decode(&ids, 313)?;
    log.report(&format!(
        "every order sold once, with no gap in the receipts, though {before_payment} boots found \
         one held and {after_payment} found one paid but not answered"
    ));
    Ok(())
}

fn interrupts() -> Outcome {
    let log = Log::of(&MPS2, "interrupts", &format!("{DS1338} {RTC_DATE}"))?;
    let (main, interrupt) = (log.numbers("main"), log.numbers("interrupt"));
    check!(main.len() > 1000 && rise(&main) && interrupt.len() > 1000 && rise(&interrupt));
    let all = Vec::from_iter(BTreeSet::from_iter(main.iter().chain(&interrupt).copied()));
    check!(all.len() == main.len() + interrupt.len());
    let times = decode(&all, 42)?;
    let (first, last) = (&times[0], &times[times.len() - 1]);
    check!(first.starts_with("2031-02-28T23:59:58") && last.starts_with("2031-03-01T00:00:0"));
    // QEMU's chip measures each field that is set against the host's clock, and runs by the guest's.
    let (set, read) = (log.numbers("set"), log.numbers("read"));
    check!(set.len() == 1 && read.len() == 1 && read[0].abs_diff(set[0]) < 3_600_000);
    log.report(&format!(
        "{} ids in the main loop and {} in the interrupt, from {first} to {last}",
        main.len(),
        interrupt.len()
    ));
    Ok(())
}

fn embassy() -> Outcome {
    for (rtc, timed, date, case) in [
        (DS1338, 1, "2031-02-28T23:59:58", "with the RTC: 100 truly timed ids"),
        ("", 0, "2030-01-01T00:00:00", "with no RTC: 100 flagged ids, from the stored window"),
    ] {
        let log = Log::of(&MPS2, "embassy", &format!("{rtc} {RTC_DATE}"))?;
        let ids = log.numbers("id");
        check!(rise(&ids) && log.numbers("timed") == [timed; 100]);
        check!(log.numbers("invoice") == Vec::from_iter(1..=100));
        check!(decode(&ids, 43)?[0].starts_with(date));
        log.report(case);
    }
    Ok(())
}

fn riscv() -> Outcome {
    let log = Log::of(&RISCV, "riscv-virt", RTC_DATE)?;
    let ids = log.numbers("id");
    check!(ids.len() == 1000 && rise(&ids));
    check!(decode(&ids, 44)?[0].starts_with("2031-02-28T23:59:58"));
    let base32 = log.0.iter().find_map(|line| field(line, "base32")).unwrap_or_default();
    let read_back = output(tallymark("decode --format base32").arg(base32)).unwrap_or_default();
    check!(read_back.starts_with(&ids[0].to_string()));
    log.report("1000 rising ids from both generators, without atomic instructions");
    Ok(())
}

fn in_c() -> Outcome {
    let log = Log(MICROBIT.run_plain(&c_firmware::build()?)?);
    let ids = log.numbers("id");
    check!(ids.len() == 50 && rise(&ids) && log.numbers("worker") == [55]);
    check!(decode(&ids, 55)?[0].starts_with("2031-01-01T12:00:00"));
    check!(log.numbers("receipt") == Vec::from_iter(1..=50));
    check!(log.numbers("sold") == Vec::from_iter((2..=100).step_by(2)));
    check!(log.numbers("counted") == [3] && log.0.iter().any(|line| line == "report=Z3101-001"));
    log.report(
        "from C: 50 resets, rising ids on a clock that starts over, and 100 tickets sold once",
    );
    Ok(())
}

/// Lines of `key=value` fields.
struct Log(Vec<String>);

impl Log {
    fn of(board: &Board, program: &str, flags: &str) -> Outcome<Self> {
        board.run(&board.build(program)?, flags).map(Self)
    }

    fn numbers(&self, key: &str) -> Vec<u64> {
        self.0.iter().filter_map(|line| number(line, key)).collect()
    }

    fn report(&self, summary: &str) {
        self.0.iter().take(4).for_each(|line| println!("    {line}"));
        println!("ok: {summary}");
    }
}

pub fn field<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    line.split(' ').find_map(|field| field.strip_prefix(key)?.strip_prefix('='))
}

pub fn number(line: &str, key: &str) -> Option<u64> {
    field(line, key)?.parse().ok()
}

fn rise(numbers: &[u64]) -> bool {
    numbers.is_sorted_by(|a, b| a < b)
}

fn tallymark(arguments: &str) -> std::process::Command {
    let mut command = programs::command("tallymark");
    command.args(arguments.split(' '));
    command
}

/// The times that `tallymark decode` finds in `ids`, all of which must be `worker`'s.
fn decode(ids: &[u64], worker: u64) -> Outcome<Vec<String>> {
    let path = build_dir().join("ids.txt");
    let text: String = ids.iter().map(|id| format!("{id}\n")).collect();
    let input = fs::write(&path, text).and_then(|()| fs::File::open(&path));
    let decoded = tallymark("decode").stdin(input.map_err(|error| error.to_string())?).output();
    let decoded =
        String::from_utf8_lossy(&decoded.map_err(|error| error.to_string())?.stdout).into_owned();
    check!(!ids.is_empty() && decoded.lines().count() == ids.len());
    check!(decoded.lines().all(|line| number(line, "worker") == Some(worker)));
    Ok(decoded.lines().filter_map(|line| line.split(' ').nth(1)).map(String::from).collect())
}
