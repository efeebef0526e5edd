//! The firmware budgets: what a generator, an RTC clock and a flash worker id add on thumbv6m.

use std::{fs, path::Path};

use object::{Object, ObjectSection, ObjectSymbol, SectionKind};

use crate::{
    boards::{MICROBIT, build_dir, read},
    c_firmware,
    run::{Outcome, command, output},
    till_size,
};

/// What is measured, its figure, and the most that it may be.
pub type Row = (&'static str, u64, Option<u64>);

pub fn measure() -> Outcome {
    let (without, with) = (MICROBIT.build("budget_without")?, MICROBIT.build("budget_with")?);
    let (base, full, trace) = (Sizes::of(&without)?, Sizes::of(&with)?, Trace::of(&with)?);
    let rows = [
        ("code and constants, bytes", full.flash - base.flash, Some(8192)),
        ("static RAM, bytes", full.ram - base.ram, Some(256)),
        ("panic and formatting symbols", full.unwanted.len() as u64, Some(0)),
        ("instructions for an id within a tick, at most", trace.within_tick, Some(60)),
        ("instructions for the first id of a tick, at most", trace.first_of_tick, None),
        ("deepest stack of the whole program, bytes", trace.stack, None),
    ];
    let rows = [&rows[..], &till_size::rows(&base)?].concat();
    println!("| what | measured | budget |\n|---|---|---|");
    for (what, measured, budget) in &rows {
        println!(
            "| {what} | {measured} | {} |",
            budget.map_or("none".into(), |most| most.to_string())
        );
    }
    full.unwanted.iter().for_each(|symbol| eprintln!("linked: {symbol}"));
    match rows.iter().find(|(_, measured, budget)| budget.is_some_and(|most| *measured > most)) {
        Some((what, ..)) => Err(format!("over budget: {what}")),
        None => c_firmware::measure(),
    }
}

#[derive(Default)]
pub struct Sizes {
    pub flash: u64,
    pub ram: u64,
    pub unwanted: Vec<String>,
}

impl Sizes {
    pub fn of(program: &Path) -> Outcome<Self> {
        let bytes = read(program)?;
        let elf = object::File::parse(&*bytes).map_err(|error| error.to_string())?;
        let mut sizes = Self::default();
        for section in elf.sections() {
            let (in_flash, in_ram) = match section.kind() {
                SectionKind::Text | SectionKind::ReadOnlyData | SectionKind::ReadOnlyString => {
                    (1, 0)
                }
                SectionKind::Data => (1, 1),
                SectionKind::UninitializedData => (0, 1),
                _ => (0, 0),
            };
            sizes.flash += in_flash * section.size();
            sizes.ram += in_ram * section.size();
        }
        let functions = elf.symbols().filter(|symbol| symbol.size() > 0 && symbol.address() > 0);
        let names = functions.filter_map(|symbol| symbol.name().ok());
        // Mangled, `core::fmt` has its length before it.
        let is_unwanted =
            |name: &&str| ["panic", "3fmt", "unwind"].iter().any(|word| name.contains(word));
        sizes.unwanted = names.filter(is_unwanted).map(String::from).collect();
        Ok(sizes)
    }
}

#[derive(Default)]
struct Trace {
    within_tick: u64,
    first_of_tick: u64,
    stack: u64,
}

/// The registers before one instruction.
struct Step {
    in_one_id: bool,
    r0: u32,
    sp: u32,
    lr: u32,
    pc: u32,
}

impl Trace {
    /// Runs the program one instruction at a time, with QEMU logging each.
    fn of(program: &Path) -> Outcome<Self> {
        let help = output(&mut command("qemu-system-arm -help")).unwrap_or_default();
        let stepping = if help.contains("one-insn-per-tb") {
            "-accel tcg,one-insn-per-tb=on"
        } else {
            "-singlestep"
        };
        MICROBIT.run(program, &format!("{stepping} -d exec,nochain,cpu -D trace.log"))?;
        let path = build_dir().join("trace.log");
        let log = String::from_utf8_lossy(&read(&path)?).into_owned();
        let _ = fs::remove_file(path);
        let mut steps: Vec<Step> = log.split("Trace ").filter_map(Step::parse).collect();
        // An instruction that touches a device is logged again when QEMU restarts it.
        steps.dedup_by_key(|step| step.pc);

        let mut trace = Self::default();
        let stack_pointers = || steps.iter().map(|step| u64::from(step.sp));
        trace.stack = stack_pointers().max().unwrap_or(0) - stack_pointers().min().unwrap_or(0);
        let (mut rest, mut calls) = (&steps[..], 0);
        while let Some(entry) = rest.iter().position(|step| step.in_one_id) {
            let back = rest[entry].lr & !1;
            let length = rest[entry..]
                .iter()
                .position(|step| step.pc == back)
                .ok_or("one_id did not return")?;
            rest = &rest[entry + length..];
            // The low 11 bits of the result are the sequence number.
            let most = if rest[0].r0 & 0x7FF == 0 {
                &mut trace.first_of_tick
            } else {
                &mut trace.within_tick
            };
            *most = (length as u64).max(*most);
            calls += 1;
        }
        if calls != 1000 || trace.within_tick == 0 {
            return Err(format!(
                "the trace shows {calls} calls of one_id, not 1000 in a few ticks"
            ));
        }
        Ok(trace)
    }
}

impl Step {
    fn parse(entry: &str) -> Option<Self> {
        let register =
            |name: &str| u32::from_str_radix(entry.split_once(name)?.1.get(..8)?, 16).ok();
        Some(Self {
            in_one_id: entry.lines().next()?.contains("one_id"),
            r0: register("R00=")?,
            sp: register("R13=")?,
            lr: register("R14=")?,
            pc: register("R15=")?,
        })
    }
}
