//! What an operator does. Clients are pointed at a new store as soon as it has been touched.

use std::{fs, ops::ControlFlow::Break};

use tallymark::{
    CounterStore, Error, ErrorKind,
    SuspendReason::{Moved, Restored},
};
use tallymark_redis_rig::{Proxy, Server as Redis, wait_until};

use super::{
    Verdict,
    stage::{COUNTER, Program, Stage, output, url_of},
};
use crate::{fleet::on_a_wrong_clock, process::Process};

const LEASES: &str = "--lease-time=2s";
/// Enough for a copy to take several steps.
const OTHER_COUNTERS: u32 = 12_000;

fn require(holds: bool, otherwise: &str) -> Verdict {
    holds.then_some(()).ok_or(otherwise.into())
}

/// A store in the last release's format, with many counters.
fn old_store(stage: &mut Stage) -> Result<String, String> {
    let rows: String = (0..OTHER_COUNTERS).map(|at| format!("c{at},1\n")).collect();
    fs::write(stage.path("others.csv"), format!("name,value\n{rows}")).unwrap();
    let store = stage.any_store();
    stage.released.run(&format!("import others.csv --store {store}")).map(|_| store)
}

fn has_counters(url: &str) -> bool {
    let mut found = false;
    let listed = tallymark::open(url).map(|mut it| {
        it.list_counters("", &mut |_, _| {
            found = true;
            Break(())
        })
    });
    listed.is_ok() && found
}

fn is_touched(url: &str) -> bool {
    tallymark::open(url).and_then(|it| it.status()).is_ok_and(|it| it.is_suspended())
        || has_counters(url)
}

/// Kills a copy to `target` soon after its first write, or else among its entries.
fn kill_half_way(stage: &Stage, words: &str, target: &str) {
    let is_due = if fastrand::bool() { is_touched } else { has_counters };
    stage.program.run_until(words, || is_due(target));
}

pub fn restore(stage: &mut Stage) -> Verdict {
    let (old, new) = (old_store(stage)?, stage.any_target());
    let load = stage.count_with(&stage.program, &old);
    load.is_served(2);
    let restore = match stage.is_released() {
        true => {
            let export = stage.program.run(&format!("export --store {old}"))?;
            fs::write(stage.path("saved"), export).unwrap();
            format!("import saved --store {new}")
        }
        false => {
            stage.program.run(&format!("backup saved --store {old}"))?;
            kill_half_way(stage, &format!("restore saved --store {new}"), &new);
            format!("restore saved --store {new}")
        }
    };
    load.is_served(2);
    drop(load);
    let hasty = is_touched(&new).then(|| stage.count_with(&stage.program, &new));
    stage.program.run(&restore)?;
    stage.count_with(&stage.program, &new).is_refused();
    drop(hasty);
    stage.audit()?;
    stage.resume(&new)?;
    stage.count_with(&stage.program, &new).is_served(2);
    Ok(())
}

pub fn killed_import(stage: &mut Stage) -> Verdict {
    let (old, new) = (old_store(stage)?, stage.redis());
    stage.count_with(&stage.program, &old).is_served(2);
    fs::write(stage.path("saved"), stage.program.run(&format!("export --store {old}"))?).unwrap();
    let import = format!("import saved --store {new}");
    kill_half_way(stage, &import, &new);
    stage.count_with(&stage.program, &new).is_refused();
    stage.audit()?;
    stage.program.run(&import)?;
    stage.count_with(&stage.program, &new).is_served(2);
    Ok(())
}

/// A server and a command of the last release stay behind on the old store.
pub fn killed_move(stage: &mut Stage) -> Verdict {
    let (old, new, ports) = (old_store(stage)?, stage.any_target(), [stage.port(), stage.port()]);
    let _left_behind = stage.released.serve(ports[0], &format!("{LEASES} --store {old}"));
    let stragglers = [stage.count_with(&stage.released, &old), stage.count_through(ports[0])];
    let old_ids = stage.lease_through(ports[0]);
    stragglers.iter().chain([&old_ids]).for_each(|load| load.is_served(2));
    let mut hasty = None;
    if stage.is_released() {
        fs::write(stage.path("saved"), stage.program.run(&format!("export --store {old}"))?)
            .unwrap();
        stage.program.run(&format!("import saved --store {new}"))?;
    } else {
        let words = format!("move --store {old} --to {new}");
        kill_half_way(stage, &words, &new);
        hasty = Some(stage.count_with(&stage.program, &new));
        stage.program.run(&words)?;
    }
    let _server = stage.program.serve(ports[1], &format!("{LEASES} --store {new}"));
    stage.count_through(ports[1]).is_served(2);
    stage.lease_through(ports[1]).is_served(50);
    drop(hasty);
    stage.audit()?;
    require(stragglers.iter().all(|load| load.is_refused()), "the old store still counts")?;
    let leases = [old, url_of(ports[0])].map(|it| stage.released.run(&format!("id --lease {it}")));
    require(leases.iter().all(Result::is_err), "the old pool still grants leases")
}

/// With only one worker id to lease besides the server's, so that luck hides nothing.
pub fn empty_start(stage: &mut Stage) -> Verdict {
    let (port, options) = (stage.port(), "--lease-time=10s --lease-workers=512-513");
    let stores = [stage.sqlite(), stage.sqlite()];
    let first = if stage.is_released() { "" } else { " --first" };
    let server = stage.program.serve(port, &format!("{options} --store {}{first}", stores[0]));
    let before = stage.lease_through(port);
    before.is_served(2);
    drop(server);
    let _server = stage.program.serve(port, &format!("{options} --store {}", stores[1]));
    stage.lease_through(port).is_served(200);
    Ok(())
}

/// The replica lacks the last values. The server that saw that is then replaced.
pub fn failover(stage: &mut Stage) -> Verdict {
    let (mut master, port) = (Redis::start(""), stage.port());
    let replica = Redis::start(&format!("replicaof 127.0.0.1 {}", master.port));
    let proxy = Proxy::to(master.port);
    let options = format!("{LEASES} --store {}", proxy.url());
    let server = stage.program.serve(port, &options);
    let (values, ids) = (stage.count_through(port), stage.lease_through(port));
    values.is_served(2);
    ids.is_served(2);
    wait_until("the replica", || has_counters_on(&replica));
    replica.run::<()>("REPLICAOF NO ONE");
    values.is_served(5);
    proxy.point_to(replica.port);
    master.kill();
    let mut through = tallymark::open(&url_of(port)).unwrap();
    wait_until("the server to notice", || {
        let refusal = through.delete_counter("absent").err().map(Error::from);
        refusal.is_some_and(|error| error.kind() == ErrorKind::RolledBack)
    });
    drop(server);
    let _server = stage.program.serve(port, &options);
    stage.lease_through(port).is_served(50);
    values.is_refused();
    stage.count_with(&stage.program, &proxy.url()).is_refused();
    drop(values);
    stage.audit()?;
    stage.resume(&proxy.url())?;
    stage.count_through(port).is_served(2);
    Ok(())
}

fn has_counters_on(redis: &Redis) -> bool {
    redis.try_run(&format!("HEXISTS tallymark:{{default}}:store c{COUNTER}")).unwrap_or(false)
}

pub fn wrong_clock(stage: &mut Stage) -> Verdict {
    let (port, store) = (stage.port(), stage.sqlite());
    let options = format!("{LEASES} --lease-workers=512-514 --store {store}");
    let id = format!("id --lease http://127.0.0.1:{port}?timeout=30s");
    let on_the_wrong_clock = |words: &str| {
        let plain = stage.program.command(words);
        let mut command = on_a_wrong_clock(plain.get_program().as_ref(), &stage.path("clock"));
        command.args(plain.get_args()).env("HOME", stage.path(""));
        command
    };
    fs::write(stage.path("clock"), "+365d").unwrap();
    let serve = on_the_wrong_clock(&format!("serve --port={port} --log-level=off {options}"));
    let server = Process::start(serve, None);
    for _ in 0..3 {
        wait_until("an id", || output(&mut on_the_wrong_clock(&id)).is_ok());
    }
    drop(server);
    let _server = stage.program.serve(port, &options);
    let refusal = stage.program.run(&id).err().unwrap_or_default();
    require(refusal.contains("clock"), &format!("the pool was not spoiled: {refusal}"))?;
    // The last release has no such repair.
    let _ = stage.program.run(&format!("worker repair --pool --store {store}"));
    stage.program.run(&id).map_err(|why| format!("no ids: {}", why.trim()))?;
    stage.lease_through(port).is_served(50);
    Ok(())
}

pub fn rolling_upgrade(stage: &mut Stage) -> Verdict {
    for store in [stage.sqlite(), stage.redis()] {
        let (ports, options) = ([stage.port(), stage.port()], format!("{LEASES} --store {store}"));
        stage.close_the_books()?;
        let mut servers = ports.map(|port| Some(stage.released.serve(port, &options)));
        let through = ports.map(|port| [stage.count_through(port), stage.lease_through(port)]);
        let commands = [&stage.released, &stage.program].map(|it| stage.count_with(it, &store));
        for (server, port) in servers.iter_mut().zip(ports) {
            through.iter().flatten().chain(&commands).for_each(|load| load.is_served(2));
            server.take();
            *server = Some(stage.program.serve(port, &options));
        }
        commands[0].is_served(2);
        stage.program.run(&format!("upgrade --store {store}"))?;
        require(commands[0].is_refused(), "the last release uses an upgraded store")?;
        through.iter().flatten().chain(&commands[1..]).for_each(|load| load.is_served(2));
    }
    Ok(())
}

/// Each program ends the other's holds and repeats the other's keys, until the store is upgraded.
pub fn shared_holds(stage: &mut Stage) -> Verdict {
    for store in [stage.sqlite(), stage.redis()] {
        let [old, new] = [&stage.released, &stage.program];
        let expect = |program: &Program, words: &str, start: &str| {
            let printed =
                program.run(&format!("{words} --store {store}")).unwrap_or_else(|why| why);
            require(
                printed.contains(start),
                &format!("`{words}` printed {printed:?}, not {start:?}"),
            )
        };
        expect(old, "stock init seats 10", "")?;
        for (round, (first, second)) in [(old, new), (new, old)].into_iter().enumerate() {
            expect(first, &format!("hold create paid-{round} seats=2 --ttl 10m"), "open")?;
            expect(first, &format!("hold create gone-{round} seats=1 --ttl 1ms"), "open")?;
            expect(first, &format!("hold create open-{round} seats=1 --ttl 10m"), "open")?;
            expect(new, &format!("hold change paid-{round} seats=3"), "tallymark upgrade")?;
            expect(second, &format!("hold complete paid-{round}"), "completed")?;
            expect(second, &format!("hold complete gone-{round}"), "expired")?;
            for program in [first, second] {
                expect(
                    program,
                    &format!("counter next n --key {round}"),
                    &format!("{}\n", round + 1),
                )?;
            }
        }
        expect(old, "stock show seats", "available=4 reserved=2 completed=4")?;
        expect(new, "upgrade", "upgraded")?;
        expect(old, "stock show seats", "upgrade")?;
        expect(new, "hold change open-0 seats=5", "open")?;
        expect(new, "hold release open-1", "released")?;
        expect(new, "stock show seats", "available=1 reserved=5 completed=4")?;
    }
    Ok(())
}

/// Its processes stop with the store, and go on with it. On files, only a move stops them.
pub fn beside_the_release(stage: &mut Stage) -> Verdict {
    let files = format!("file:{}", stage.path("files").display());
    for (store, reason) in [(stage.sqlite(), Restored), (stage.redis(), Restored), (files, Moved)] {
        stage.close_the_books()?;
        let load = stage.count_with(&stage.released, &store);
        load.is_served(2);
        let suspended = tallymark::open(&store).unwrap().update_status(|status| {
            status.suspend(reason, "");
            Ok(())
        });
        suspended.map_err(|why| why.to_string())?;
        let another = stage.released.run(&format!("counter next another --store {store}"));
        require(load.is_refused() && another.is_err(), "the last release uses a suspended store")?;
        stage.program.run(&format!("resume --force --store {store}"))?;
        load.is_served(2);
    }
    Ok(())
}
